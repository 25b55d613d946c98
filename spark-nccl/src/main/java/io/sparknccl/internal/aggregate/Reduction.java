package io.sparknccl.internal.aggregate;

import io.sparknccl.Communicator;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.comm.RangeSplitter;
import io.sparknccl.internal.rows.BlockColumn;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.StructType;

/**
 * The reduction of some columns to one row, in three steps: {@link #partial} on each partition,
 * {@link #agree} on the driver, and {@link Agreed#total} on each rank.
 */
public final class Reduction implements Serializable {
  private static final long serialVersionUID = 1;

  /** What helps where the heap is too small, beside a larger one. */
  public static final String ALTERNATIVE = "reduce fewer or shorter columns in one call";

  private final ColumnRule[] rules;

  /**
   * @throws IllegalArgumentException naming the first column that cannot be reduced that way
   */
  public Reduction(StructType input, ReduceOp op) {
    this.rules =
        Arrays.stream(input.fields()).map(f -> ColumnRule.of(f, op)).toArray(ColumnRule[]::new);
  }

  public List<ColumnRule> rules() {
    return List.of(rules);
  }

  /** The heap that a rank needs for one row, given the length of each column's values. */
  public long heapBytes(int[] lengths, boolean makesResult) {
    // Any rank holds its totals and a partition's.
    return IntStream.range(0, rules.length)
        .mapToLong(
            i ->
                makesResult
                    ? rules[i].resultBytes(lengths[i])
                    : 2 * rules[i].totalBytes(lengths[i]))
        .sum();
  }

  /** Returns the shape of each of a block's columns. */
  public List<Shape> shapes(BlockColumn block) {
    List<Shape> shapes = new ArrayList<>();
    for (int i = 0; i < rules.length; i++) {
      shapes.add(Shape.of(rules[i], block.child(i)));
      rules[i].checkLength(shapes.get(i).length());
    }
    return shapes;
  }

  public StructType resultSchema() {
    StructType schema = new StructType();
    for (ColumnRule rule : rules) {
      schema = schema.add(rule.name(), rule.resultType());
    }
    return schema;
  }

  /** Reduces a partition to primitive arrays. The first is its <i>header</i>, a small long[]. */
  public List<Object> partial(Iterator<InternalRow> rows) {
    ColumnPartial[] columns =
        Arrays.stream(rules).map(ColumnPartial::new).toArray(ColumnPartial[]::new);
    while (rows.hasNext()) {
      InternalRow row = rows.next();
      for (int i = 0; i < columns.length; i++) {
        columns[i].add(row, i);
      }
    }
    long[] header = new long[Shape.LONGS * columns.length];
    List<Object> pieces = new ArrayList<>();
    pieces.add(header);
    for (int i = 0; i < columns.length; i++) {
      columns[i].shape().write(header, Shape.LONGS * i);
      columns[i].addPiecesTo(pieces);
    }
    return pieces;
  }

  /**
   * Settles the size of every buffer from the shapes of each partition's columns.
   *
   * @throws IllegalArgumentException if a column's arrays or vectors differ in length
   */
  public Agreed agree(List<List<Shape>> partitions) {
    List<Shape> shapes = new ArrayList<>();
    for (int i = 0; i < rules.length; i++) {
      int column = i;
      Shape shape = partitions.stream().map(p -> p.get(column)).reduce(Shape.NO_ROWS, Shape::plus);
      if (shape.otherLength() != shape.length()) {
        throw new IllegalArgumentException(
            "Cannot reduce column `%s` position by position: it has values of length %d and of length %d."
                .formatted(rules[i].name(), shape.length(), shape.otherLength()));
      }
      shapes.add(shape);
    }
    return new Agreed(rules, shapes.toArray(Shape[]::new));
  }

  /** A reduction whose buffers all ranks size alike. */
  public static final class Agreed implements Serializable {
    private static final long serialVersionUID = 1;

    private final ColumnRule[] rules;
    private final Shape[] shapes;

    private Agreed(ColumnRule[] rules, Shape[] shapes) {
      this.rules = rules;
      this.shapes = shapes;
    }

    /** Of each column's values: 1 for a scalar. */
    public int[] lengths() {
      return Arrays.stream(shapes).mapToInt(Shape::length).toArray();
    }

    /**
     * Merges this rank's partials in their order, on that many threads, then all ranks' in one
     * launch. Returns the result on rank 0.
     */
    public Optional<InternalRow> total(Iterator<Object> pieces, int threads, Communicator comm) {
      List<ColumnTotal> columns =
          IntStream.range(0, rules.length)
              .mapToObj(i -> new ColumnTotal(rules[i], shapes[i]))
              .toList();
      try (RangeSplitter splitter = new RangeSplitter(threads)) {
        while (pieces.hasNext()) {
          comm.checkHealth();
          long[] header = (long[]) pieces.next();
          for (int i = 0; i < rules.length; i++) {
            columns.get(i).merge(Shape.read(header, Shape.LONGS * i), pieces, splitter);
          }
        }
      }
      List<Runnable> afterwards = new ArrayList<>();
      comm.group(() -> columns.forEach(column -> afterwards.add(column.share(comm))));
      if (comm.rank() != 0) {
        return Optional.empty();
      }
      afterwards.forEach(Runnable::run);
      return Optional.of(
          new GenericInternalRow(columns.stream().map(ColumnTotal::result).toArray()));
    }
  }
}
