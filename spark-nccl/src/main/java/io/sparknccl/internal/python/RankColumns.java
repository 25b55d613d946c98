package io.sparknccl.internal.python;

import com.fasterxml.jackson.databind.JsonNode;
import io.sparknccl.internal.comm.Memory;
import io.sparknccl.internal.comm.RangeSplitter;
import io.sparknccl.internal.rows.BlockBatch;
import io.sparknccl.internal.rows.BlockColumn;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.rows.StoredBatch;
import io.sparknccl.internal.stage.executor.RankInput;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.spark.ml.attribute.AttributeGroup;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.StructField;

/** A rank's rows, for Python to take as blocks or as arrays. */
final class RankColumns implements AutoCloseable {
  private final StoredBatch rows;
  private final Layout layout;
  private final boolean onGpu;
  private final RangeSplitter threads;

  /** For each column, the length of the first row that any rank has, or -1. */
  private final int[] widths;

  /** Every rank calls it, since a rank with no rows learns their width from the others. */
  RankColumns(RankInput rank, StoredBatch rows) {
    this.rows = rows;
    this.layout = Layout.of(rows.schema());
    this.onGpu = rank.backend().needsGpu();
    this.widths = new int[layout.children().size()];
    Arrays.fill(widths, -1);
    int[] wide =
        IntStream.range(0, widths.length)
            .filter(i -> NumberRows.of(field(i)).filter(NumberRows::isWide).isPresent())
            .toArray();
    if (wide.length > 0) {
      Optional<BlockColumn> head = rows.head().map(block -> BlockColumn.parse(layout, block));
      ByteBuffer own = ByteBuffer.allocate(Integer.BYTES * wide.length);
      for (int i : wide) {
        own.putInt(head.map(block -> numbers(i).length(block.child(i), 0)).orElse(-1));
      }
      for (ByteBuffer offer : rank.exchange().exchange(own.array())) {
        for (int i : wide) {
          int offered = offer.getInt();
          widths[i] = widths[i] < 0 ? offered : widths[i];
        }
      }
    }
    this.threads = new RangeSplitter(rank.threads());
  }

  StoredBatch rows() {
    return rows;
  }

  /** Returns no bytes past the last block. There is always a first, if only for the types. */
  byte[] block(int index) {
    List<byte[]> blocks = rows.blocks();
    if (index < blocks.size()) {
      return blocks.get(index);
    }
    return index == 0 ? BlockWriter.empty(layout) : Link.NO_BYTES;
  }

  /** Returns a named column's number, and the NumPy type and the shape of its array. */
  Map<String, ?> describe(JsonNode request) {
    int column = find(request.get("name").asText());
    NumberRows numbers = numbers(column);
    return Map.of(
        "column",
        column,
        "type",
        numbers.numpyType(),
        "shape",
        numbers.isWide() ? List.of(rows.rowCount(), width(column)) : List.of(rows.rowCount()));
  }

  /** Writes a column's array. */
  void copy(JsonNode request, Memory target) {
    int column = request.get("column").asInt();
    int width = width(column);
    if (onGpu && RankGpu.copy(rows, column, width, target, threads)) {
      return;
    }
    Optional<BlockBatch> alone = onGpu ? RankGpu.download(rows, column) : Optional.empty();
    copy(alone.isPresent() ? alone.get() : rows, alone.isPresent() ? 0 : column, width, target);
  }

  private void copy(StoredBatch batch, int column, int width, Memory target) {
    NumberRows numbers = NumberRows.of(batch.schema().fields()[column]).orElseThrow();
    Layout own = Layout.of(batch.schema());
    List<byte[]> blocks = batch.blocks();
    long[] firstRows = new long[blocks.size() + 1];
    for (int i = 0; i < blocks.size(); i++) {
      firstRows[i + 1] = firstRows[i] + BlockColumn.rowCount(blocks.get(i));
    }
    threads.runHeavy(
        blocks.size(),
        1 << 16,
        (from, to) -> {
          for (int i = from; i < to; i++) {
            BlockColumn values = BlockColumn.parse(own, blocks.get(i)).child(column);
            numbers.copy(values, width, firstRows[i], target);
          }
        });
  }

  @Override
  public void close() {
    threads.close();
  }

  private int find(String name) {
    String[] names = rows.schema().fieldNames();
    boolean exact = SQLConf.get().caseSensitiveAnalysis() || List.of(names).contains(name);
    int[] found =
        IntStream.range(0, names.length)
            .filter(i -> exact ? names[i].equals(name) : names[i].equalsIgnoreCase(name))
            .toArray();
    if (found.length != 1) {
      throw new IllegalArgumentException(
          "Invalid column `%s`: it names %s of the columns %s."
              .formatted(name, found.length == 0 ? "none" : "several", List.of(names)));
    }
    return found[0];
  }

  private int width(int column) {
    NumberRows numbers = numbers(column);
    if (!numbers.isWide()) {
      return 1;
    } else if (widths[column] >= 0) {
      return widths[column];
    }
    return numbers.isVectors()
        ? Math.max(0, AttributeGroup.fromStructField(field(column)).size())
        : 0;
  }

  private NumberRows numbers(int column) {
    StructField field = field(column);
    return NumberRows.of(field)
        .orElseThrow(
            () ->
                new IllegalArgumentException(
                    "Cannot make an array of column `%s` of type %s: it takes numbers, booleans, arrays of them and vectors. Use rank.arrow()."
                        .formatted(field.name(), field.dataType().simpleString())));
  }

  private StructField field(int column) {
    return rows.schema().fields()[column];
  }
}
