package io.sparknccl.contract;

import static io.sparknccl.testing.Aggregates.NUMBERS;
import static io.sparknccl.testing.Aggregates.aggregate;
import static io.sparknccl.testing.Aggregates.assertSame;
import static io.sparknccl.testing.Aggregates.flatten;
import static io.sparknccl.testing.Aggregates.row;
import static io.sparknccl.testing.Aggregates.schema;
import static org.apache.spark.sql.functions.expr;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.ReduceOp;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.AtEachSize;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.RandomData;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Values;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

@Contract
class AllReduceTest {
  private final SparkSession spark = Sessions.contract();
  private final SparkCollectives group = Sessions.group(spark, 2);

  @AtEachSize
  void scalarsGetSparksOwnAnswerAndType(int size) {
    RandomData data = new RandomData(size);
    for (ReduceOp op : ReduceOp.values()) {
      List<String> types = new ArrayList<>(NUMBERS);
      if (op != ReduceOp.PROD) {
        types.add("timestamp");
      }
      if (op == ReduceOp.MIN || op == ReduceOp.MAX) {
        types.addAll(List.of("boolean", "date", "timestamp_ntz", "decimal(38,0)"));
      }
      StructType schema = schema(types.stream().map(DataType::fromDDL));
      Dataset<Row> input = data.frame(spark, schema, () -> row(data, schema, op));
      Dataset<Row> ours = Sessions.group(spark, size).allReduce(input, op, schema.fieldNames());
      assertThat(ours.columns()).isEqualTo(schema.fieldNames());
      assertSame(ours, aggregate(input, op));
    }
  }

  @ParameterizedTest
  @EnumSource(ReduceOp.class)
  void arraysAndVectorsFollowThatRuleAtEachPosition(ReduceOp op) {
    RandomData data = new RandomData(op.name().hashCode());
    StructType schema =
        schema(
            Stream.concat(
                NUMBERS.stream().map(t -> DataType.fromDDL("array<" + t + ">")),
                Stream.of(SQLDataTypes.VectorType())));
    Dataset<Row> input = data.frame(spark, schema, () -> row(data, schema, op));
    Dataset<Row> ours = Sessions.group(spark, 4).allReduce(input, op, schema.fieldNames());
    assertThat(ours.first().get(NUMBERS.size())).isInstanceOf(DenseVector.class);
    assertSame(flatten(ours), aggregate(flatten(input), op));
  }

  @Test
  void aCachedInputGivesWhatTheUncachedDoes() {
    RandomData data = new RandomData(7);
    StructType schema =
        schema(
            Stream.concat(
                NUMBERS.stream()
                    .flatMap(t -> Stream.of(t, "array<" + t + ">"))
                    .map(DataType::fromDDL),
                Stream.of(SQLDataTypes.VectorType())));
    Dataset<Row> input =
        data.frame(spark, schema, () -> row(data, schema, ReduceOp.MIN))
            .withColumn("text", expr("string(c0)"));
    Supplier<List<Object>> results =
        () ->
            List.of(
                Rows.of(group.allReduce(input, ReduceOp.MIN, schema.fieldNames())),
                Rows.of(group.allReduce(input, ReduceOp.SUM, "c5", "c0", "c5")),
                Rows.of(
                    group.allReduce(
                        input.selectExpr("reverse(c5) c5", "c7"), ReduceOp.MAX, "c5", "c7")),
                Rows.of(group.allReduce(input.filter("c0 > 0"), ReduceOp.SUM, "c5")),
                Rows.of(group.allGather(input.drop("text"))));
    List<Object> uncached = results.get();
    input.cache();
    assertThat(results.get()).isEqualTo(uncached);
    input.unpersist();
  }

  @Test
  void nanIsTheLargestValueAndInfinitiesCount() {
    Dataset<Row> input =
        spark.sql(
            "select * from values (double('nan'), float('-inf'), double('nan')), (1d, 2f, double('nan')), (double('inf'), float('nan'), null) t(a, b, c)");
    for (ReduceOp op : ReduceOp.values()) {
      assertThat(Rows.of(group.allReduce(input, op, "a", "b", "c")))
          .isEqualTo(Rows.of(aggregate(input, op)));
    }
  }

