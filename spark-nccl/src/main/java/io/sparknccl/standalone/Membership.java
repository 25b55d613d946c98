package io.sparknccl.standalone;

import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.comm.RankSession;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Member;
import java.time.Duration;
import java.util.Map;

/** One rank's stay in a communicator without Spark, which is a single round. */
final class Membership {
  private final RankSession session;
  private final RankSession.RankAttempt attempt;

  Membership(Contact contact, int rank, Duration timeout) {
    Member member =
        new Member(
            rank, "pid " + ProcessHandle.current().pid(), contact.localAddress().getHostAddress());
    try {
      this.session = new RankSession(contact.server(), contact.secret(), () -> {}, closed -> {});
    } catch (FailureException e) {
      throw new CollectiveException(e.getMessage(), e);
    }
    this.attempt = session.arrive(contact.round(), member, timeout, false, () -> false);
  }

  /**
   * Waits for the other ranks.
   *
   * @param afterClose must bring about {@link #leave}
   */
  Communicator join(int size, Backend backend, Runnable afterClose) {
    Map<String, String> facts =
        Map.of(CommunicatorId.SIZE, Integer.toString(size), CommunicatorId.BACKEND, backend.name());
    try {
      return attempt.join(size, backend, facts, null, afterClose);
    } catch (RuntimeException e) {
      throw failed(e);
    }
  }

  /** Waits until all ranks have closed and agree, and releases the transport. */
  void leave() {
    try {
      attempt.finish();
    } catch (RuntimeException e) {
      throw failed(e);
    }
    session.closeIfVacant();
  }

  private CollectiveException failed(RuntimeException error) {
    return new CollectiveException(
        attempt.fail(error).map(Failure::message).orElseGet(error::toString), error);
  }
}
