package io.sparknccl.internal.ml.gpu;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.Table;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.ml.data.Folds;
import io.sparknccl.internal.ml.data.LabelReader;
import io.sparknccl.internal.ml.data.RowNumbers;
import io.sparknccl.internal.ml.data.SampleSummary;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.rows.BlockReader;
import io.sparknccl.internal.rows.InvalidRowException;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.rows.VectorFields;
import io.sparknccl.internal.table.Chunks;
import io.sparknccl.internal.table.Closer;
import io.sparknccl.internal.table.ListColumn;
import io.sparknccl.internal.table.TableDownload;
import io.sparknccl.internal.table.Tables;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** A rank's training rows as cuDF columns, checked as the pack job would check them. */
public final class TableSamples implements AutoCloseable {
  private final TrainingColumns columns;

  /** The columns after the features. */
  private final StructType numbers;

  private final Closer held = new Closer();
  private final Map<Integer, List<DeviceBlock>> blocks = new TreeMap<>();
  private int length = ListColumn.NO_LENGTH;

  /**
   * @param schema of {@link TrainingColumns#select}
   */
  public TableSamples(TrainingColumns columns, StructType schema) {
    this.columns = columns;
    this.numbers = new StructType(Arrays.copyOfRange(schema.fields(), 1, schema.size()));
  }

  /** Every rank calls it. Returns a summary of each partition that has rows of some weight. */
  public Map<Integer, SampleSummary> read(Chunks chunks) {
    Map<Integer, SampleSummary> summaries = new HashMap<>();
    chunks
        .map(this::cut)
        .forEach(
            (partition, tables) -> {
              columns.drawnFolds().ifPresent(folds -> draw(folds, partition, tables));
              // The order in which the pack job numbers the rows of a small partition.
              List<DeviceBlock> own =
                  tables.stream()
                      .flatMap(List::stream)
                      .sorted(Comparator.comparing(b -> !b.dense()))
                      .toList();
              blocks.put(partition, own);
              own.forEach(
                  b ->
                      summaries.merge(
                          partition,
                          SampleSummary.of(b.share(), b.numbers(), columns),
                          SampleSummary::plus));
            });
    return summaries;
  }

  /** Copies the rows within the GPU, and frees the columns. */
  public void moveTo(GpuSamples samples) {
    try {
      blocks.forEach(
          (partition, own) -> {
            long id = Samples.firstId(partition);
            for (DeviceBlock block : own) {
              samples.add(block, id);
              id += block.numbers().rows();
            }
          });
      samples.finishLoading();
    } finally {
      CudaDevices.synchronize();
    }
    close();
  }

  @Override
  public void close() {
    held.close();
    blocks.clear();
  }

  /** Returns a table's dense rows and its sparse ones, without those that count for nothing. */
  private List<DeviceBlock> cut(Table table) {
    int rows = (int) table.getRowCount();
    RowNumbers read = readNumbers(table);
    if (columns
        .drawnFolds()
        .isPresent()) { // Until all tables are read, a row has its place in its table for a fold.
      Arrays.setAll(read.folds(), row -> row);
    }
    try (Closer closer = new Closer()) {
      ColumnVector given = table.getColumn(0);
      // An array is dense, and the values of a narrow block are checked when it is made.
      boolean checkLater =
          columns.valueBytes() == Float.BYTES && !given.getType().equals(DType.STRUCT);
      ColumnVector features = checkLater ? given : asDoubles(given, closer);
      ListColumn all = ListColumn.of(features);
      int size =
          all.validity() != 0 || all.valueValidity() != 0
              ? 0
              : checkLater ? all.length() : all.lengthIfFinite();
      if (size <= 0) {
        throw new SourceDeclined("some features are null or empty");
      }
      synchronized (this) {
        length = ListColumn.commonLength(length, size);
      }
      byte[] kinds = all.kinds() == 0 ? null : Tables.download(all.kinds(), new byte[rows]);
      List<DeviceBlock> made = new ArrayList<>();
      for (boolean dense : new boolean[] {true, false}) {
        int[] chosen =
            IntStream.range(0, rows)
                .filter(
                    r ->
                        columns.keeps(read.weights()[r])
                            && dense == (kinds == null || kinds[r] == VectorFields.DENSE))
                .toArray();
        if (chosen.length > 0) {
          made.add(block(closer.add(gather(features, chosen)), size, dense, read.pick(chosen)));
        }
      }
      return made;
    }
  }

