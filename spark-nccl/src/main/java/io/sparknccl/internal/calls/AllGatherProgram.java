package io.sparknccl.internal.calls;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.internal.stage.executor.RankInput;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.types.StructType;

/**
 * Gives every rank every block, in the input's order. Blocks travel as they are, a window at a
 * time, so neither the GPU's memory nor the heap limits the size of the result.
 */
public final class AllGatherProgram extends BlockProgram {
  private static final long serialVersionUID = 1;
  private static final long WINDOW_BYTES = 64L << 20;

  private final StructType schema;

  public AllGatherProgram(StructType schema) {
    super(schema);
    this.schema = schema;
  }

  @Override
  public String name() {
    return "allGather";
  }

  @Override
  public StructType resultSchema() {
    return schema;
  }

  @Override
  public boolean needsBalance() {
    return false;
  }

  @Override
  public RankBody<byte[]> plan(List<List<Summary>> summaries, int[] owners, int ranks) {
    List<List<Entry>> windows = new ArrayList<>();
    long filled = WINDOW_BYTES;
    for (int partition = 0; partition < owners.length; partition++) {
      for (Summary block : summaries.get(partition)) {
        if (filled + block.bytes() > WINDOW_BYTES) {
          windows.add(new ArrayList<>());
          filled = 0;
        }
        windows.get(windows.size() - 1).add(new Entry(owners[partition], (int) block.bytes()));
        filled += block.bytes();
      }
    }
    return input -> new Gathering(input, windows);
  }

  /** One block of the input. */
  private record Entry(int owner, int bytes) implements Serializable {}

  private static final class Gathering implements Iterator<byte[]> {
    private final RankInput<byte[]> input;
    private final Iterator<List<Entry>> windows;
    private final Buffer space;
    private Iterator<Entry> arrived = Collections.emptyIterator();

    /** For each rank, where its next block of this window is. */
    private final long[] positions;

    Gathering(RankInput<byte[]> input, List<List<Entry>> windows) {
      this.input = input;
      this.windows = windows.iterator();
      this.positions = new long[input.communicator().size()];
      long largest =
          windows.stream().mapToLong(w -> w.stream().mapToLong(Entry::bytes).sum()).max().orElse(0);
      this.space = input.communicator().allocate(ElementType.INT8, largest);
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
      Communicator comm = input.communicator();
      long[] counts = new long[comm.size()];
      window.forEach(entry -> counts[entry.owner()] += entry.bytes());
      long total = 0;
      for (int rank = 0; rank < counts.length; rank++) {
        positions[rank] = total;
        total += counts[rank];
      }
      Buffer own = space.slice(positions[comm.rank()], counts[comm.rank()]);
      for (long at = 0; at < own.count(); ) {
        byte[] block = input.pieces().next();
        own.slice(at, block.length).copyFrom(block);
        at += block.length;
      }
      comm.allGather(own, space.slice(0, total), counts);
      arrived = window.iterator();
    }
  }
}
