package io.sparknccl.internal.aggregate.gpu;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.PartitionedTable;
import ai.rapids.cudf.Table;
import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.cuda.DevicePool;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.table.Chunks;
import io.sparknccl.internal.table.Closer;
import io.sparknccl.internal.table.TableExchange;
import io.sparknccl.internal.table.TableUpload;
import io.sparknccl.internal.table.Tables;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Groups the rows of all ranks, so that each key ends on one rank, with its states merged. The
 * first columns of the input are the keys. Partial results may have more keys, after those.
 */
final class Grouping {
  /** Up to this many rows of all ranks' states, one rank merges them as fast as several. */
  private static final long FEW_ROWS = 100_000;

  /** A merge takes a few times the memory of its tables, and several threads may merge at once. */
  private static final int SHARE_OF_MEMORY = 16;

  private final Communicator comm;
  private final Chunks chunks;
  private final int keys;
  private final Closer closer;
  private final List<Partials> all = new ArrayList<>();

  /** Everything that it makes lasts as long as the closer. */
  Grouping(Communicator comm, Chunks chunks, int keys, Closer closer) {
    this.comm = comm;
    this.chunks = chunks;
    this.keys = keys;
    this.closer = closer;
  }

  /**
   * Asks for states of the groups of the keys and of some more columns. The first that is asked for
   * has the keys of the result.
   */
  Partials by(List<Integer> more, Folding folding) {
    List<Integer> columns = Stream.concat(IntStream.range(0, keys).boxed(), more.stream()).toList();
    Partials partials =
        closer.add(new Partials(columns, folding, DevicePool.capacity() / SHARE_OF_MEMORY));
    all.add(partials);
    return partials;
  }

  /**
   * Reads the input, and merges across the ranks. Every rank calls it.
   *
   * @param log hears on rank 0 how the ranks merge
   * @return whether this rank has a part of the result
   */
  boolean run(Layout input, Consumer<String> log) {
    chunks.forEachWithRoom(table -> all.forEach(partials -> partials.add(table)));
    long own = chunks.obtain(() -> mergeOwn(input));
    if (comm.size() == 1) {
      return true;
    }
    long rows = comm.allReduce(new long[] {own}, ReduceOp.SUM)[0];
    boolean additive = all.stream().allMatch(Partials::isAdditive);
    boolean few = rows <= FEW_ROWS;
    if (comm.rank() == 0) {
      log.accept(
          "Merging %s by %s"
              .formatted(
                  Messages.count(rows, "partial result"),
                  additive ? "all-reduce" : few ? "all-gather" : "hash exchange"));
    }
    for (Partials partials : all) {
      if (additive) {
        partials.set(exchange(exchange -> exchange.allSum(partials.merged())));
      } else {
        Table received =
            few ? exchange(exchange -> exchange.allGather(partials.merged())) : scatter(partials);
        chunks.attempt(() -> partials.replace(received));
      }
    }
    return comm.rank() == 0 || (keys > 0 && !few);
  }

  private long mergeOwn(Layout input) {
    if (all.get(0).isEmpty()) {
      try (Table none = TableUpload.upload(input, List.of())) {
        all.forEach(partials -> partials.add(none));
      }
    }
    // Further keys keep their signs, which a percentile shows.
    Tables.columns(all.get(0).merged()).subList(0, keys).forEach(Groups::unsignZeros);
    return all.stream().mapToLong(partials -> partials.merged().getRowCount()).sum();
  }

  /** Sends each row to the rank that owns its key. */
  private Table scatter(Partials partials) {
    int[] starts = chunks.obtain(() -> sortByOwner(partials));
    return exchange(exchange -> exchange.allToAll(partials.merged(), starts));
  }

  private int[] sortByOwner(Partials partials) {
    Table table = partials.merged();
    int rows = (int) table.getRowCount();
    if (rows == 0) {
      return new int[comm.size()];
    }
    try (Closer scratch = new Closer()) {
      ColumnVector owners =
          Groups.owners(Tables.columns(table).subList(0, keys), rows, comm.size(), scratch);
      PartitionedTable sorted = scratch.add(table.partition(owners, comm.size()));
      partials.set(Tables.share(sorted.getTable()));
      return sorted.getPartitions();
    }
  }

  private Table exchange(Function<TableExchange, Table> collective) {
    try (TableExchange exchange = new TableExchange(comm)) {
      return collective.apply(exchange);
    } catch (IllegalArgumentException tooLarge) {
      // All ranks have seen the same sizes.
      throw new SourceDeclined(
          SourceDeclined.Obstacle.MEMORY, "a rank would have too much. " + tooLarge.getMessage());
    }
  }
}
