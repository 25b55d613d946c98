package io.sparknccl.bench.groupby;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("full")
class DigestTest {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark =
        SparkSession.builder().master("local").config("spark.ui.enabled", "false").getOrCreate();
    SparkPeer.tune(spark);
    // Interpreting a few rows is quicker than compiling each query.
    spark.conf().set("spark.sql.codegen.wholeStage", false);
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  @Test
  void onlyOrderAndRoundingMayDiffer() {
    Digest answer = Json.read(Json.write(Digest.of(rows("id", "id", "id / 3"))), Digest.class);
    answer.check(rows("9999 - id", "9999 - id", "(9999 - id) / 3 * (1 + 1e-14) + 1e-20"));
    refuses(answer, rows("id", "int(id)", "id / 3"), "exact:int");
    refuses(answer, rows("id", "id", "id / 3").filter("key > 0"), "9999 rows");
    refuses(answer, rows("if(id = 7, 8, id)", "id", "id / 3"), "a key");
    refuses(answer, rows("id", "if(id = 7, 8, id)", "id / 3"), "an exact value");
    refuses(answer, rows("id", "id", "if(id = 0, null, id / 3)"), "a null");
    refuses(answer, rows("id", "id", "id / 3 + if(id = 7, 1e-5, 0)"), "sum of real");
    refuses(answer, rows("id", "id", "if(id = 7, double('NaN'), id / 3)"), "is NaN");
  }

  @Test
  void valuesMayNotChangeKeysWithinABucket() {
    List<Row> pair =
        spark
            .range(1000)
            .groupBy(functions.expr("xxhash64(false, id, false, 0L, false) & 4095"))
            .agg(functions.min("id").as("low"), functions.max("id").as("high"))
            .filter("low < high")
            .takeAsList(1);
    long low = pair.get(0).getLong(1);
    long high = pair.get(0).getLong(2);
    Digest answer = Digest.of(rows("id", "0L", "double(id = " + low + ")"));
    assertThat(answer.buckets())
        .filteredOn(b -> b.sums().get(0).total() > 0)
        .singleElement()
        .satisfies(b -> assertThat(b.rows()).isGreaterThan(1));
    refuses(answer, rows("id", "0L", "double(id = " + high + ")"), "sum of real");
  }

  @Test
  void vectorsAreComparedByPosition() {
    Digest answer = Digest.of(vector(1, 2));
    answer.check(vector(1, 2));
    refuses(answer, vector(2, 1), "sum of features");
  }

  private static Dataset<Row> rows(String key, String exact, String real) {
    return spark.range(10_000).selectExpr(key + " key", exact + " exact", real + " real");
  }

  private static Dataset<Row> vector(double first, double second) {
    return spark.createDataFrame(
        List.of(RowFactory.create(Vectors.dense(first, second))),
        new StructType().add("features", SQLDataTypes.VectorType()));
  }

  private static void refuses(Digest answer, Dataset<Row> result, String message) {
    assertThatThrownBy(() -> answer.check(result))
        .isInstanceOf(IllegalStateException.class)
        .hasMessageContaining(message);
  }
}
