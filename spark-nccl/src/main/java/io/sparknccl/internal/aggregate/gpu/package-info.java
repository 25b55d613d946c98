/**
 * The aggregates on cuDF columns. Kernels keep the states that the host's accumulators keep, so one
 * code makes the results of both.
 */
@NullMarked
package io.sparknccl.internal.aggregate.gpu;

import org.jspecify.annotations.NullMarked;
