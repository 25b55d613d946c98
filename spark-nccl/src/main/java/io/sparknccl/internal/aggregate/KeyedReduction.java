package io.sparknccl.internal.aggregate;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.comm.RangeSplitter;
import io.sparknccl.internal.rows.BlockReader;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.rows.Iterators;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.table.BusyRanks;
import io.sparknccl.internal.table.Closer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;

/**
 * Reduces rows by key on the CPU. Each key belongs to one rank. A rank adds up its rows, and sends
 * the totals of other ranks' keys to those whenever they fill their room.
 *
 * <p>A <i>pass</i> reads all rows and finishes the keys whose hashes are in a range. If any rank's
 * own keys do not fit, all ranks start the pass again with half of the range.
 */
public final class KeyedReduction {
  private static final long HASHES = 1L << 32;

  /** About the most that the totals of a block of state rows take. */
  private static final long HEAP_OF_A_BLOCK = 16L * BlockWriter.TARGET_BYTES;

  private final StructType input;
  private final StructType states;
  private final StructType keySchema;
  private final Keys keys;
  private final List<ColumnRule> rules;
  private final Communicator comm;
  private final BusyRanks busy;
  private final long room;
  private long reserved;

  /**
   * Prepares one rank's part.
   *
   * @param input the keys' columns, and then those of the reduction
   * @param room the heap for this rank's own totals. Those for other ranks take as much again
   */
  public KeyedReduction(
      StructType input, Reduction reduction, Communicator comm, BusyRanks busy, long room) {
    this.rules = reduction.rules();
    this.keySchema = new StructType(Arrays.copyOf(input.fields(), input.size() - rules.size()));
    this.input = input;
    this.states = KeyedTotals.stateSchema(keySchema, rules.size());
    this.keys = new Keys(keySchema);
    this.comm = comm;
    this.busy = busy;
    this.room = room;
  }

  /**
   * Returns the blocks of this rank's keys and their results. Every rank reads them to the end.
   *
   * @param partitions each opens the blocks of one of this rank's, once for each pass
   */
  public Iterator<byte[]> run(List<Supplier<Iterator<byte[]>>> partitions, Layout result) {
    Iterator<Iterator<byte[]>> passes =
        new Iterator<>() {
          private long first;
          private long width = HASHES;

          @Override
          public boolean hasNext() {
            return first < HASHES;
          }

          @Override
          public Iterator<byte[]> next() {
            Pass pass = new Pass(first, width);
            if (!pass.run(partitions)) {
              width /= 2;
              return Collections.emptyIterator();
            }
            first += width;
            return BlockWriter.blocks(result, pass.own.results());
          }
        };
    return busy.whileWorking(Iterators.flatMap(passes, blocks -> blocks));
  }

  /** The rows that {@link #finish} takes: the keys, and then each column's exported totals. */
  public Layout stateLayout() {
    return Layout.of(states);
  }

  /** Returns the results for blocks of state rows, in which no key comes twice. */
  public Iterator<byte[]> finish(
      Iterator<byte[]> blocks, Layout result, int threads, Executor asTask, Closer closer) {
    RangeSplitter splitter =
        new RangeSplitter((int) Math.max(1, Math.min(threads, room / HEAP_OF_A_BLOCK)));
    closer.add(splitter);
    return busy.whileWorking(
        Iterators.flatMap(
            splitter.map(
                blocks,
                block -> {
                  List<byte[]> made = new ArrayList<>();
                  asTask.execute(() -> finish(block, result).forEachRemaining(made::add));
                  return made;
                }),
            List::iterator));
  }

  private Iterator<byte[]> finish(byte[] block, Layout result) {
    Keys own = new Keys(keySchema);
    KeyedTotals totals = new KeyedTotals(own, rules);
    BlockReader.views(states, List.of(block).iterator())
        .forEachRemaining(state -> totals.merge(own.of(state), state));
    return BlockWriter.blocks(result, totals.results());
  }

  private int ownerOf(long hash) {
    return (int) (((hash >>> 32) * comm.size()) >>> 32);
  }

