package io.sparknccl.internal.table;

import ai.rapids.cudf.Table;
import io.sparknccl.Communicator;
import io.sparknccl.Phase;
import io.sparknccl.internal.comm.Meter;
import io.sparknccl.internal.rows.Layout;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Gives every rank the blocks of every table, in the input's order. Each table is broadcast from
 * the GPU that read it and then downloaded, so neither device memory nor the heap limits the total.
 */
public final class TableGather implements Iterator<byte[]>, AutoCloseable {
  private static final List<ChunkQueue.State> STATES = List.of(ChunkQueue.State.values());

  private final Communicator comm;
  private final int[] owners;
  private final Meter meter;
  private final TableDownload download;
  private final ChunkQueue queue;
  private int partition;
  private @Nullable Table current;
  private Iterator<byte[]> blocks = Collections.emptyIterator();

  /**
   * @param owners each partition's rank
   */
  public TableGather(Communicator comm, Chunks chunks, int[] owners, Layout layout, int threads) {
    this.comm = comm;
    this.owners = owners;
    this.meter = chunks.meter();
    this.download = new TableDownload(layout, threads);
    this.queue = chunks.inOrder();
  }

  @Override
  public boolean hasNext() {
    while (!downloadMore() && partition < owners.length) {
      dropCurrent();
      receive();
    }
    return blocks.hasNext();
  }

  @Override
  public byte[] next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    byte[] block = blocks.next();
    meter.addBytes(Phase.DOWNLOAD, block.length);
    return block;
  }

  @Override
  public void close() {
    try (download;
        queue) {
      dropCurrent();
    }
  }

  private boolean downloadMore() {
    long start = System.nanoTime();
    boolean more = blocks.hasNext();
    meter.addTime(Phase.DOWNLOAD, start);
    return more;
  }

  /** Hears what the owner of the next partitions has, and receives it if it is a table. */
  private void receive() {
    int owner = owners[partition];
    int last = partition;
    while (last + 1 < owners.length && owners[last + 1] == owner) {
      last++;
    }
    boolean own = comm.rank() == owner;
    int[] state = {own ? STATES.indexOf(queue.state(last)) : 0};
    if (comm.size() > 1) {
      comm.broadcast(comm.wrap(state), owner);
    }
    switch (STATES.get(state[0])) {
      case READY -> {
        try (Table table = own ? queue.take() : null;
            TableExchange exchange = new TableExchange(comm)) {
          current = exchange.broadcast(table, owner);
        }
        long start = System.nanoTime();
        blocks = download.blocks(current);
        meter.add(Phase.DOWNLOAD, start, 0);
      }
      case ENDED -> partition = last + 1;
      case EMPTY -> queue.fill();
    }
  }

  private void dropCurrent() {
    Optional.ofNullable(current).ifPresent(Table::close);
    current = null;
  }
}
