package io.sparknccl.internal.rendezvous;

/** A rank and where it runs. */
public record Member(int rank, String executor, String host) {
  @Override
  public String toString() {
    return "rank " + rank + " (executor " + executor + ", host " + host + ")";
  }
}
