package io.sparknccl.internal.rendezvous;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;

/** What a rank and the driver tell each other, in the order of a round. */
sealed interface Message {
  /** Rank: my task has started. */
  record Arrive(long round, Member member) implements Message {}

  /** Rank: my libraries are loaded, and I still hold this communicator (0 for none). */
  record Ready(long communicator, Map<String, String> facts) implements Message {}

  /** Driver: everyone is ready; use this communicator, and build it unless you hold it. */
  record Start(long communicator) implements Message {}

  /** Rank: pass these bytes to everyone. */
  record Offer(ByteBuffer bytes) implements Message {}

  /** Driver: every rank's offer, in rank order. */
  record Offers(List<ByteBuffer> all) implements Message {}

  /** Rank: I am alive, and have made these calls since I last said so. Driver: I am alive. */
  record Heartbeat(List<Call> calls) implements Message {}

  /** Rank: log this. */
  record Note(boolean warning, String text) implements Message {}

  /** Rank: my function has returned, and my last heartbeat had my last call. */
  record Finished() implements Message {}

  /** Driver: all have finished and made the same calls. */
  record Commit() implements Message {}

  /** Rank: I have failed. Driver: this is the first failure; release everything and hang up. */
  record Failed(Failure failure) implements Message {}
}
