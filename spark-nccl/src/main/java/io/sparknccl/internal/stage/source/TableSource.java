package io.sparknccl.internal.stage.source;

import io.sparknccl.internal.table.Part;
import java.io.Serializable;
import java.util.List;

/** A source from which ranks get cuDF tables. */
public interface TableSource extends Serializable {
  /** Returns the parts of some partitions, in order. Call it on a task's thread. */
  List<Part> parts(List<Integer> partitions);

  /** The same rows, for an operation that does not care which partition a row is in. */
  default TableSource mixed() {
    return this;
  }
}
