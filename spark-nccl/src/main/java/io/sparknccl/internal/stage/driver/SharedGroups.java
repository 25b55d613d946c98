package io.sparknccl.internal.stage.driver;

import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.settings.Settings;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/**
 * Groups for callers that have none of their own to close, as estimators do. Building and closing a
 * communicator takes longer than a small fit, so a group stays warm for a while after its last use.
 */
public final class SharedGroups {
  private static final Duration IDLE = Duration.ofSeconds(30);
  private static final Map<Key, Entry> OPEN = new HashMap<>();
  private static final ScheduledThreadPoolExecutor CLOSER =
      new ScheduledThreadPoolExecutor(0, body -> Daemons.create("spark-nccl-idle-groups", body));

  static {
    CLOSER.setRemoveOnCancelPolicy(true);
    CLOSER.setKeepAliveTime(1, TimeUnit.SECONDS);
  }

  private record Key(SparkContext context, Settings settings) {}

  private static final class Entry {
    final Group group;
    int users;
    @Nullable ScheduledFuture<?> closing;

    Entry(Group group) {
      this.group = group;
    }
  }

  private SharedGroups() {}

  /**
   * Lends a group with those settings. It must not be used for DataFrame results, which need a
   * session's own.
   */
  public static <T> T use(SparkSession spark, Settings settings, Function<Group, T> work) {
    Key key = key(spark.sparkContext(), settings);
    Entry entry = take(key, spark);
    try {
      return work.apply(entry.group);
    } finally {
      giveBack(key, entry);
    }
  }

  /** Closes the groups that nobody is using. */
  public static void closeIdle() {
    Map<Key, Entry> all;
    synchronized (OPEN) {
      all = Map.copyOf(OPEN);
    }
    all.forEach(SharedGroups::closeIfIdle);
  }

  /** Fixes the number of ranks, without waiting again for executors that a group already covers. */
  private static Key key(SparkContext context, Settings settings) {
    if (settings.ranks() > 0) {
      return new Key(context, settings);
    }
    Cluster cluster = new Cluster(context).checked(settings);
    Key present = new Key(context, settings.withRanks(cluster.executors()));
    synchronized (OPEN) {
      if (OPEN.containsKey(present)) {
        return present;
      }
    }
    return new Key(context, settings.withRanks(cluster.defaultRanks(settings.timeout())));
  }

  private static Entry take(Key key, SparkSession spark) {
    synchronized (OPEN) {
      Entry entry =
          OPEN.computeIfAbsent(key, absent -> new Entry(new Group(spark, key.settings())));
      entry.users++;
      Optional.ofNullable(entry.closing).ifPresent(closing -> closing.cancel(false));
      return entry;
    }
  }

  private static void giveBack(Key key, Entry entry) {
    synchronized (OPEN) {
      if (--entry.users == 0) {
        entry.closing =
            CLOSER.schedule(() -> closeIfIdle(key, entry), IDLE.toMillis(), TimeUnit.MILLISECONDS);
      }
    }
  }

  private static void closeIfIdle(Key key, Entry entry) {
    // Freeing a communicator's device memory waits for running kernels, so it waits for the lock
    // as a call does.
    ReentrantLock calls = ContextState.of(key.context()).calls();
    calls.lock();
    try {
      synchronized (OPEN) {
        if (entry.users > 0 || !OPEN.remove(key, entry)) {
          return;
        }
      }
      entry.group.close();
    } finally {
      calls.unlock();
    }
  }
}
