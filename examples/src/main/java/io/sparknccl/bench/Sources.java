package io.sparknccl.bench;

import io.sparknccl.CallMetrics;

/** Keeps the time of a slower source from being reported under the name of a faster one. */
public final class Sources {
  private Sources() {}

  public static void require(String source, CallMetrics metrics) {
    boolean slower = !source.equals("rows") && !metrics.sourceReason().isEmpty();
    if (slower || !metrics.source().equals(source)) {
      throw new IllegalStateException(
          "The call did not run wholly from the " + source + " source: " + metrics);
    }
  }
}
