package io.sparknccl.internal.rendezvous;

/**
 * Why a round ended without a result.
 *
 * @param rank the rank that reported it or was lost, or {@link #NO_RANK}
 * @param message a rank's timeout may have a second line of advice on the network, which the driver
 *     keeps only if it finds no rank to blame
 */
public record Failure(Kind kind, int rank, String message) {
  public static final int NO_RANK = -1;

  /** What went wrong, which decides whether another attempt can succeed. */
  public enum Kind {
    /** The ranks made different calls. */
    MISMATCH,
    /** A rank's own code threw. */
    RANK,
    /** The ranks cannot work together. */
    REFUSED,
    /** A rank, or input that it needs, has gone. */
    LOST,
    /** Someone waited longer than the timeout. */
    TIMEOUT,
    /** A connection between ranks broke, which is usually the echo of another failure. */
    CONNECTION,
    /** The round was stopped from outside. */
    CANCELLED
  }

  /** Whether this failure explains the round's end better than an earlier one. */
  boolean outranks(Failure earlier) {
    return earlier.kind == Kind.CONNECTION && (kind == Kind.RANK || kind == Kind.LOST);
  }
}
