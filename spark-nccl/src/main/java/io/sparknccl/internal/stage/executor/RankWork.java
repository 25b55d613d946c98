package io.sparknccl.internal.stage.executor;

import io.sparknccl.internal.stage.source.PackedInput;
import io.sparknccl.internal.stage.source.Pieces;
import io.sparknccl.internal.stage.source.TableSource;
import io.sparknccl.internal.table.Chunks;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;

/** A rank's body, with the way to its rows. */
public interface RankWork extends Serializable {
  Iterator<byte[]> run(RankInput rank) throws Exception;

  /**
   * Reads what a pack job stored.
   *
   * @param shares each rank's partitions
   */
  static <T> RankWork onPieces(
      PackedInput<T, ?> input, List<List<Integer>> shares, RankBody<Pieces<T>> body) {
    return rank -> body.run(rank, new Pieces<>(input, shares.get(rank.communicator().rank())));
  }

  /**
   * Reads cuDF tables, from a source that the ranks may decline.
   *
   * @param shares each rank's partitions
   */
  static RankWork onTables(TableSource source, List<List<Integer>> shares, RankBody<Chunks> body) {
    return rank ->
        body.run(rank, rank.chunks(source.parts(shares.get(rank.communicator().rank())), true));
  }
}
