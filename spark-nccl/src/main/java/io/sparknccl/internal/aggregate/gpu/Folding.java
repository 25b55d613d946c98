package io.sparknccl.internal.aggregate.gpu;

import ai.rapids.cudf.ColumnVector;
import java.util.List;

/**
 * How grouped rows become <i>states</i>: columns with a row for each group, which can be merged
 * with those of other rows. Both methods borrow their columns, and may run on several threads at
 * once.
 */
interface Folding {
  /** Takes all of the input's columns. */
  List<ColumnVector> fold(List<ColumnVector> input, Totals totals);

  /** Takes states, of which a group may have several. */
  List<ColumnVector> merge(List<ColumnVector> states, Totals totals);

  /** Whether merging only adds up longs and doubles. */
  default boolean isAdditive() {
    return false;
  }
}
