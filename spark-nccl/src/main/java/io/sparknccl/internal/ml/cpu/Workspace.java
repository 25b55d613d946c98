package io.sparknccl.internal.ml.cpu;

/** One thread's working arrays. Each is at least as long as asked for, with arbitrary contents. */
final class Workspace {
  private double[] rows = {};
  private double[] margins = {};

  double[] rows(int length) {
    rows = rows.length < length ? new double[length] : rows;
    return rows;
  }

  double[] margins(int length) {
    margins = margins.length < length ? new double[length] : margins;
    return margins;
  }
}
