package io.sparknccl.internal.comm;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.Failure.Kind;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.rendezvous.Messages;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Whether a rank can go on, shared by all its communicators in one round. The first failure is
 * final, and is reported before anyone can act on it. Thread-safe.
 */
public final class Health implements AbortCheck {
  private final Member member;
  private final Duration timeout;
  private final boolean strict;
  private final AbortCheck outside;
  private final UnaryOperator<Failure> reporter;
  private final Meter meter = new Meter();
  private volatile @Nullable FailureException failure;
  private volatile @Nullable Failure verdict;

  /**
   * @param strict whether ranks compare their calls before each launch
   * @param outside throws when the round has ended elsewhere
   * @param reporter tells the driver, and returns the round's first failure
   */
  public Health(
      Member member,
      Duration timeout,
      boolean strict,
      AbortCheck outside,
      UnaryOperator<Failure> reporter) {
    this.member = member;
    this.timeout = timeout;
    this.strict = strict;
    this.outside = outside;
    this.reporter = reporter;
  }

  public Member member() {
    return member;
  }

  boolean isStrict() {
    return strict;
  }

  public Meter meter() {
    return meter;
  }

  @Override
  public void check() {
    FailureException known = failure;
    if (known != null) {
      throw known;
    }
    try {
      outside.check();
    } catch (FailureException e) {
      throw fail(e);
    }
  }

  /**
   * As {@link #check}, and also fails once something begun at that time has taken too long.
   *
   * @param advice on the network, for when no rank is to blame
   */
  void check(long startNanos, Supplier<String> what, Supplier<String> advice) {
    check();
    if (System.nanoTime() - startNanos > timeout.toNanos()) {
      String message =
          "Cannot finish %s: %s waited %s.".formatted(what.get(), member, Messages.time(timeout));
      throw fail(new FailureException(Kind.TIMEOUT, (message + "\n" + advice.get()).strip()));
    }
  }

  /** Returns a check that also fails when the timeout has passed from now. */
  public AbortCheck deadline(String what) {
    return deadline(what, () -> "");
  }

  /** As {@link #deadline(String)}, with advice on the network. */
  AbortCheck deadline(String what, Supplier<String> advice) {
    long start = System.nanoTime();
    return () -> check(start, () -> what, advice);
  }

  /** Records that an activity threw, and returns the rank's first failure. */
  public FailureException fail(String what, Throwable cause) {
    Kind kind = cause instanceof FailureException known ? known.kind() : Kind.RANK;
    String reason = cause instanceof FailureException ? cause.getMessage() : cause.toString();
    // A refusal is no rank's fault, and comes with its whole message.
    String message =
        kind == Kind.REFUSED
            ? String.valueOf(reason)
            : "Cannot finish " + what + ": " + member + " failed: " + reason;
    return fail(new FailureException(kind, message, cause));
  }

  /** Records a failure, and returns the rank's first. */
  public synchronized FailureException fail(FailureException cause) {
    FailureException first = failure;
    if (first == null) {
      verdict = reporter.apply(new Failure(cause.kind(), member.rank(), cause.getMessage()));
      first = cause;
      failure = cause;
    }
    return first;
  }

  /** The round's first failure, on any rank, once this rank has failed. */
  public Optional<Failure> verdict() {
    return Optional.ofNullable(verdict);
  }

  /** Returns a failure as users see it. */
  public CollectiveException explain(FailureException cause) {
    String message = verdict().map(Failure::message).orElse(cause.getMessage());
    return new CollectiveException(message, cause.getCause());
  }
}
