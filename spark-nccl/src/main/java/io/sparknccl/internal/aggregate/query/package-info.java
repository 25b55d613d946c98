/**
 * Splits an aggregate query between Spark and the ranks. It runs on the driver, and needs no GPU.
 */
@NullMarked
package io.sparknccl.internal.aggregate.query;

import org.jspecify.annotations.NullMarked;
