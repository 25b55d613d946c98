package io.sparknccl.internal.table;

import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.Table;
import io.sparknccl.Phase;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A rank's tables in the input's order. Threads read ahead only inside {@link #fill}, so that
 * collectives can run between fills; see {@link BusyRanks}.
 */
final class ChunkQueue implements AutoCloseable {
  /** What there is to take. */
  enum State {
    READY,
    EMPTY,
    ENDED
  }

  private final Chunks chunks;
  private final List<Part> parts;
  private final List<Deque<Table>> queued;
  private final BitSet finished = new BitSet();

  /** The parts whose threads wait for their tables to be taken. */
  private final BitSet held = new BitSet();

  private @Nullable PartReaders readers;
  private int head;

  ChunkQueue(Chunks chunks, List<Part> parts) {
    this.chunks = chunks;
    this.parts = parts;
    this.queued = parts.stream().<Deque<Table>>map(part -> new ArrayDeque<>(2)).toList();
  }

  /** Reads as far ahead as threads and memory allow. Every rank calls it. */
  void fill() {
    long start = System.nanoTime();
    if (readers == null) {
      readers = chunks.start(new Receiver());
    } else {
      readers.change(
          () ->
              held.stream()
                  .filter(p -> queued.get(p).isEmpty())
                  .boxed()
                  .toList()
                  .forEach(held::clear));
    }
    chunks.awaitIdle(readers);
    chunks.meter().addTime(Phase.READ, start);
    chunks.ranks().finish();
  }

  /** Of the partitions up to that one. */
  State state(int lastPartition) {
    while (head < parts.size() && finished.get(head) && queued.get(head).isEmpty()) {
      head++;
    }
    if (head == parts.size() || parts.get(head).partition() > lastPartition) {
      return State.ENDED;
    }
    return queued.get(head).isEmpty() ? State.EMPTY : State.READY;
  }

  /** Returns the table that is ready. The caller closes it. */
  Table take() {
    return queued.get(head).remove();
  }

  @Override
  public void close() {
    if (readers != null) {
      readers.close();
      chunks.meter().add(Phase.READ, System.nanoTime(), readers.bytes());
    }
    queued.forEach(tables -> tables.forEach(Table::close));
  }

  private final class Receiver implements PartReaders.Receiver {
    /** The thread goes on after one table, since only that tells whether it was the part's last. */
    @Override
    public void accept(int part, Table table, PartReaders all) {
      Cuda.DEFAULT_STREAM.sync();
      all.change(() -> queued.get(part).add(Tables.share(table)));
      if (queued.get(part).size() > 1) {
        hold(part, all);
      }
    }

    @Override
    public void finished(int part, PartReaders all) {
      all.change(() -> finished.set(part));
      if (!queued.get(part).isEmpty()) {
        hold(part, all);
      }
    }

    private void hold(int part, PartReaders all) {
      all.change(() -> held.set(part));
      all.await(() -> !held.get(part));
    }
  }
}
