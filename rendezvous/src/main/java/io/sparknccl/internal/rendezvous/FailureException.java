package io.sparknccl.internal.rendezvous;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;

/** Ends a rank's wait with the failure that stopped it. */
public final class FailureException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final Failure.Kind kind;

  public FailureException(Failure.Kind kind, String message) {
    this(kind, message, null);
  }

  public FailureException(Failure.Kind kind, String message, @Nullable Throwable cause) {
    super(message, cause);
    this.kind = kind;
  }

  public Failure.Kind kind() {
    return kind;
  }

  @Override
  public String getMessage() {
    return requireNonNull(super.getMessage());
  }
}
