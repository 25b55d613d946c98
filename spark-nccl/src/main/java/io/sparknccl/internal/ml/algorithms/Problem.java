package io.sparknccl.internal.ml.algorithms;

import io.sparknccl.internal.ml.data.Loss;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * What is left of a linear model's fit once all ranks have prepared it: work for rank 0.
 *
 * @param loss of its passes over the rows, or null if it makes none
 */
public record Problem(
    @Nullable Loss loss, int outputs, Function<Leader, LinearSolution> algorithm) {
  static Problem withoutPasses(Function<Leader, LinearSolution> algorithm) {
    return new Problem(null, 1, algorithm);
  }
}
