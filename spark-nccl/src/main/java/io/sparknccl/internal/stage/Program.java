package io.sparknccl.internal.stage;

import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * One kind of call: how partitions are packed, and what the ranks do with them.
 *
 * @param <T> the pieces that a packed partition consists of
 */
public interface Program<T> extends Serializable {
  /** What each rank runs. It may make its result's blocks as they are asked for. */
  interface RankBody<T> extends Serializable {
    Iterator<byte[]> run(RankInput<T> input) throws Exception;
  }

  /** How the Spark UI names the call. */
  String name();

  /**
   * Whether ranks should get equal shares of the input. Otherwise input stays on its executor
   * wherever a rank runs there.
   */
  boolean needsBalance();

  Class<T> pieceType();

  /** Packs one partition, on an executor. */
  Iterator<T> pack(Iterator<InternalRow> rows);

  /** Returns what the driver must know of a piece. The first number is its size in bytes. */
  long[] label(T piece, int index);

  /**
   * Decides, on the driver, what the ranks will run.
   *
   * @param labels of each partition's pieces
   * @param owners each partition's rank
   */
  RankBody<T> plan(List<List<long[]>> labels, int[] owners);
}
