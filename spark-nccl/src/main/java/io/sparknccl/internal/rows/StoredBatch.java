package io.sparknccl.internal.rows;

import io.sparknccl.Batch;
import java.util.List;

/** A batch that the library made, whose rows can be had as blocks. */
public interface StoredBatch extends Batch {
  List<byte[]> blocks();
}
