package io.sparknccl.examples;

import io.sparknccl.Batch;
import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.spark.RankContext;
import io.sparknccl.spark.RankFunction;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;

/**
 * A rank function that times all-reduce from 1 KiB to 16 MiB. Rank 0 returns {@code bytes long,
 * seconds double}, with the slowest rank's median for each size.
 */
public final class AllReduceSweep implements RankFunction {
  private static final long serialVersionUID = 1;

  @Override
  public Batch apply(RankContext rank) {
    Communicator comm = rank.communicator();
    List<Row> rows = new ArrayList<>();
    for (int bytes = 1 << 10; bytes <= 16 << 20; bytes *= 4) {
      rows.add(RowFactory.create((long) bytes, seconds(comm, bytes / Double.BYTES)));
    }
    return Batch.fromRows(
        StructType.fromDDL("bytes long, seconds double"), comm.rank() == 0 ? rows : List.of());
  }

  private static double seconds(Communicator comm, int count) {
    double[] values = new double[count];
    Arrays.fill(values, 1);
    double micros;
    try (Buffer ones = comm.allocate(ElementType.FLOAT64, count);
        Buffer sum = comm.allocate(ElementType.FLOAT64, count)) {
      ones.copyFrom(values);
      micros = RankTimer.median(comm, 0.03, () -> comm.allReduce(ones, sum, ReduceOp.SUM));
      sum.copyTo(values);
    }
    if (Arrays.stream(values).anyMatch(value -> value != comm.size())) {
      throw new IllegalStateException("allReduce gave a wrong sum.");
    }
    return micros / 1e6;
  }
}
