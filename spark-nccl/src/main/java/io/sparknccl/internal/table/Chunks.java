package io.sparknccl.internal.table;

import ai.rapids.cudf.CudfException;
import ai.rapids.cudf.Table;
import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.Phase;
import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.comm.Meter;
import io.sparknccl.internal.cuda.OutOfDeviceMemory;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.shims.ScalaBridge;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * A rank's rows, as cuDF tables of bounded size from any source. No table is empty. Read them once,
 * on every rank.
 */
public final class Chunks {
  private static final Duration POLL = Duration.ofMillis(20);

  /** A process's first read also compiles and loads kernels. */
  private static final Duration LEAST_PATIENCE = Duration.ofSeconds(30);

  /** Of the free device memory, for the reading. */
  private static final int USUAL_TENTHS = 9;

  private static final int TENTHS_BESIDE_LARGE_WORK = 3;

  private final List<Part> parts;
  private final boolean mayDecline;
  private final Rank rank;
  private final BusyRanks ranks;

  /**
   * What reading needs of its rank.
   *
   * @param asTask runs another thread's reading, on that thread
   */
  public record Rank(
      Communicator comm,
      Backend.Exchange exchange,
      int threads,
      Duration timeout,
      Meter meter,
      Executor asTask) {}

  /**
   * @param parts in the input's order
   * @param mayDecline whether the call still has a slower way
   */
  public Chunks(List<Part> parts, boolean mayDecline, Rank rank) {
    this.parts = parts;
    this.mayDecline = mayDecline;
    this.rank = rank;
    this.ranks = new BusyRanks(rank.comm(), rank.exchange(), rank.timeout());
  }

  /**
   * Runs a function on every table, on several threads at once, and waits until all ranks have done
   * so. The function borrows its table, and may throw {@link SourceDeclined}.
   *
   * @return the results in order, for each partition that has rows
   */
  public <R> SortedMap<Integer, List<R>> map(Function<Table, R> work) {
    return map(work, USUAL_TENTHS);
  }

  private <R> SortedMap<Integer, List<R>> map(Function<Table, R> work, int tenths) {
    List<List<R>> results = parts.stream().<List<R>>map(part -> new ArrayList<>()).toList();
    long start = System.nanoTime();
    try (PartReaders readers =
        start(tenths, (part, table, thread) -> results.get(part).add(work.apply(table)))) {
      awaitIdle(readers);
      rank.meter().add(Phase.READ, start, readers.bytes());
    }
    ranks.finish();
    SortedMap<Integer, List<R>> byPartition = new TreeMap<>();
    for (int i = 0; i < parts.size(); i++) {
      if (!results.get(i).isEmpty()) {
        byPartition
            .computeIfAbsent(parts.get(i).partition(), key -> new ArrayList<>())
            .addAll(results.get(i));
      }
    }
    return byPartition;
  }

  /** As {@link #map}, without results. */
  public void forEach(Consumer<Table> work) {
    forEach(work, USUAL_TENTHS);
  }

  /** As {@link #forEach}, for work that needs more device memory than its tables take. */
  public void forEachWithRoom(Consumer<Table> work) {
    forEach(work, TENTHS_BESIDE_LARGE_WORK);
  }

  private void forEach(Consumer<Table> work, int tenths) {
    map(
        table -> {
          work.accept(table);
          return true;
        },
        tenths);
  }

  /** Returns the blocks of a table, which must stay open meanwhile. */
  public Iterator<byte[]> download(Layout layout, Table result, Closer closer) {
    Iterator<byte[]> blocks = closer.add(new TableDownload(layout, rank.threads())).blocks(result);
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        long start = System.nanoTime();
        boolean more = blocks.hasNext();
        rank.meter().addTime(Phase.DOWNLOAD, start);
        return more;
      }

      @Override
      public byte[] next() {
        byte[] block = blocks.next();
        rank.meter().add(Phase.DOWNLOAD, System.nanoTime(), block.length);
        return block;
      }
    };
  }

  /** Reads all tables and uses none, which loads a source that keeps what it reads. */
  public void load() {
    forEach(table -> {});
  }

  /** Starts to read a little ahead of a caller that takes the tables one at a time. */
  ChunkQueue inOrder() {
    return new ChunkQueue(this, parts);
  }

  /** Runs a step that may decline the source, or find the GPU full, on some ranks only. */
  public void attempt(Runnable step) {
    try {
      step.run();
    } catch (RuntimeException | OutOfMemoryError e) {
      ranks.decline(objection(e));
    }
    ranks.finish();
  }

  /** As {@link #attempt(Runnable)}, for a step with a result. */
  public <R> R obtain(Supplier<R> step) {
    List<R> result = new ArrayList<>();
    attempt(() -> result.add(step.get()));
    return result.get(0);
  }

  /** For more work of uneven length, after the reading. */
  public BusyRanks ranks() {
    return ranks;
  }

  boolean areCached() {
    return parts.stream().anyMatch(Part::isCached);
  }

  Meter meter() {
    return rank.meter();
  }

  PartReaders start(PartReaders.Receiver receiver) {
    return start(USUAL_TENTHS, receiver);
  }

  private PartReaders start(int tenths, PartReaders.Receiver receiver) {
    return new PartReaders(parts, rank.threads(), rank.asTask(), tenths, receiver);
  }

  /** Waits until this rank's threads have nothing to do, or one of any rank's has failed. */
  void awaitIdle(PartReaders readers) {
    try {
      while (!readers.awaitIdle(POLL)) {
        ranks.stillWorking();
        Duration silence = readers.silence();
        if (silence.compareTo(rank.timeout()) > 0 && silence.compareTo(LEAST_PATIENCE) > 0) {
          throw new CollectiveException(
              "Cannot read the input: neither the file system nor the GPU has answered for "
                  + Messages.time(silence.truncatedTo(ChronoUnit.SECONDS))
                  + ". A damaged file can stop the GPU; "
                  + Settings.SOURCE
                  + "=rows has Spark read it.");
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CollectiveException("Cannot read the input: the task was interrupted.", e);
    }
    readers.failure().map(this::objection).ifPresent(ranks::decline);
  }

  /** Returns why a slower way must take over, or throws an error that it would not cure. */
  private SourceDeclined objection(Throwable error) {
    if (mayDecline) {
      // The rows source needs less device memory, and is not bound by cuDF's limits.
      Optional<CollectiveException> full = OutOfDeviceMemory.explain(error);
      if (full.isPresent()) {
        return SourceDeclined.full(full.get());
      } else if (error instanceof SourceDeclined declined) {
        return declined;
      } else if (error instanceof CudfException) {
        return new SourceDeclined("cuDF failed: " + error.getMessage());
      }
    }
    throw ScalaBridge.rethrow(error);
  }
}
