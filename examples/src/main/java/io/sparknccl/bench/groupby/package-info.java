/** {@code bench groupby}: aggregate queries, beside Spark, the RAPIDS Accelerator and DuckDB. */
@NullMarked
package io.sparknccl.bench.groupby;

import org.jspecify.annotations.NullMarked;
