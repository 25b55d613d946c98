package io.sparknccl.internal.calls;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.internal.stage.storage.PieceSummary;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;

/**
 * Gives every rank every block, in the input's order. Blocks travel as they are, a window at a
 * time, so the heap does not limit the size of the result.
 */
final class BlockGather implements Iterator<byte[]> {
  private static final long WINDOW_BYTES = 64L << 20;

  /** One block of the input. */
  record Entry(int owner, int bytes) implements Serializable {}

  private final Communicator comm;
  private final Iterator<byte[]> own;
  private final Iterator<List<Entry>> windows;
  private final Buffer space;
  private Iterator<Entry> arrived = Collections.emptyIterator();

  /** For each rank, where its next block of this window is. */
  private final long[] positions;

  BlockGather(Communicator comm, Iterator<byte[]> own, List<List<Entry>> windows) {
    this.comm = comm;
    this.own = own;
    this.windows = windows.iterator();
    this.positions = new long[comm.size()];
    long largest =
        windows.stream().mapToLong(w -> w.stream().mapToLong(Entry::bytes).sum()).max().orElse(0);
    this.space = comm.allocate(ElementType.INT8, largest);
  }

  /** Cuts the input's blocks into windows, on the driver. */
  static List<List<Entry>> windows(List<List<PieceSummary.Size>> summaries, int[] owners) {
    List<List<Entry>> windows = new ArrayList<>();
    long filled = WINDOW_BYTES;
    for (int partition = 0; partition < owners.length; partition++) {
      for (PieceSummary.Size block : summaries.get(partition)) {
        if (filled + block.bytes() > WINDOW_BYTES) {
          windows.add(new ArrayList<>());
          filled = 0;
        }
        windows.get(windows.size() - 1).add(new Entry(owners[partition], (int) block.bytes()));
        filled += block.bytes();
      }
    }
    return windows;
  }

  @Override
  public boolean hasNext() {
    return arrived.hasNext() || windows.hasNext();
  }

  @Override
  public byte[] next() {
    if (!arrived.hasNext()) {
      gather(windows.next());
    }
    Entry entry = arrived.next();
    byte[] block = new byte[entry.bytes()];
    space.slice(positions[entry.owner()], block.length).copyTo(block);
    positions[entry.owner()] += block.length;
    return block;
  }

  private void gather(List<Entry> window) {
    long[] counts = new long[comm.size()];
    window.forEach(entry -> counts[entry.owner()] += entry.bytes());
    long total = 0;
    for (int rank = 0; rank < counts.length; rank++) {
      positions[rank] = total;
      total += counts[rank];
    }
    Buffer sent = space.slice(positions[comm.rank()], counts[comm.rank()]);
    for (long at = 0; at < sent.count(); ) {
      byte[] block = own.next();
      sent.slice(at, block.length).copyFrom(block);
      at += block.length;
    }
    comm.allGather(sent, space.slice(0, total), counts);
    arrived = window.iterator();
  }
}
