package io.sparknccl.internal.stage.driver;

import io.sparknccl.CollectiveException;

/** An attempt at a call has failed, and everything that it held has been released. */
final class AttemptFailure extends Exception {
  private static final long serialVersionUID = 1;

  private final CollectiveException report;
  private final boolean retriable;

  AttemptFailure(CollectiveException report, boolean retriable) {
    super(report);
    this.report = report;
    this.retriable = retriable;
  }

  CollectiveException report() {
    return report;
  }

  boolean isRetriable() {
    return retriable;
  }
}
