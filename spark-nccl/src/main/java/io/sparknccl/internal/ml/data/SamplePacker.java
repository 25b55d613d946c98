package io.sparknccl.internal.ml.data;

import io.sparknccl.internal.rows.InvalidRowException;
import java.util.ArrayDeque;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.Queue;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * Checks one partition's rows and cuts them into blocks. It leaves out rows of weight 0 where they
 * count for nothing.
 */
public final class SamplePacker implements Iterator<SampleBlock> {
  private final Iterator<InternalRow> rows;

  private final TrainingColumns columns;
  private final FeatureReader features;
  private final LabelReader labels;
  private final Queue<SampleBlock> ready = new ArrayDeque<>();
  private final DenseBuilder dense;
  private final SparseBuilder sparse;
  private final int partition = TaskContext.getPartitionId();
  private final @Nullable Folds drawn;
  private long nextId = Samples.firstId(partition);
  private long position;

  /**
   * @param schema of {@link TrainingColumns#select}
   * @param lasting as in {@link InputRows}
   */
  public SamplePacker(
      Iterator<InternalRow> rows, TrainingColumns columns, StructType schema, boolean lasting) {

    this.rows = rows;

    this.features = new FeatureReader(columns, schema.fields()[0].dataType());
    this.labels = new LabelReader(columns, schema);
    this.columns = columns;
    this.drawn = columns.drawnFolds().orElse(null);
    this.dense = new DenseBuilder(columns, lasting);
    this.sparse = new SparseBuilder(columns);
  }

  @Override
  public boolean hasNext() {
    while (ready.isEmpty() && rows.hasNext()) {
      add(rows.next());
    }
    if (ready.isEmpty()) {
      drain(dense);
      drain(sparse);
    }
    return !ready.isEmpty();
  }

  @Override
  public SampleBlock next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    return ready.remove();
  }

  private void add(InternalRow row) {
    double weight = labels.read(row);
    features.read(row);
    if (drawn != null) {
      labels.setFold(drawn.draw(partition, position++));
    }
    if (columns.keeps(weight)) {
      BlockBuilder builder = features.indices() == null ? dense : sparse;
      if (!builder.takes(features)) {
        drain(builder);
      }
      builder.add(features, labels);
    }
  }

  private void drain(BlockBuilder builder) {
    if (builder.rows() > 0) {
      long firstId = nextId;
      nextId += builder.rows();
      ready.add(builder.drain(features.size(), firstId));
    }
  }

  static InvalidRowException invalid(String what, String column, String rule) {
    return new InvalidRowException(
        "Invalid " + what + " in column `" + column + "`: " + rule + ".");
  }
}
