/**
 * Spark SQL's aggregates in terms of the communicator's raw reductions. Each accumulator keeps a
 * primitive array on which NCCL's arithmetic gives Spark's answer.
 */
@NullMarked
package io.sparknccl.internal.aggregate;

import org.jspecify.annotations.NullMarked;
