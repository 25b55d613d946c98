/** The aggregates on cuDF columns: of all rows, by position, and by key. */
@NullMarked
package io.sparknccl.internal.aggregate.gpu;

import org.jspecify.annotations.NullMarked;
