package io.sparknccl.internal.stage.executor;

import io.sparknccl.internal.comm.RankSession;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/** This executor's sessions, which keep communicators warm from one call of a group to the next. */
final class RankSessions {
  private static final Map<Key, RankSession> ALL = new ConcurrentHashMap<>();

  private record Key(UUID group, int rank) {}

  private RankSessions() {}

  /** Occupies the warm session of a rank, or a new one. */
  static RankSession occupy(GroupSpec spec, int rank) {
    Key key = new Key(spec.group(), rank);
    if (spec.backend().needsGpu()) {
      // Freeing device memory waits for running kernels, so finish it before this rank starts any.
      ALL.forEach(
          (other, session) -> {
            if (other.group().equals(key.group()) && other.rank() != rank) {
              session.closeIfVacant();
            }
          });
    }
    RankSession warm = ALL.get(key);
    if (warm != null && warm.occupy()) {
      return warm;
    }
    InetSocketAddress driver = new InetSocketAddress(spec.host(), spec.port());
    RankSession session = new RankSession(driver, spec.secret(), closed -> ALL.remove(key, closed));
    ALL.put(key, session);
    return session;
  }
}
