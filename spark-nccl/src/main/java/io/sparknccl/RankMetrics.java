package io.sparknccl;

import java.time.Duration;

/** One rank's part in a call. The library makes these; do not implement this interface. */
public interface RankMetrics {
  int rank();

  String executor();

  String host();

  /** From the start of the rank's task to the end of its own work. It excludes packing. */
  Duration total();

  Duration time(Phase phase);

  /** The bytes packed for this rank, copied, or in its launches' buffers. */
  long bytes(Phase phase);

  /** How many copies, passes or launches there were. */
  long count(Phase phase);
}
