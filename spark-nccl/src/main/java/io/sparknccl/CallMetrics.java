package io.sparknccl;

import java.util.List;

/** Where the time went in a call. The library makes these; do not implement this interface. */
public interface CallMetrics {
  /** The call's name, such as {@code "allReduce"}. */
  String call();

  /** In rank order. */
  List<RankMetrics> ranks();

  /**
   * The rank that the others waited for: the one with most time outside joining and collectives.
   */
  RankMetrics slowest();
}
