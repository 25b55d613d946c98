package io.sparknccl.internal.stage.executor;

import io.sparknccl.internal.comm.RankSession;
import io.sparknccl.internal.rendezvous.Secret;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/** This executor's sessions, which keep communicators warm from one call of a group to the next. */
final class RankSessions {
  static final RankSessions OF_PROCESS = new RankSessions();

  private final Map<Key, RankSession> all = new ConcurrentHashMap<>();

  private record Key(UUID group, int rank) {}

  /** Occupies the warm session of a rank, or a new one. */
  RankSession occupy(UUID group, int rank, InetSocketAddress driver, Secret secret) {
    Key key = new Key(group, rank);
    RankSession warm = all.get(key);
    if (warm != null && warm.occupy()) {
      return warm;
    }
    RankSession session =
        new RankSession(
            driver, secret, () -> closeVacant(group), closed -> all.remove(key, closed));
    all.put(key, session);
    return session;
  }

  /**
   * Freeing device memory waits for running kernels, so it must end before a rank here starts any.
   * It cannot be sooner: NCCL's destroy waits for the host's other ranks, and those that stay learn
   * only at the roster that they must rebuild.
   */
  private void closeVacant(UUID group) {
    all.forEach(
        (key, session) -> {
          if (key.group().equals(group)) {
            session.closeAndWaitIfVacant();
          }
        });
  }
}
