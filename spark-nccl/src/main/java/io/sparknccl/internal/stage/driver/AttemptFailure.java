package io.sparknccl.internal.stage.driver;

import io.sparknccl.CollectiveException;
import java.util.List;

/** An attempt at a call has failed, and everything that it held has been released. */
final class AttemptFailure extends Exception {
  private static final long serialVersionUID = 1;

  private final CollectiveException report;
  private final boolean retriable;

  private final transient List<String> lostExecutors;

  AttemptFailure(CollectiveException report, boolean retriable) {
    this(report, retriable, List.of());
  }

  AttemptFailure(CollectiveException report, boolean retriable, List<String> lostExecutors) {
    super(report);
    this.lostExecutors = lostExecutors;
    this.report = report;
    this.retriable = retriable;
  }

  CollectiveException report() {
    return report;
  }

  boolean isRetriable() {
    return retriable;
  }

  /** Those whose ranks vanished, which Spark may not have noticed yet. */
  List<String> lostExecutors() {
    return lostExecutors;
  }
}
