package io.sparknccl.internal.shims;

import static java.util.Objects.requireNonNull;

import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.FileSourceScanExec;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.datasources.FilePartition;
import org.apache.spark.sql.execution.datasources.HadoopFsRelation;
import org.apache.spark.sql.execution.datasources.PartitionedFile;
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat;
import org.apache.spark.sql.sources.Filter;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import scala.Function1;

/**
 * How Spark would split the files of a Parquet scan.
 *
 * @param hadoop the settings with which it would read them
 */
public record FileSplits(List<FilePartition> partitions, Configuration hadoop) {
  /** Spark's own reader broadcasts the settings, which takes longer than all other planning. */
  public static FileSplits of(FileSourceScanExec scan) {
    HadoopFsRelation files = scan.relation();
    NoReader format = new NoReader();
    HadoopFsRelation unread =
        new HadoopFsRelation(
            files.location(),
            files.partitionSchema(),
            files.dataSchema(),
            files.bucketSpec(),
            format,
            files.options(),
            files.sparkSession());
    FileSourceScanExec listing =
        (FileSourceScanExec) ScalaBridge.<SparkPlan>withArgument(scan, 0, unread);
    List<FilePartition> partitions =
        Arrays.stream(listing.inputRDD().partitions()).map(FilePartition.class::cast).toList();
    return new FileSplits(partitions, requireNonNull(format.hadoop));
  }

  /** Has the method in the signatures of both Scala versions. */
  @SuppressWarnings({"serial", "UnusedVariable", "UnusedMethod", "EffectivelyPrivate"})
  private static final class NoReader extends ParquetFileFormat {
    private @Nullable Configuration hadoop;

    @Override
    public Function1<PartitionedFile, scala.collection.Iterator<InternalRow>>
        buildReaderWithPartitionValues(
            SparkSession spark,
            StructType data,
            StructType partitions,
            StructType required,
            scala.collection.Seq<Filter> filters,
            scala.collection.immutable.Map<String, String> options,
            Configuration settings) {
      return keep(settings);
    }

    public Function1<PartitionedFile, scala.collection.Iterator<InternalRow>>
        buildReaderWithPartitionValues(
            SparkSession spark,
            StructType data,
            StructType partitions,
            StructType required,
            scala.collection.immutable.Seq<Filter> filters,
            scala.collection.immutable.Map<String, String> options,
            Configuration settings) {
      return keep(settings);
    }

    private Function1<PartitionedFile, scala.collection.Iterator<InternalRow>> keep(
        Configuration settings) {
      hadoop = settings;
      return file -> {
        throw new IllegalStateException("This scan only lists its files");
      };
    }
  }
}
