package io.sparknccl.internal.stage.sink;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.rows.BlockReader;
import io.sparknccl.internal.rows.BlockVector;
import io.sparknccl.internal.rows.Iterators;
import io.sparknccl.internal.rows.Layout;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.catalog.SupportsRead;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.read.Batch;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.types.Metadata;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.jspecify.annotations.Nullable;

/** A result that Spark scans as columns, in place in its blocks. */
final class ResultTable implements SupportsRead, Scan, Batch {
  private final StructType schema;
  private final List<Slices.Slice> slices;
  private final Readers readers;

  /** Takes the result's partitions, and the RDD that holds their blocks. */
  ResultTable(StructType schema, List<Slices.Slice> slices, ResultBlocks blocks, RDD<?> ranks) {
    this.schema = schema;
    this.slices = slices;
    this.readers = new Readers(Layout.of(schema), blocks, ranks);
  }

  @Override
  public String name() {
    return "spark-nccl result";
  }

  /** Spark would interpret the columns' metadata, such as their defaults. */
  @Override
  @SuppressWarnings("deprecation") // Spark 3.5 has no default for it.
  public StructType schema() {
    return new StructType(
        Arrays.stream(schema.fields())
            .map(f -> new StructField(f.name(), f.dataType(), f.nullable(), Metadata.empty()))
            .toArray(StructField[]::new));
  }

  @Override
  public Set<TableCapability> capabilities() {
    return Set.of(TableCapability.BATCH_READ);
  }

  @Override
  public ScanBuilder newScanBuilder(CaseInsensitiveStringMap options) {
    return () -> this;
  }

  @Override
  public StructType readSchema() {
    return schema;
  }

  @Override
  public String description() {
    return name();
  }

  @Override
  public Batch toBatch() {
    return this;
  }

  @Override
  public InputPartition[] planInputPartitions() {
    return slices.stream().map(SlicePartition::new).toArray(InputPartition[]::new);
  }

  @Override
  public PartitionReaderFactory createReaderFactory() {
    return readers;
  }

  private record SlicePartition(Slices.Slice slice) implements InputPartition {
    @Override
    public String[] preferredLocations() {
      return new String[] {slice.place().taskLocation()};
    }
  }

  private static final class Readers implements PartitionReaderFactory {
    private static final long serialVersionUID = 1;

    private final Layout layout;
    private final ResultBlocks blocks;

    /** Spark frees an RDD's blocks once the driver cannot reach the RDD. */
    @SuppressWarnings("UnusedVariable")
    private final transient RDD<?> keptAlive;

    Readers(Layout layout, ResultBlocks blocks, RDD<?> keptAlive) {
      this.layout = layout;
      this.blocks = blocks;
      this.keptAlive = keptAlive;
    }

    @Override
    public boolean supportColumnarReads(InputPartition partition) {
      return true;
    }

    @Override
    public PartitionReader<InternalRow> createReader(InputPartition partition) {
      return new Reader<>(BlockReader.rows(layout, read(partition)));
    }

    @Override
    public PartitionReader<ColumnarBatch> createColumnarReader(InputPartition partition) {
      return new Reader<>(
          Iterators.map(read(partition), block -> BlockVector.batch(layout, block)));
    }

    private Iterator<byte[]> read(InputPartition partition) {
      return blocks.read(((SlicePartition) partition).slice().partition());
    }
  }

  private static final class Reader<T> implements PartitionReader<T> {
    private final Iterator<T> all;
    private @Nullable T current;

    Reader(Iterator<T> all) {
      this.all = all;
    }

    @Override
    public boolean next() {
      current = all.hasNext() ? all.next() : null;
      return current != null;
    }

    @Override
    public T get() {
      return requireNonNull(current);
    }

    @Override
    public void close() {}
  }
}
