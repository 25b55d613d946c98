package io.sparknccl.internal.ml.gpu;

import io.sparknccl.internal.ml.data.RowNumbers;
import io.sparknccl.internal.ml.data.Share;
import io.sparknccl.internal.table.ListColumn;

/**
 * Checked rows of one kind, whose features are in a cuDF column.
 *
 * @param features in which all values lie one after another. Of dense rows, only its sizes still
 *     hold
 * @param values their address
 * @param valueBytes of each, for dense rows, and 0 for sparse ones
 */
record DeviceBlock(
    ListColumn features, long values, int valueBytes, int length, RowNumbers numbers) {
  boolean dense() {
    return valueBytes > 0;
  }

  Share share() {
    return dense()
        ? new Share(length, features.rows(), 0, 0, valueBytes)
        : new Share(length, 0, features.rows(), features.count(), 0);
  }
}
