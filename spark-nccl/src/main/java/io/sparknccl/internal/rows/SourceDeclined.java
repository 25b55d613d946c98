package io.sparknccl.internal.rows;

/**
 * A source that is faster than Spark's rows cannot promise the right result, so the call must take
 * the rows source. On a rank's own thread, all ranks throw it after the same collective.
 */
public final class SourceDeclined extends RuntimeException {
  private static final long serialVersionUID = 1;

  /**
   * @param reason completes "because ..."; empty on a rank that only heard of it
   */
  public SourceDeclined(String reason) {
    super(reason, null, false, false);
  }

  public String reason() {
    return String.valueOf(getMessage());
  }
}