  /** Holds on to a column's values, as the fit will keep them. */
  private DeviceBlock block(ColumnVector features, int size, boolean dense, RowNumbers own) {
    ListColumn column = ListColumn.of(features);
    if (!dense || columns.valueBytes() == Double.BYTES) {
      held.add(features.incRefCount());
      return new DeviceBlock(column, column.values(), dense ? Double.BYTES : 0, size, own);
    }
    try (Closer closer = new Closer()) {
      ColumnView lists =
          features.getType().equals(DType.STRUCT)
              ? closer.add(features.getChildColumnView(VectorFields.VALUES))
              : features;
      ColumnVector floats = held.add(closer.add(lists.getChildColumnView(0)).castTo(DType.FLOAT32));
      // No sum of finite floats overflows a double.
      if (!Double.isFinite(closer.add(floats.sum(DType.FLOAT64)).getDouble())) {
        throw new SourceDeclined("a value is not a finite float");
      }
      return new DeviceBlock(column, Tables.data(floats), Float.BYTES, size, own);
    }
  }

  /** Takes the blocks of each of a partition's tables, in order. They have all of its rows. */
  private static void draw(Folds folds, int partition, List<List<DeviceBlock>> tables) {
    long before = 0;
    for (List<DeviceBlock> table : tables) {
      long first = before;
      for (DeviceBlock block : table) {
        double[] places = block.numbers().folds();
        Arrays.setAll(places, row -> folds.draw(partition, first + (long) places[row]));
        before += places.length;
      }
    }
  }

  /**
   * The host keeps labels and weights anyway, so it converts and checks them as it does for rows.
   */
  private RowNumbers readNumbers(Table table) {
    RowNumbers read = RowNumbers.allocate((int) table.getRowCount(), columns);
    if (numbers.isEmpty()) {
      Arrays.fill(read.weights(), 1);
      return read;
    }

    LabelReader reader = new LabelReader(columns, numbers);
    try (Table some = Tables.of(Tables.columns(table).subList(1, table.getNumberOfColumns()));
        TableDownload download = new TableDownload(Layout.of(numbers), 1)) {
      Iterator<InternalRow> rows = BlockReader.views(numbers, download.blocks(some));
      for (int i = 0; rows.hasNext(); i++) {
        reader.read(rows.next());
        reader.write(read, i);
      }
      return read;
    } catch (InvalidRowException e) {
      throw new SourceDeclined("a row is invalid. " + e.getMessage());
    }
  }

  private static ColumnVector asDoubles(ColumnVector features, Closer closer) {
    if (features.getType().equals(DType.STRUCT)) {
      return features;
    }
    ColumnView values = closer.add(features.getChildColumnView(0));
    if (values.getType().equals(DType.FLOAT64)) {
      return features;
    }
    ColumnView widened =
        closer.add(features.replaceListChild(closer.add(values.castTo(DType.FLOAT64))));
    return closer.add(widened.copyToColumnVector());
  }

  private static ColumnVector gather(ColumnVector features, int[] rows) {
    if (rows.length == features.getRowCount()) {
      return features.incRefCount();
    }
    try (ColumnVector map = ColumnVector.fromInts(rows);
        Table all = new Table(features);
        Table some = all.gather(map)) {
      return some.getColumn(0).incRefCount();
    }
  }
}
