package io.sparknccl.contract;

import static io.sparknccl.ReduceOp.AVG;
import static io.sparknccl.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.CollectiveException;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.aggregate.KeyedReduction;
import io.sparknccl.internal.aggregate.Reduction;
import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.rows.BlockReader;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.table.BusyRanks;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Aggregates;
import io.sparknccl.testing.AtEachSize;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.RandomData;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.DoubleStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.AtomicType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@Contract
class ByKeyTest {
  private static final List<String> KEY = List.of("k");

  private final SparkSession spark = Sessions.contract();
  private final SparkCollectives group = Sessions.group(spark, Sessions.ON_GPU ? 2 : 3);

  @TempDir Path folder;

  @ParameterizedTest
  @EnumSource(ReduceOp.class)
  void eachKeyHasSparksAggregates(ReduceOp op) {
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
    List<Row> rows = Stream.generate(() -> Aggregates.row(data, schema, op)).limit(90).toList();
    // One key has most rows, and others have one or two, some with only nulls.
    Dataset<Row> input =
        Sources.parquet(
            spark
                .createDataFrame(rows, schema)
                .selectExpr("if(c0 % 2 = 0 or c2 < 0, null, int(c2 * 20)) k", "*"),
            folder);
    Dataset<Row> flat = Aggregates.flatten(input);
    Column[] aggregates = Aggregates.of(flat.drop("k"), op);
    Dataset<Row> ours =
        Sources.took(
            Sources.PARQUET, group, group.reduceByKey(input, KEY, op, schema.fieldNames()));
    assertThat(ours.columns()).isEqualTo(input.columns());
    Aggregates.assertSame(
        Aggregates.flatten(ours).orderBy("k"),
        flat.groupBy("k")
            .agg(aggregates[0], Arrays.copyOfRange(aggregates, 1, aggregates.length))
            .orderBy("k"));
  }

  @AtEachSize
  void keysOfEveryAtomicTypeAreGroupedAsSparkGroupsThem(int size) {
    RandomData data = new RandomData(size);
    StructType schema =
        Aggregates.schema(RandomData.LEAVES.stream().filter(AtomicType.class::isInstance));
    List<Row> few = Stream.generate(() -> data.row(schema)).limit(40).toList();
    List<Row> rows = data.random().ints(200, 0, few.size()).mapToObj(few::get).toList();
    Dataset<Row> input = spark.createDataFrame(rows, schema).selectExpr("*", "1 one");
    for (List<String> keys : List.of(List.of(schema.fieldNames()), List.of("c7", "c0"))) {
      assertThat(Rows.of(Sessions.group(spark, size).reduceByKey(input, keys, SUM, "one")))
          .containsExactlyInAnyOrderElementsOf(
              Rows.of(
                  input
                      .groupBy(keys.stream().map(functions::col).toArray(Column[]::new))
                      .sum("one")));
    }
  }

  @Test
  void zerosAreOneKeyAndSoAreNans() {
    List<Row> rows =
        DoubleStream.of(0.0, -0.0, Double.NaN, Double.longBitsToDouble(0xfff8000000000001L))
            .mapToObj(value -> RowFactory.create(value, (float) value, 1))
            .toList();
    Dataset<Row> input =
        spark.createDataFrame(rows, StructType.fromDDL("d double, f float, one int"));
    assertThat(Rows.of(group.reduceByKey(input, List.of("d", "f"), SUM, "one")))
        .containsExactlyInAnyOrder("(0.0,0.0,2)", "(NaN,NaN,2)");
  }

  @Test
  void everySourceGivesTheSameRows() {
    Dataset<Row> rows = spark.range(0, 9, 1, 2).selectExpr("id % 2 k", "id");
    Dataset<Row> files = Sources.parquet(rows, folder);
    Dataset<Row> table = group.cache(files);
    BiConsumer<String, Dataset<Row>> check =
        (source, input) ->
            assertThat(
                    Rows.of(
                        Sources.took(
                            source,
                            group,
                            group.reduceByKey(input.filter("id > 0"), KEY, AVG, "id"))))
                .containsExactlyInAnyOrder("(0,5.0)", "(1,4.0)");
    check.accept("rows", rows);
    check.accept(Sources.PARQUET, files);
    check.accept("cache", table);
    group.uncache(table);
  }

  @Test
  @Tag("full")
  void aLargeResultHasManyPartitions() {
    Dataset<Row> input =
        Sources.parquet(
            spark.range(0, 120_000, 1, 3).selectExpr("id k", "array_repeat(id, 24) v"), folder);
    Dataset<Row> result =
        Sources.took(Sources.PARQUET, group, group.reduceByKey(input, KEY, SUM, "v"));
    assertThat(result.rdd().getNumPartitions()).isGreaterThan(group.ranks());
    assertThat(
            Rows.of(result.selectExpr("count(*)", "sum(k)", "count_if(v = array_repeat(k, 24))")))
        .containsExactly("(120000,7199940000,120000)");
  }

