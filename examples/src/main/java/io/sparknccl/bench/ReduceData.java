package io.sparknccl.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The Parquet files of {@code bench reduce}. Those that a folder has already are used again. */
public final class ReduceData {
  public static final int FILES = 32;

  private ReduceData() {}

  /** The group-by data of db-benchmark, with 100 small groups, no nulls and no order. */
  public static Path table(SparkSession spark, Path folder, long rows) {
    Path path = folder.resolve("table-" + rows);
    if (!isWritten(path)) {
      long many = Math.max(1, rows / 100);
      spark
          .range(0, rows, 1, FILES)
          .selectExpr(
              text(1, 100, 3) + " id1",
              text(2, 100, 3) + " id2",
              text(3, many, 10) + " id3",
              whole(4, 100) + " id4",
              whole(5, 100) + " id5",
              whole(6, many) + " id6",
              whole(7, 5) + " v1",
              whole(8, 15) + " v2",
              "floor(rand(9) * 1e8) / 1e6 v3")
          .write()
          .mode("overwrite")
          .parquet(path.toString());
    }
    return path;
  }

  /** The dense rows of {@code bench ml}. */
  static Path vectors(SparkSession spark, Path folder, long rows, int features) {
    Path path = folder.resolve("vectors-" + rows + "x" + features);
    if (!isWritten(path)) {
      Dataset<Row> made = MlData.dense(spark, rows, features);
      made.select("features", "label")
          .write()
          .mode("overwrite")
          .option("maxRecordsPerFile", (rows - 1) / FILES + 1)
          .parquet(path.toString());
      made.unpersist(true);
    }
    return path;
  }

  public static boolean isWritten(Path path) {
    return Files.exists(path.resolve("_SUCCESS"));
  }

  /** SQL for a uniform int from 1 to {@code most}. */
  public static String whole(int seed, long most) {
    return "int(rand(" + seed + ") * " + most + ") + 1";
  }

  private static String text(int seed, long most, int digits) {
    return "concat('id', lpad(string(" + whole(seed, most) + "), " + digits + ", '0'))";
  }
}
