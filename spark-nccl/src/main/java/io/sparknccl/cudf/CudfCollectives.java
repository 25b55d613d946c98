package io.sparknccl.cudf;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.Table;
import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.comm.CheckedCommunicator;
import io.sparknccl.internal.nccl.NcclBackend;
import io.sparknccl.internal.table.ColumnReduction;
import io.sparknccl.internal.table.TableExchange;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Collectives on cuDF columns and tables, for a communicator on the NCCL back end. The data stays
 * on the device. Arguments are borrowed and never changed, and the caller closes every result.
 *
 * <p>Each call waits for the calling thread's default stream, which is where cuDF works, and has
 * finished when it returns. None may be made inside a group.
 *
 * <p>Reductions take columns of integers or floating-point numbers with the same type and row count
 * on every rank, and reduce row i of all ranks to row i of the result, in that type. Nulls are
 * skipped, a row that is null everywhere stays null, and {@code AVG} divides by the number of ranks
 * that have a value. Otherwise the arithmetic is {@link Communicator}'s.
 *
 * <p>Tables may have any types, the same on every rank, and any number of rows.
 */
public final class CudfCollectives {
  private CudfCollectives() {}

  /** Returns the reduction on every rank. */
  public static ColumnVector allReduce(Communicator comm, ColumnView column, ReduceOp op) {
    return ColumnReduction.run(onGpu(comm), column, op, column.getRowCount(), comm::allReduce);
  }

  /** Returns the reduction on the root, and nothing elsewhere. */
  public static Optional<ColumnVector> reduce(
      Communicator comm, ColumnView column, ReduceOp op, int root) {
    boolean isRoot = comm.rank() == root;
    ColumnVector result =
        ColumnReduction.run(
            onGpu(comm),
            column,
            op,
            isRoot ? column.getRowCount() : 0,
            (send, receive, raw) -> comm.reduce(send, receive, raw, root));
    if (!isRoot) {
      result.close();
    }
    return isRoot ? Optional.of(result) : Optional.empty();
  }

  /** Returns on rank i the i-th equal part of the reduction. The ranks must divide the rows. */
  public static ColumnVector reduceScatter(Communicator comm, ColumnView column, ReduceOp op) {
    if (column.getRowCount() % comm.size() != 0) {
      throw new IllegalArgumentException(
          "Invalid reduceScatter: %d rows do not divide among %d ranks."
              .formatted(column.getRowCount(), comm.size()));
    }
    return ColumnReduction.run(
        onGpu(comm), column, op, column.getRowCount() / comm.size(), comm::reduceScatter);
  }

  /**
   * Returns a copy of the root's table on every rank.
   *
   * @param table ignored on other ranks
   */
  public static Table broadcast(Communicator comm, @Nullable Table table, int root) {
    try (TableExchange exchange = new TableExchange(onGpu(comm))) {
      return exchange.broadcast(table, root);
    }
  }

  /**
   * Returns all ranks' rows, in rank order.
   *
   * @throws IllegalArgumentException on all ranks, before any rows move, if the types differ or the
   *     result would be past cuDF's limits
   */
  public static Table allGather(Communicator comm, Table table) {
    try (TableExchange exchange = new TableExchange(onGpu(comm))) {
      return exchange.allGather(table);
    }
  }

  /**
   * Sends consecutive rows to each rank, and returns the rows received, in rank order.
   *
   * @param starts the first row for each rank, from 0, as {@code PartitionedTable.getPartitions}
   *     gives them; the row count may follow
   * @throws IllegalArgumentException as {@link #allGather} does
   */
  public static Table allToAll(Communicator comm, Table table, int[] starts) {
    try (TableExchange exchange = new TableExchange(onGpu(comm))) {
      return exchange.allToAll(table, starts);
    }
  }

  private static Communicator onGpu(Communicator comm) {
    CheckedCommunicator checked = NcclBackend.communicator(comm);
    checked.checkNoGroup("a cuDF collective");
    return checked;
  }
}
