package io.sparknccl.internal.calls;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.comm.RangeSplitter;
import io.sparknccl.internal.rows.DoubleBlocks;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.driver.Group;
import io.sparknccl.internal.stage.executor.Program;
import io.sparknccl.internal.stage.executor.RankBody;
import io.sparknccl.internal.stage.source.Pieces;
import io.sparknccl.internal.stage.storage.PieceSummary;
import java.io.Serializable;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.function.BiConsumer;
import org.apache.spark.rdd.RDD;

/** Sums one array from each partition of an RDD, and sends the total to the driver. */
public final class ArraySumProgram implements Program<double[], PieceSummary.Size> {
  private static final long serialVersionUID = 1;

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
    ScalaBridge.PartitionFunction<T, double[]> sum =
        elements -> {
          if (!elements.hasNext()) {
            return Collections.emptyIterator();
          }
          double[] partial = new double[length];
          elements.forEachRemaining(element -> adder.accept(partial, element));
          return List.of(partial).iterator();
        };
    return DoubleBlocks.decode(
        group
            .fetch(
                () -> ScalaBridge.mapPartitions(input, double[].class, sum),
                new ArraySumProgram(length))
            .blocks()
            .get(0));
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
  public Class<double[]> pieceType() {
    return double[].class;
  }

  @Override
  public PieceSummary.Size summarize(double[] piece, int index) {
    return new PieceSummary.Size((long) Double.BYTES * piece.length);
  }

  @Override
  public RankBody<Pieces<double[]>> plan(
      List<List<PieceSummary.Size>> sizes, int[] owners, int ranks) {
    return (rank, pieces) -> {
      double[] total = new double[length];
      try (RangeSplitter splitter = new RangeSplitter(rank.threads())) {
        for (Iterator<double[]> all = pieces.all(); all.hasNext(); ) {
          double[] partial = all.next();
          splitter.run(
              length,
              (from, to) -> {
                for (int i = from; i < to; i++) {
                  total[i] += partial[i];
                }
              });
        }
      }
      Communicator comm = rank.communicator();
      comm.reduce(comm.wrap(total), comm.wrap(total), ReduceOp.SUM, 0);
      return (comm.rank() == 0 ? List.of(DoubleBlocks.encode(total)) : List.<byte[]>of())
          .iterator();
    };
  }
}
