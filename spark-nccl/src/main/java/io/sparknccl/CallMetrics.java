package io.sparknccl;

import java.util.List;

/** Where the time went in a call. The library makes these; do not implement this interface. */
public interface CallMetrics {
  /** The call's name, such as {@code "allReduce"}. */
  String call();

  /** Returns {@code "nccl"} or {@code "tcp"}. */
  String backend();

  /**
   * How the rows reached the ranks: {@code "files"}, {@code "cache"}, {@code "plugin"} or {@code
   * "rows"}. Later versions may add sources.
   */
  String source();

  /** Why the call took no faster way, or an empty string if there is none. */
  String sourceReason();

  /** In rank order. */
  List<RankMetrics> ranks();

  /**
   * The rank that the others waited for: the one with most time outside joining and collectives.
   */
  RankMetrics slowest();
}