  @Test
  void noRowsGiveNoKeysAndNoKeysGiveOneRow() {
    Dataset<Row> input = spark.range(4).selectExpr("id k", "id");
    assertThat(Rows.of(group.reduceByKey(input.filter("id > 9"), KEY, SUM, "id"))).isEmpty();
    assertThat(Rows.of(group.reduceByKey(input, List.of(), SUM, "id"))).containsExactly("(6)");
  }

  @Test
  void lengthsMayDifferBetweenKeysAndNotWithinOne() {
    Dataset<Row> input =
        Sources.parquet(
            spark
                .range(0, 6, 1, 6)
                .selectExpr("string(id % 3) k", "'x' one", "array_repeat(id, int(id % 3)) g"),
            folder);
    assertThat(Rows.of(group.reduceByKey(input, KEY, SUM, "g")))
        .containsExactlyInAnyOrder("('0',[])", "('1',[5])", "('2',[7, 7])");
    assertThatThrownBy(() -> group.reduceByKey(input, List.of("one"), SUM, "g"))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll("`g`", "one = 'x'", "values of length");
  }

  @Test
  void onlyATotalThatOverflowsIsAnErrorAndItNamesItsKey() {
    Dataset<Row> input =
        Sources.parquet(
            spark
                .range(0, 6, 1, 6)
                .selectExpr("7 k", "id", "if(id < 3, 1, -1) * 9223372036854775807L big"),
            folder);
    assertThat(Rows.of(group.reduceByKey(input, KEY, SUM, "big"))).containsExactly("(7,0)");
    assertThatThrownBy(() -> group.reduceByKey(input.filter("id < 3"), KEY, SUM, "big"))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("`big`", "overflows bigint", "k = 7");
  }

  @Test
  void keysThatAreNotComparedByTheirBytesAreRefused() {
    Dataset<Row> ids = spark.range(2).toDF();
    assertThatThrownBy(() -> group.reduceByKey(ids.selectExpr("array(id) k", "id"), KEY, SUM, "id"))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll("`k`", "array<bigint>");
    if (!spark.version().startsWith("3.")) {
      Dataset<Row> collated = ids.selectExpr("collate('a', 'UTF8_LCASE') k", "id");
      assertThatThrownBy(() -> group.reduceByKey(collated, KEY, SUM, "id"))
          .isInstanceOf(IllegalArgumentException.class)
          .hasMessageContaining("without a collation");
    }
  }

  @AtEachSize
  void keysThatDoNotFitTakeSeveralPasses(int size) {
    int keys = 20_000;
    StructType schema = StructType.fromDDL("k bigint, v bigint");
    Ranks.run(
        size,
        comm -> {
          // The last of several ranks has no rows.
          int holders = Math.max(1, size - 1);
          List<InternalRow> rows =
              LongStream.range(0, comm.rank() < holders ? 2L * keys : 0)
                  .<InternalRow>mapToObj(i -> new GenericInternalRow(new Object[] {i % keys, i}))
                  .toList();
          Layout layout = Layout.of(schema);
          AtomicInteger passes = new AtomicInteger();
          Supplier<Iterator<byte[]>> partition =
              () -> {
                passes.incrementAndGet();
                return BlockWriter.blocks(layout, rows.iterator());
              };
          Backend.Exchange exchange =
              offer ->
                  Arrays.stream(comm.allGather(new long[] {offer[0]}))
                      .mapToObj(state -> ByteBuffer.wrap(new byte[] {(byte) state}))
                      .toList();
          KeyedReduction reduction =
              new KeyedReduction(
                  schema,
                  new Reduction(StructType.fromDDL("v bigint"), SUM),
                  comm,
                  new BusyRanks(comm, exchange, Duration.ofMillis(20)),
                  300_000);
          int[] seen = new int[keys];
          BlockReader.rows(layout, reduction.run(List.of(partition), layout))
              .forEachRemaining(
                  row -> {
                    seen[(int) row.getLong(0)]++;
                    assertThat(row.getLong(1)).isEqualTo(holders * (2 * row.getLong(0) + keys));
                  });
          assertThat(comm.allReduce(seen, SUM)).containsOnly(1);
          assertThat(passes).hasValueGreaterThan(3);
        });
  }

  @Test
  void aFilterOnFewGroupsGuardsAnEarlierProjection() {
    Dataset<Row> result =
        group.reduceByKey(spark.range(3).selectExpr("id k", "id v"), KEY, SUM, "v");
    assertThat(Rows.of(result.selectExpr("10 div v", "v").filter("v <> 0")))
        .containsExactlyInAnyOrder("(10,1)", "(5,2)");
  }
}
