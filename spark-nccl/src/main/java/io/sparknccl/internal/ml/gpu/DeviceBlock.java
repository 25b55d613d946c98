package io.sparknccl.internal.ml.gpu;

import io.sparknccl.internal.ml.data.RowNumbers;
import io.sparknccl.internal.ml.data.Share;
import io.sparknccl.internal.table.ListColumn;

/**
 * Checked rows of one kind, whose features are in a cuDF column.
 *
 * @param features in which all values lie one after another, as doubles
 */
record DeviceBlock(ListColumn features, int length, boolean dense, RowNumbers numbers) {
  Share share() {
    return dense
        ? new Share(length, features.rows(), 0, 0)
        : new Share(length, 0, features.rows(), features.count());
  }
}
