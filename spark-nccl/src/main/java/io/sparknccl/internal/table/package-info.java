/**
 * cuDF tables: how they reach a rank, are filtered, exchanged, kept and downloaded. A TCP job never
 * loads cuDF, so the classes that the driver makes name none of its types.
 */
@NullMarked
package io.sparknccl.internal.table;

import org.jspecify.annotations.NullMarked;