  private final class Pass {
    final KeyedTotals own = new KeyedTotals(keys, rules);
    private final long first;
    private final long width;
    private KeyedTotals others = new KeyedTotals(keys, rules);
    private Iterator<byte[]> blocks = Collections.emptyIterator();
    private Iterator<InternalRow> rows = Collections.emptyIterator();

    Pass(long first, long width) {
      this.first = first;
      this.width = width;
    }

    /** Returns whether every rank's keys have fitted. */
    boolean run(List<Supplier<Iterator<byte[]>>> partitions) {
      Iterator<Supplier<Iterator<byte[]>>> rest = partitions.iterator();
      boolean more = true;
      boolean fits = true;
      while (more && fits) {
        boolean unread = fold(rest);
        busy.finish();
        fits = exchange();
        more = anyRank(unread);
      }
      // Spark closes a block's file when its end is reached.
      blocks.forEachRemaining(block -> busy.stillWorking());
      return fits;
    }

    /** Adds rows until there is no room, and returns whether any may be left. */
    private boolean fold(Iterator<Supplier<Iterator<byte[]>>> partitions) {
      while (!isFull() && others.bytes() <= room) {
        if (rows.hasNext()) {
          add(rows.next());
        } else if (blocks.hasNext()) {
          busy.stillWorking();
          rows = BlockReader.views(input, List.of(blocks.next()).iterator());
        } else if (partitions.hasNext()) {
          blocks = partitions.next().get();
        } else {
          return false;
        }
      }
      return true;
    }

    private void add(InternalRow row) {
      UnsafeRow key = keys.of(row);
      long hash = Keys.hash(key);
      long offset = (hash & (HASHES - 1)) - first;
      if (offset >= 0 && offset < width) {
        (ownerOf(hash) == comm.rank() ? own : others).add(key, row);
        reserve();
      }
    }

    /**
     * Sends the other ranks their totals, a block at a time, and returns whether all have fitted.
     */
    private boolean exchange() {
      Layout layout = Layout.of(states);
      List<Iterator<byte[]>> outgoing =
          others.states(comm.size(), key -> ownerOf(Keys.hash(key))).stream()
              .map(each -> BlockWriter.blocks(layout, each))
              .toList();
      others = new KeyedTotals(keys, rules);
      while (!anyRank(isFull())) {
        if (!anyRank(outgoing.stream().anyMatch(Iterator::hasNext))) {
          return true;
        }
        Iterator<InternalRow> arrived = BlockReader.views(states, swap(outgoing).iterator());
        while (arrived.hasNext() && !isFull()) {
          InternalRow state = arrived.next();
          own.merge(keys.of(state), state);
          reserve();
        }
      }
      return false;
    }

    /** No range is narrower than one key. */
    private boolean isFull() {
      return own.bytes() > room && own.size() > 1 && width > 1;
    }

    /** Has Spark make room as the totals grow. */
    private void reserve() {
      long wanted = own.bytes() + others.bytes() - reserved;
      if (wanted >= Heap.LEAST_RESERVATION) {
        Heap.reserve(wanted);
        reserved += wanted;
      }
    }
  }

  /** Sends each rank its next block, if it has one, and returns those that arrive. */
  private List<byte[]> swap(List<Iterator<byte[]>> outgoing) {
    List<byte[]> sent =
        outgoing.stream().map(each -> each.hasNext() ? each.next() : new byte[0]).toList();
    int[] sizes = new int[comm.size()];
    comm.allToAll(
        comm.wrap(sent.stream().mapToInt(block -> block.length).toArray()), comm.wrap(sizes));
    List<byte[]> received = Arrays.stream(sizes).mapToObj(byte[]::new).toList();
    comm.allToAll(
        sent.stream().map(comm::wrap).toList(), received.stream().map(comm::wrap).toList());
    return received.stream().filter(block -> block.length > 0).toList();
  }

  private boolean anyRank(boolean condition) {
    return comm.allReduce(new int[] {condition ? 1 : 0}, ReduceOp.MAX)[0] == 1;
  }
}
