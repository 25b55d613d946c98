package io.sparknccl.internal.rendezvous;

/**
 * A sequence of calls that some ranks must agree on: a communicator's collectives, or its transfers
 * from one rank to another.
 *
 * @param communicator empty for the round's own, and otherwise the name of one split from it
 * @param from the sender's rank in the round, or -1 for collectives
 * @param to the receiver's rank in the round, or -1 for collectives
 */
public record Scope(String communicator, int from, int to) {
  static final Scope ROUND = collectives("");

  public static Scope collectives(String communicator) {
    return new Scope(communicator, -1, -1);
  }

  boolean isTransfer() {
    return from >= 0;
  }

  String noun() {
    return isTransfer() ? "transfer" : "collective";
  }

  /** Returns "collective #17" or "transfer #2 from rank 0 to rank 1". */
  public String name(long number) {
    return noun()
        + " #"
        + number
        + (isTransfer() ? " from rank " + from + " to rank " + to : "")
        + (communicator.isEmpty() ? "" : " of sub-communicator " + communicator);
  }
}
