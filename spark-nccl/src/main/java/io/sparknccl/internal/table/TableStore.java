package io.sparknccl.internal.table;

import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.Table;
import io.sparknccl.Phase;
import io.sparknccl.internal.cuda.DevicePool;
import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.rows.Iterators;
import io.sparknccl.internal.rows.SourceDeclined;
import java.time.Duration;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiConsumer;

/**
 * The partitions that this process keeps on its GPU. Each can be read again in a slower way, so any
 * may be dropped: when its lease ends, or when an allocation needs the room. Thread-safe.
 */
public final class TableStore {
  private static final Duration SWEEP_PERIOD = Duration.ofMillis(100);

  /** Kept partitions leave one part in so many of the memory free. */
  private static final int WORKING_SHARE = 3;

  /** The least recently used come first. */
  private static final Map<Key, Entry> KEPT = new LinkedHashMap<>(16, 0.75f, true);

  private static boolean sweeping;

  static {
    DevicePool.addEvictor(TableStore::evict);
  }

  /** One load of a cached table. Its equality identifies the load. */
  public interface Lease {
    /** Once false, it stays so. */
    boolean isValid();
  }

  record Key(Lease lease, int partition) {}

  private record Entry(List<Table> tables, long bytes) {}

  private TableStore() {}

  /** Whether what is allocated now leaves enough for calls to work in. */
  static boolean hasRoom() {
    return DevicePool.available() >= DevicePool.capacity() / WORKING_SHARE;
  }

  /** The memory that reading can count on while partitions are being kept. */
  static long workingRoom() {
    return Math.min(DevicePool.available(), DevicePool.capacity() / WORKING_SHARE);
  }

  /**
   * Reads and keeps all of a rank's partitions, and gives each one's blocks to the host's copy.
   * Every rank calls it. It declines a source whose rows do not all fit.
   */
  public static void fill(
      Chunks chunks,
      List<Integer> partitions,
      Lease lease,
      TableDownload download,
      BiConsumer<Integer, Iterator<byte[]>> hostCopy) {
    try (Closer closer = new Closer()) {
      Map<Integer, List<Table>> read =
          chunks.map(
              table -> {
                if (!hasRoom()) {
                  throw new SourceDeclined("the table is too large to stay on the GPUs whole");
                }
                return closer.add(Tables.share(table));
              });
      long start = System.nanoTime();
      for (int partition : partitions) {
        List<Table> tables = read.getOrDefault(partition, List.of());
        keep(new Key(lease, partition), tables);
        hostCopy.accept(
            partition,
            Iterators.map(
                Iterators.flatMap(tables.iterator(), download::blocks),
                block -> {
                  chunks.meter().addBytes(Phase.DOWNLOAD, block.length);
                  chunks.ranks().stillWorking();
                  return block;
                }));
      }
      chunks.meter().add(Phase.DOWNLOAD, start, 0);
      chunks.ranks().finish();
    }
  }

  /** Keeps its own references to a partition's tables. */
  static void keep(Key key, List<Table> tables) {
    long bytes = tables.stream().mapToLong(Table::getDeviceMemorySize).sum();
    Entry entry = new Entry(tables.stream().map(Tables::share).toList(), bytes);
    synchronized (KEPT) {
      Optional.ofNullable(KEPT.put(key, entry)).ifPresent(TableStore::free);
      if (!sweeping) {
        sweeping = true;
        Daemons.start("spark-nccl-cache", TableStore::sweepUntilEmpty);
      }
    }
  }

  /** Returns a partition's tables, which stay valid until the closer closes. */
  static Optional<List<Table>> borrow(Key key, Closer closer) {
    synchronized (KEPT) {
      return Optional.ofNullable(KEPT.get(key))
          .map(entry -> entry.tables().stream().map(t -> closer.add(Tables.share(t))).toList());
    }
  }

  /** How much an allocation could get by dropping what is kept. */
  public static long evictableBytes() {
    synchronized (KEPT) {
      return !DevicePool.canEvict() ? 0 : KEPT.values().stream().mapToLong(Entry::bytes).sum();
    }
  }

  /** Drops the partitions whose lease has ended, and returns whether there were any. */
  public static boolean sweep() {
    synchronized (KEPT) {
      Map<Lease, Boolean> valid = new HashMap<>();
      return KEPT.entrySet()
          .removeIf(
              kept -> {
                boolean ended = !valid.computeIfAbsent(kept.getKey().lease(), Lease::isValid);
                if (ended) {
                  free(kept.getValue());
                }
                return ended;
              });
    }
  }

  /** Frees a GPU's copy without a task having to run there. */
  private static void sweepUntilEmpty() {
    for (boolean more = true; more; ) {
      LockSupport.parkNanos(SWEEP_PERIOD.toNanos());
      if (sweep()) {
        Cuda.DEFAULT_STREAM.sync();
        DevicePool.trim();
      }
      synchronized (KEPT) {
        more = !KEPT.isEmpty();
        sweeping = more;
      }
    }
  }

  private static boolean evict() {
    synchronized (KEPT) {
      Optional<Key> oldest = KEPT.keySet().stream().findFirst();
      oldest.map(KEPT::remove).ifPresent(TableStore::free);
      return oldest.isPresent();
    }
  }

  private static void free(Entry entry) {
    entry.tables().forEach(Table::close);
  }
}
