package io.sparknccl.internal.calls;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.aggregate.SparseArrays;
import io.sparknccl.internal.comm.RangeSplitter;
import io.sparknccl.internal.rows.DoubleBlocks;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.driver.Group;
import io.sparknccl.internal.stage.executor.Program;
import io.sparknccl.internal.stage.executor.RankBody;
import io.sparknccl.internal.stage.sink.DriverLimits;
import io.sparknccl.internal.stage.source.Pieces;
import io.sparknccl.internal.stage.storage.PieceSummary;
import java.io.Serializable;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.function.BiConsumer;
import org.apache.spark.rdd.RDD;

/** Sums one array from each partition of an RDD, and sends the total to the driver. */
public final class ArraySumProgram implements Program<Object, PieceSummary.Size> {
  private static final long serialVersionUID = 1;

  private static final String ALTERNATIVE = "aggregate the array in parts";

  private final int length;

  /** Adds an element's contribution to an array. */
  public interface Adder<T> extends BiConsumer<double[], T>, Serializable {}

  private ArraySumProgram(int length) {
    this.length = length;
  }

  public static <T> double[] run(Group group, RDD<T> input, int length, Adder<T> adder) {
    if (length < 0 || length > DoubleBlocks.MAX_LENGTH) {
      throw new IllegalArgumentException(
          "Invalid length " + length + ": use 0 to " + DoubleBlocks.MAX_LENGTH + ".");
    }
    long bytes = (long) Double.BYTES * length;
    DriverLimits.of(input.sparkContext()).check(action(length), bytes, group.ranks());
    ScalaBridge.PartitionFunction<T, Object> sum =
        elements -> {
          if (!elements.hasNext()) {
            return Collections.emptyIterator();
          }
          Heap.require(2 * bytes, () -> action(length), ALTERNATIVE);
          Heap.borrow(bytes);
          double[] partial = new double[length];
          elements.forEachRemaining(element -> adder.accept(partial, element));
          return SparseArrays.pieces(partial);
        };
    return DoubleBlocks.join(
        group
            .fetch(
                () -> ScalaBridge.mapPartitions(input, Object.class, Heap.guard(sum)),
                new ArraySumProgram(length))
            .blocks());
  }

  @Override
  public String name() {
    return "aggregate";
  }

  @Override
  public boolean needsBalance() {
    return false;
  }

  @Override
  public Class<Object> pieceType() {
    return Object.class;
  }

  @Override
  public PieceSummary.Size summarize(Object piece, int index) {
    return new PieceSummary.Size(SparseArrays.bytes(piece));
  }

  @Override
  public RankBody<Pieces<Object>> plan(
      List<List<PieceSummary.Size>> sizes, int[] owners, int ranks) {
    return (rank, pieces) -> {
      // Beside its total, a rank holds pieces, and rank 0 then the blocks.
      rank.claimHeap(resident -> 2L * Double.BYTES * length, () -> action(length), ALTERNATIVE);
      double[] total = new double[length];
      try (RangeSplitter splitter = new RangeSplitter(rank.threads())) {
        for (Iterator<Object> all = pieces.all(); all.hasNext(); ) {
          rank.communicator().checkHealth();
          SparseArrays.add(all, total, splitter);
        }
      }
      Communicator comm = rank.communicator();
      comm.reduce(comm.wrap(total), comm.wrap(total), ReduceOp.SUM, 0);
      return comm.rank() == 0 ? DoubleBlocks.cut(total) : Collections.emptyIterator();
    };
  }

  private static String action(int length) {
    return "aggregate an array of " + length + " doubles";
  }
}
