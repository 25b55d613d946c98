package io.sparknccl.internal.rows;

import io.sparknccl.CollectiveException;

/**
 * A way that is faster than Spark's cannot promise the right result, so the call must take the rows
 * source, or Spark must run the query. On a rank's own thread, all ranks throw it after the same
 * collective.
 */
public final class SourceDeclined extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** What is in the way. */
  public enum Obstacle {
    SOURCE,
    MEMORY,
    OVERFLOW
  }

  private final Obstacle obstacle;

  /**
   * Declines the source.
   *
   * @param reason completes "because ..."; empty on a rank that only heard of it
   */
  public SourceDeclined(String reason) {
    this(Obstacle.SOURCE, reason);
  }

  public SourceDeclined(Obstacle obstacle, String reason) {
    super(reason, null, false, false);
    this.obstacle = obstacle;
  }

  /** Declines because an allocation has failed. */
  public static SourceDeclined full(CollectiveException error) {
    return new SourceDeclined(Obstacle.MEMORY, "a GPU is too full. " + error.getMessage());
  }

  public Obstacle obstacle() {
    return obstacle;
  }

  public String reason() {
    return String.valueOf(getMessage());
  }
}
