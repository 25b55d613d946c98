package io.sparknccl.internal.comm;

import java.util.List;

/** A back end's connection to the other ranks. One thread at a time uses it. */
public interface Transport {
  /**
   * Performs the steps as one group, and returns when they have finished. None is empty.
   *
   * <p>If it throws, the transport has aborted itself and touches the steps' memory no more.
   */
  void launch(List<Step> steps, AbortCheck abortCheck);

  /** Releases everything once all ranks are done with it. After an abort it does nothing. */
  void close();

  /** Releases everything without regard to other ranks. A second call does nothing. */
  void abort();
}
