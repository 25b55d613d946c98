package io.sparknccl.internal.stage.executor;

import io.sparknccl.internal.stage.source.Pieces;
import io.sparknccl.internal.stage.storage.PieceSummary;
import java.util.List;

/**
 * One kind of call: what the ranks do with the packed partitions.
 *
 * @param <T> the pieces that a packed partition consists of
 * @param <S> what the driver must know of a piece
 */
public interface Program<T, S extends PieceSummary> extends PieceSummary.Maker<T, S> {
  /** How the Spark UI names the call. */
  String name();

  /**
   * Whether ranks should get equal shares of the input. Otherwise input stays on its executor
   * wherever a rank runs there.
   */
  boolean needsBalance();

  /** Whether ranks work long enough on the CPU to be worth all of their executor's cores. */
  default boolean wantsCores() {
    return false;
  }

  Class<T> pieceType();

  /**
   * Decides, on the driver, what the ranks will run.
   *
   * @param summaries of each partition's pieces
   * @param owners each partition's rank
   */
  RankBody<Pieces<T>> plan(List<List<S>> summaries, int[] owners, int ranks);
}
