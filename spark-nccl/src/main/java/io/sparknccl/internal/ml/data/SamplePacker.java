package io.sparknccl.internal.ml.data;

import io.sparknccl.internal.aggregate.ValueReaders;
import io.sparknccl.internal.rows.InvalidRowException;
import java.util.ArrayDeque;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.Queue;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * Checks one partition's rows and cuts them into blocks. Rows of weight 0 count for nothing, and
 * are left out.
 */
public final class SamplePacker implements Iterator<SampleBlock> {
  private final Iterator<InternalRow> rows;
  private final TrainingColumns columns;
  private final FeatureReader features;
  private final ValueReaders.@Nullable AsDouble label;
  private final ValueReaders.@Nullable AsDouble weight;
  private final int weightAt;
  private final Queue<SampleBlock> ready = new ArrayDeque<>();
  private final DenseBuilder dense;
  private final SparseBuilder sparse = new SparseBuilder();
  private long nextId = (long) TaskContext.getPartitionId() << 36;

  /**
   * @param schema of {@link TrainingColumns#select}
   * @param lasting as in {@link InputRows}
   */
  public SamplePacker(
      Iterator<InternalRow> rows, TrainingColumns columns, StructType schema, boolean lasting) {
    StructField[] fields = schema.fields();
    this.rows = rows;
    this.columns = columns;
    this.features = new FeatureReader(columns, fields[0].dataType());
    this.weightAt = fields.length - 1;
    this.label = columns.label() == null ? null : ValueReaders.asDouble(fields[1].dataType());
    this.weight =
        columns.weight() == null ? null : ValueReaders.asDouble(fields[weightAt].dataType());
    this.dense = new DenseBuilder(lasting);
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
    double y = label == null ? 0 : number(row, 1, label, columns.label());
    double w = weight == null ? 1 : number(row, weightAt, weight, columns.weight());
    if (columns.classLabels() && (y < 0 || y >= Integer.MAX_VALUE || y != Math.rint(y))) {
      throw invalid("label " + y, columns.label(), "classes are numbered 0, 1, 2 and so on");
    }
    if (w < 0) {
      throw invalid("weight " + w, columns.weight(), "it must not be negative");
    }
    features.read(row);
    if (w > 0) {
      BlockBuilder builder = features.indices() == null ? dense : sparse;
      if (!builder.takes(features)) {
        drain(builder);
      }
      builder.add(features, y, w);
    }
  }

  private void drain(BlockBuilder builder) {
    if (builder.rows() > 0) {
      long firstId = nextId;
      nextId += builder.rows();
      ready.add(builder.drain(features.size(), firstId));
    }
  }

  private static double number(
      InternalRow row, int at, ValueReaders.AsDouble reader, @Nullable String column) {
    double value = row.isNullAt(at) ? Double.NaN : reader.read(row, at);
    if (!Double.isFinite(value)) {
      throw invalid(
          "value " + (row.isNullAt(at) ? "null" : value), column, "it must be a finite number");
    }
    return value;
  }

  static InvalidRowException invalid(String what, @Nullable String column, String rule) {
    return new InvalidRowException(
        "Invalid " + what + " in column `" + column + "`: " + rule + ".");
  }
}
