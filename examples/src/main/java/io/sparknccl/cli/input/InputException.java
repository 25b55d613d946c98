package io.sparknccl.cli.input;

/** A user's file cannot be read as it is. The message says where, and what to do. */
public final class InputException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public InputException(String message) {
    super(message);
  }
}
