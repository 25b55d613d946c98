package io.sparknccl.contract;

import static io.sparknccl.ReduceOp.MAX;
import static io.sparknccl.ReduceOp.SUM;
import static io.sparknccl.testing.Sources.took;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.ReduceOp;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Aggregates;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.RandomData;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@Contract
class ByPositionTest {
  private final SparkSession spark = Sessions.contract();
  private final SparkCollectives group = Sessions.group(spark, 2);

  @ParameterizedTest
  @EnumSource(ReduceOp.class)
  void eachRowIsSparksAggregateOfThatRowOfEveryPartition(ReduceOp op) {
    RandomData data = new RandomData(op.name().hashCode());
    StructType schema =
        Aggregates.schema(
            Stream.concat(
                Stream.of(
                        "int",
                        "bigint",
                        "float",
                        "decimal(30,6)",
                        "array<bigint>",
                        "array<decimal(30,6)>")
                    .map(DataType::fromDDL),
                Stream.of(SQLDataTypes.VectorType())));
    int rows = 7;
    List<Row> made =
        Stream.generate(() -> Aggregates.row(data, schema, op)).limit(3L * rows).toList();
    List<Row> all = spark.createDataFrame(made, schema).collectAsList();
    Dataset<Row> input =
        spark.createDataFrame(
            JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(all, 3), schema);
    Dataset<Row> flat = Aggregates.flatten(input);
    Column[] aggregates = Aggregates.of(flat, op);
    Dataset<Row> sparks =
        flat.groupBy(functions.expr("monotonically_increasing_id() % 8589934592").as("position"))
            .agg(aggregates[0], Arrays.copyOfRange(aggregates, 1, aggregates.length))
            .orderBy("position")
            .drop("position");
    Dataset<Row> expected = spark.createDataFrame(sparks.collectAsList(), sparks.schema());
    Dataset<Row> table = group.cache(input);
    for (Dataset<Row> source : List.of(input, table)) {
      Dataset<Row> ours =
          took(
              source.equals(table) ? "cache" : "rows",
              group,
              group.allReduceByPosition(source, op, "*"));
      assertThat(ours.columns()).isEqualTo(schema.fieldNames());
      Aggregates.assertSame(Aggregates.flatten(ours), expected);
    }
    group.uncache(table);
  }

  @Test
  void manyRowsComeBackOnceAndInOrder(@TempDir Path folder) {
    int rows = 1_100_000;
    Dataset<Row> input =
        Sources.parquet(spark.range(0, 2L * rows, 1, 2).selectExpr("id % " + rows + " g"), folder);
    SparkSession oneFileEach = spark.newSession();
    oneFileEach.conf().set("spark.sql.files.openCostInBytes", "128m");
    Dataset<Row> sums =
        took(
            Sources.PARQUET,
            group,
            group.allReduceByPosition(oneFileEach.read().parquet(input.inputFiles()), SUM, "g"));
    assertThat(sums.as(org.apache.spark.sql.Encoders.LONG()).collectAsList())
        .isEqualTo(LongStream.range(0, rows).map(row -> 2 * row).boxed().toList());
  }

  @Test
  void nullsAreSkippedAndAllNullsGiveNull() {
    Dataset<Row> input = spark.range(0, 6, 1, 2).selectExpr("if(id in (1, 2, 5), null, id) g");
    assertThat(Rows.of(group.allReduceByPosition(input, MAX, "g")))
        .containsExactly("(3)", "(4)", "(null)");
    assertThat(Rows.of(group.allReduceByPosition(input.filter("g > 9"), MAX, "g"))).isEmpty();
    assertThat(Rows.of(group.allReduceByPosition(input.filter("false"), MAX, "g"))).isEmpty();
  }

  @Test
  void partitionsThatDifferAreRefusedWithTheirCounts() {
    Dataset<Row> ids =
        spark.range(0, 30, 1, 3).selectExpr("id", "array_repeat(id, if(id = 4, 3, 2)) pair");
    Dataset<Row> table = group.cache(ids);
    for (Dataset<Row> input : List.of(ids, table)) {
      assertThatThrownBy(() -> group.allReduceByPosition(input.filter("id < 17"), SUM, "id"))
          .isInstanceOf(IllegalArgumentException.class)
          .hasMessageContainingAll(
              "partition 0 has 10 rows", "partition 1 has 7 rows", "partition 2 has 0 rows");
      assertThatThrownBy(() -> group.allReduceByPosition(input, SUM, "pair"))
          .isInstanceOf(IllegalArgumentException.class)
          .hasMessageContainingAll("`pair`", "length 2", "length 3");
    }
    group.uncache(table);
  }

  @Test
  void manyPartitionsAreAddedOneAtATime() {
    Dataset<Row> input = spark.range(0, 3 * 60, 1, 60).toDF();
    long sum = 3L * (59 * 60 / 2);
    assertThat(Rows.of(group.allReduceByPosition(input, ReduceOp.SUM, "id")))
        .containsExactly("(" + sum + ")", "(" + (sum + 60) + ")", "(" + (sum + 120) + ")");
  }

  @Test
  void overflowIsAnError() {
    Dataset<Row> input = spark.range(0, 2, 1, 2).selectExpr("9223372036854775807L - id big");
    assertThatThrownBy(() -> group.allReduceByPosition(input, SUM, "big"))
        .hasMessageContainingAll("`big`", "overflows bigint");
  }
}
