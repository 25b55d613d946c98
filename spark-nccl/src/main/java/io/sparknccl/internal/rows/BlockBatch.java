package io.sparknccl.internal.rows;

import io.sparknccl.Batch;
import io.sparknccl.internal.rendezvous.Messages;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.CatalystTypeConverters;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

/** A batch that holds its rows in blocks. */
public record BlockBatch(StructType schema, List<byte[]> blocks) implements StoredBatch {
  /**
   * Returns the blocks of any batch, checked against a schema. That may name the columns otherwise,
   * but not reorder them.
   */
  public static List<byte[]> blocksOf(Batch batch, StructType schema) {
    checkSchema(batch.schema(), schema);
    Layout layout = Layout.of(schema);
    List<byte[]> blocks = new ArrayList<>();
    if (batch instanceof StoredBatch stored) {
      blocks.addAll(stored.blocks());
    } else {
      Iterator<InternalRow> rows =
          Iterators.map(batch.rows().iterator(), ExternalRows.converter(schema));
      BlockWriter.blocks(layout, rows).forEachRemaining(blocks::add);
    }
    blocks.forEach(block -> BlockChecks.check(layout, block));
    return blocks;
  }

  @Override
  public long rowCount() {
    return blocks.stream().mapToLong(BlockColumn::rowCount).sum();
  }

  @Override
  public Iterable<Row> rows() {
    Layout layout = Layout.of(schema);
    scala.Function1<Object, Object> toRow = CatalystTypeConverters.createToScalaConverter(schema);
    return () ->
        Iterators.map(BlockReader.rows(layout, blocks.iterator()), row -> (Row) toRow.apply(row));
  }

  @Override
  public String toString() {
    return "Batch of " + Messages.count(rowCount(), "row") + " of " + schema.simpleString();
  }

  private static void checkSchema(StructType actual, StructType wanted) {
    List<String> names = List.of(wanted.fieldNames());
    String[] given = actual.fieldNames();
    boolean matches =
        DataType.equalsStructurally(actual, wanted, true)
            && IntStream.range(0, given.length)
                .allMatch(i -> given[i].equals(names.get(i)) || !names.contains(given[i]));
    if (!matches) {
      throw new IllegalArgumentException(
          "Invalid batch of %s where the schema is %s."
              .formatted(actual.catalogString(), wanted.catalogString()));
    }
  }
}
