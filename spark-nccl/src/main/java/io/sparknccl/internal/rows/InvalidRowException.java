package io.sparknccl.internal.rows;

/** A task has met a value that the call cannot take. The driver reports its message alone. */
public final class InvalidRowException extends IllegalArgumentException {
  private static final long serialVersionUID = 1;

  public InvalidRowException(String message) {
    super(message);
  }
}
