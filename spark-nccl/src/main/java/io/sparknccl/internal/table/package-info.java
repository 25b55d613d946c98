/** cuDF tables: upload, download and exchange. A TCP job never loads this package. */
@NullMarked
package io.sparknccl.internal.table;

import org.jspecify.annotations.NullMarked;
