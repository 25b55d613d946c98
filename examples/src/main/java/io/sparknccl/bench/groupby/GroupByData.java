package io.sparknccl.bench.groupby;

import static io.sparknccl.bench.ReduceData.whole;

import io.sparknccl.bench.ReduceData;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** The Parquet files of the tables. Those that the folder has already are used again. */
record GroupByData(SparkSession spark, Path folder, long rows, long vectors) {
  static final int KEYS = 10_000;
  static final int FEATURES = 256;

  Path files(Table table) {
    return switch (table) {
      case X -> ReduceData.table(spark, folder, rows);
      case LINEITEM -> written("lineitem-" + rows, this::lineitem);
      case VECTORS -> written("keyed-vectors-" + vectors, this::keyedVectors);
    };
  }

  /** Returns a folder with that many hard links to each of the table's files and checksums. */
  Path linked(Table table, int copies) throws IOException {
    Path source = files(table);
    Path target = folder.resolve(source.getFileName() + "-linked");
    FileUtils.deleteDirectory(target.toFile());
    Files.createDirectory(target);
    try (Stream<Path> files = Files.list(source)) {
      for (Path file : files.toList()) {
        String name = file.getFileName().toString();
        for (int copy = 0; name.contains("part-") && copy < copies; copy++) {
          Files.createLink(target.resolve(name.replace("part-", "part-" + copy + "-")), file);
        }
      }
    }
    return target;
  }

  /**
   * The columns that TPC-H's Q1 and Q6 read, distributed as clause 4.2.3 of its specification says.
   * Unlike dbgen's, each row has an order date of its own.
   */
  private Dataset<Row> lineitem() {
    // Spark adds the partition's number to a seed, so near seeds would repeat each other's values.
    return range(rows)
        .selectExpr(
            whole(100, 50) + " quantity",
            whole(200, Math.max(1, rows / 30)) + " part",
            whole(300, 11) + " - 1 discount",
            whole(400, 9) + " - 1 tax",
            "date '1991-12-31' + (" + whole(500, 2406) + " + " + whole(600, 121) + ") shipped",
            whole(700, 30) + " transit",
            whole(800, 2) + " coin")
        .selectExpr(
            hundredths("100 * quantity") + " l_quantity",
            hundredths("quantity * (90000 + part div 10 % 20001 + 100 * (part % 1000))")
                + " l_extendedprice",
            hundredths("discount") + " l_discount",
            hundredths("tax") + " l_tax",
            "if(shipped + transit > date '1995-06-17', 'N', if(coin = 1, 'R', 'A')) l_returnflag",
            "if(shipped > date '1995-06-17', 'O', 'F') l_linestatus",
            "shipped l_shipdate");
  }

  private Dataset<Row> keyedVectors() {
    return spark.createDataFrame(
        range(vectors).javaRDD().map(GroupByData::keyedVector),
        new StructType().add("key", "int").add("features", SQLDataTypes.VectorType()));
  }

  private static Row keyedVector(long id) {
    SplittableRandom random = new SplittableRandom(id).split();
    return RowFactory.create(
        random.nextInt(KEYS), Vectors.dense(random.doubles(FEATURES, -1, 1).toArray()));
  }

  private Dataset<Long> range(long count) {
    return spark.range(0, count, 1, ReduceData.FILES);
  }

  private Path written(String name, Supplier<Dataset<Row>> table) {
    Path path = folder.resolve(name);
    if (!ReduceData.isWritten(path)) {
      table.get().write().mode("overwrite").parquet(path.toString());
    }
    return path;
  }

  private static String hundredths(String count) {
    return "cast(cast(" + count + " as decimal(12, 0)) * 0.01 as decimal(15, 2))";
  }
}
