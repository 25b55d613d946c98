package io.sparknccl.internal.python;

/** The end of a rank's Python function by anything but a return. */
final class PythonFailure extends RuntimeException {
  private static final long serialVersionUID = 1;

  PythonFailure(String message) {
    super(message);
  }

  /** The call's error quotes this, and a Java class would mean nothing there. */
  @Override
  @SuppressWarnings("OverrideThrowableToString")
  public String toString() {
    return String.valueOf(getMessage());
  }
}
