package io.sparknccl.internal.comm;

/** What every wait polls, at least every few tens of milliseconds. */
@FunctionalInterface
public interface AbortCheck {
  /** Throws a {@code FailureException} when waiting must stop. Any thread may call it. */
  void check();
}
