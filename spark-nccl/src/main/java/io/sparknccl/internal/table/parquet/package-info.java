/** Decodes Parquet files on the GPU to exactly the rows that Spark would read, or declines. */
@NullMarked
package io.sparknccl.internal.table.parquet;

import org.jspecify.annotations.NullMarked;
