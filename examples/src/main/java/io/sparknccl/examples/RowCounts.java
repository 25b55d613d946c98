package io.sparknccl.examples;

import io.sparknccl.Batch;
import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.spark.RankContext;
import io.sparknccl.spark.RankFunction;
import java.util.List;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;

/** A rank function for Python's map_ranks. It returns {@code rank int, own long, total long}. */
public final class RowCounts implements RankFunction {
  private static final long serialVersionUID = 1;

  @Override
  public Batch apply(RankContext rank) {
    Communicator comm = rank.communicator();
    long own = rank.partition().rowCount();
    long total = comm.allReduce(new long[] {own}, ReduceOp.SUM)[0];
    return Batch.fromRows(
        StructType.fromDDL("rank int, own long, total long"),
        List.of(RowFactory.create(comm.rank(), own, total)));
  }
}