  @Test
  void noValuesGiveNull() {
    Dataset<Row> input =
        spark.range(5).selectExpr("id", "cast(null as int) n", "array(id, null) a");
    assertThat(Rows.of(group.allReduce(input, ReduceOp.SUM, "n", "a")))
        .containsExactly("(null,[10, null])");
    assertThat(Rows.of(group.allReduce(input.filter("false"), ReduceOp.AVG, "id", "a")))
        .containsExactly("(null,null)");
    assertThat(Rows.of(group.allReduce(input.selectExpr("slice(a, 1, 0) a"), ReduceOp.MIN, "a")))
        .containsExactly("([])");
  }

  @Test
  void overflowIsAnErrorButOnlyOfTheTrueTotal() {
    Dataset<Row> input =
        spark
            .range(0, 4, 1, 4)
            .selectExpr(
                "9223372036854775807L big",
                "if(id < 2, 9223372036854775807L, -9223372036854775807L) cancels",
                "array(0, cast(repeat('9', 38) as decimal(38,0))) nines");
    assertThat(group.allReduce(input, ReduceOp.SUM, "cancels").first().getLong(0)).isZero();
    assertThatThrownBy(() -> group.allReduce(input, ReduceOp.SUM, "big"))
        .hasMessageContainingAll("`big`", "36893488147419103228 overflows bigint")
        .hasCauseInstanceOf(ArithmeticException.class);
    assertThatThrownBy(() -> group.allReduce(input, ReduceOp.SUM, "nines"))
        .hasMessageContainingAll("`nines` at position 1", "overflows decimal(38,0)");
  }

  @ParameterizedTest(name = "in {0} partitions")
  @ValueSource(ints = {1, 4})
  void lengthsThatDifferAreAnError(int partitions) {
    Dataset<Row> input =
        spark.range(0, 4, 1, partitions).selectExpr("array_repeat(1.0d, if(id = 3, 5, 2)) g");
    assertThatThrownBy(() -> group.allReduce(input, ReduceOp.SUM, "g"))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll("`g`", "length 2", "length 5");
  }

  @Test
  void longVectorsAreMergedOnSeveralThreads() {
    int length = 300_001;
    Dataset<Row> input =
        spark
            .range(0, 6, 1, 6)
            .select(
                org.apache
                    .spark
                    .ml
                    .functions
                    .array_to_vector(
                        expr("transform(sequence(1, " + length + "), i -> double(i + id))"))
                    .as("v"));
    try (SparkCollectives threaded = Sessions.group(spark, 2, Map.of("spark.nccl.threads", "3"))) {
      Vector sum = threaded.allReduce(input, ReduceOp.SUM, "v").first().getAs(0);
      assertThat(sum.toArray()).isEqualTo(Values.of(length, i -> 6.0 * (i + 1) + 15));
    }
  }

  @Test
  void theOlderVectorTypeWorksToo() {
    StructType schema = new StructType().add("v", new org.apache.spark.mllib.linalg.VectorUDT());
    Row row =
        RowFactory.create(
            org.apache.spark.mllib.linalg.Vectors.sparse(3, new int[] {1}, new double[] {-2}));
    assertThat(
            Rows.of(
                group.allReduce(
                    spark.createDataFrame(List.of(row, row), schema), ReduceOp.MIN, "v")))
        .containsExactly("([0.0,-2.0,0.0])");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "SUM|string(1)|string",
        "SUM|true|boolean",
        "AVG|current_date()|date",
        "PROD|now()|timestamp",
        "MAX|array(array(1))|array<array<int>>",
        "MIN|map(1, 1)|map<int,int>",
        "MIN|array(true)|array<boolean>"
      })
  void otherColumnsAreRefusedBeforeAnyRowIsRead(ReduceOp op, String value, String type) {
    Dataset<Row> unreadable =
        spark.range(3).filter("raise_error('read') is null").selectExpr("id", value + " odd");
    assertThatThrownBy(() -> group.allReduce(unreadable, op, "id", "odd"))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("column `odd` of type " + type);
  }

  @Test
  void namesResolveAsInSpark() {
    Dataset<Row> input =
        spark.range(4).selectExpr("id Loss", "2 * id `a.b`", "named_struct('b', 3 * id) a");
    assertThat(Rows.of(group.allReduce(input, ReduceOp.SUM, "LOSS", "`a.b`", "a.b", "loss")))
        .containsExactly("(6,12,18,6)");
    assertThatThrownBy(() -> group.allReduce(input, ReduceOp.SUM, "lose"))
        .isInstanceOf(AnalysisException.class)
        .hasMessageContaining("`Loss`");
    assertThatThrownBy(() -> group.allReduce(input, ReduceOp.SUM))
        .hasMessageContaining("at least one column");
  }
}
