package io.sparknccl.internal.rows;

import io.sparknccl.Batch;
import java.util.List;
import java.util.Optional;

/** A batch that the library made, whose rows can be had as blocks. */
public interface StoredBatch extends Batch {
  List<byte[]> blocks();

  /** Returns a block that starts with the first row, without making the others. */
  default Optional<byte[]> head() {
    return blocks().stream().filter(block -> BlockColumn.rowCount(block) > 0).findFirst();
  }
}
