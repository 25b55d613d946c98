package io.sparknccl.contract;

import static io.sparknccl.testing.Sources.took;
import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.lit;
import static org.assertj.core.api.Assertions.assertThat;

import ai.rapids.cudf.Table;
import io.sparknccl.Batch;
import io.sparknccl.ReduceOp;
import io.sparknccl.cudf.Cudf;
import io.sparknccl.spark.RankContext;
import io.sparknccl.spark.RankFunction;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Aggregates;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.RandomData;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.AtomicType;
import org.apache.spark.sql.types.BinaryType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Every source beside Spark, on seeded schemas, filters and writer options. */
@Contract
class SourcesPropertyTest {
  /** Only a GPU has the files source, and so the need for many. */
  private static final int SEEDS =
      Integer.getInteger("sparknccl.test.seeds", Sessions.ON_GPU ? 5 : 1);

  @TempDir Path folder;

  static IntStream seeds() {
    return IntStream.range(0, 2 * SEEDS);
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  void rowsArriveAsSparkReadsThem(int seed) {
    RandomData data = new RandomData(seed);
    SparkSession spark = session(data.random());
    StructType schema = data.schema();
    Dataset<Row> files = written(data, data.frame(spark, schema, () -> data.row(schema)));
    eachSource(
        spark,
        seed,
        files,
        (group, source, all) -> {
          for (int query = 0; query < (Sessions.ON_GPU ? 3 : 1); query++) {
            Dataset<Row> input =
                query == 0 && Sessions.ON_GPU ? all : select(data, filter(data, all));
            List<String> expected = Rows.of(input);
            assertThat(Rows.byPartition(took(source, group, group.allGather(input))))
                .as("%s", input.queryExecution().optimizedPlan())
                .isEqualTo(Collections.nCopies(group.ranks(), expected));
            if (query == 0) {
              RankFunction echo =
                  Sessions.ON_GPU ? SourcesPropertyTest::throughCudf : RankContext::partition;
              assertThat(Rows.of(took(source, group, group.mapRanks(input, input.schema(), echo))))
                  .containsExactlyInAnyOrderElementsOf(expected);
            }
          }
        });
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  void reductionsAreSparks(int seed) {
    RandomData data = new RandomData(seed);
    SparkSession spark = session(data.random());
    ReduceOp op = List.of(ReduceOp.values()).get(seed % ReduceOp.values().length);
    List<String> scalars = new ArrayList<>(Aggregates.NUMBERS);
    if (op != ReduceOp.PROD) {
      scalars.add("timestamp");
    }
    if (op == ReduceOp.MIN || op == ReduceOp.MAX) {
      scalars.addAll(List.of("boolean", "date", "timestamp_ntz", "decimal(38,0)"));
    }
    Stream<String> arrays = Aggregates.NUMBERS.stream().map(type -> "array<" + type + ">");
    StructType schema =
        Aggregates.schema(
            Stream.concat(
                Stream.concat(scalars.stream(), arrays).map(DataType::fromDDL),
                Stream.of(SQLDataTypes.VectorType())));

    Dataset<Row> files =
        written(data, data.frame(spark, schema, () -> Aggregates.row(data, schema, op)));
    String[] names = files.drop("part").columns();
    // The same filter for every source, so that Spark answers once.
    Column filter = condition(data, files, 1).or(col("c2").gt(0));
    Function<Dataset<Row>, Dataset<Row>> flat =
        frame ->
            Aggregates.flatten(
                frame.select(Arrays.stream(names).map(functions::col).toArray(Column[]::new)));
    Dataset<Row> sparks = Aggregates.aggregate(flat.apply(files.filter(filter)), op);
    Dataset<Row> expected = spark.createDataFrame(sparks.collectAsList(), sparks.schema());
    eachSource(
        spark,
        seed,
        files,
        (group, source, all) ->
            Aggregates.assertSame(
                flat.apply(took(source, group, group.allReduce(all.filter(filter), op, names))),
                expected));
  }

  private interface Check {
    void run(SparkCollectives group, String source, Dataset<Row> input);
  }

  private static void eachSource(SparkSession spark, int seed, Dataset<Row> files, Check check) {
    int ranks = seed % 2 == 0 ? 1 : 3;
    SparkCollectives group = Sessions.group(Sessions.contract(), ranks);
    check.run(group, Sources.PARQUET, files);
    Dataset<Row> table = took(Sources.PARQUET, group, group.cache(files));
    try {
      assertThat(Rows.byPartition(table)).isEqualTo(Rows.byPartition(files));
      check.run(group, "cache", table);
    } finally {
      group.uncache(table);
    }
    if (Sessions.ON_GPU) {
      // An RDD hides the files.
      check.run(group, "rows", spark.createDataFrame(files.rdd(), files.schema()));
    }
  }

  private static Batch throughCudf(RankContext rank) {
    try (Table table = Cudf.copyToTable(rank.partition())) {
      return Cudf.copyToBatch(rank.partition().schema(), table);
    }
  }

  private static SparkSession session(Random random) {
    SparkSession spark = Sessions.contract().newSession();
    spark
        .conf()
        .set(
            "spark.sql.parquet.outputTimestampType",
            pick(random, "INT96", "TIMESTAMP_MICROS", "TIMESTAMP_MILLIS"));
    spark.conf().set("spark.sql.files.maxPartitionBytes", pick(random, "20k", "128m"));
    spark.conf().set("spark.sql.files.openCostInBytes", pick(random, "0", "4m"));
    spark.conf().set("spark.sql.parquet.filterPushdown", pick(random, "true", "true", "false"));
    // Compiling so many columns takes longer than reading so few rows.
    spark.conf().set("spark.sql.codegen.wholeStage", "false");
    return spark;
  }

  private Dataset<Row> written(RandomData data, Dataset<Row> rows) {
    Random random = data.random();
    String path = folder.resolve("data").toString();
    String version = pick(random, "v1", "v2");
    // Spark 4.1.4's vectorised reader garbles the strings of version 2, so parquet-mr's is the
    // peer.
    rows.sparkSession()
        .conf()
        .set("spark.sql.parquet.enableVectorizedReader", version.equals("v1"));
    String[] declined =
        Arrays.stream(rows.schema().fields())
            .filter(f -> isLeftToSpark(f.dataType(), version))
            .map(StructField::name)
            .toArray(String[]::new);
    rows.drop(declined)
        .withColumn("part", functions.expr("if(c2 % 3 = 0, null, concat('p', c2 % 2))"))
        .coalesce(2)
        .write()
        .partitionBy(random.nextBoolean() ? new String[] {"part"} : new String[0])
        .option("compression", pick(random, "none", "snappy", "zstd", "gzip", "lz4_raw"))
        .option("parquet.writer.version", version)
        .option("parquet.enable.dictionary", random.nextBoolean())
        .option("parquet.page.row.count.limit", pick(random, "7", "20000"))
        .option("parquet.page.size.row.check.min", 5)
        .option("parquet.page.size.row.check.max", 20)
        .option("parquet.block.size", pick(random, "4096", "134217728"))
        .parquet(path);
    return rows.sparkSession().read().parquet(path);
  }

  /** {@code FilesSourceTest} has these, for which the files source is declined. */
  private static boolean isLeftToSpark(DataType type, String version) {
    if (type instanceof StructType struct) {
      return Arrays.stream(struct.fields())
          .anyMatch(
              f ->
                  isLeftToSpark(f.dataType(), version)
                      || (!f.nullable()
                          && (f.dataType() instanceof StringType
                              || f.dataType() instanceof BinaryType)));
    } else if (type instanceof MapType map) {
      return isLeftToSpark(map.keyType(), version) || isLeftToSpark(map.valueType(), version);
    } else if (type instanceof ArrayType array) {
      return isLeftToSpark(array.elementType(), version);
    }
    return version.equals("v2") && type instanceof DecimalType decimal && decimal.precision() > 18;
  }

  private static Dataset<Row> select(RandomData data, Dataset<Row> input) {
    List<Column> columns = new ArrayList<>();
    for (StructField field : input.schema().fields()) {
      if (data.random().nextInt(3) == 0) {
        Column column = col(field.name());
        columns.add(
            field.dataType() instanceof StructType
                ? column.getField(pick(data.random(), "a", "b"))
                : column);
      }
    }
    columns.addAll(List.of(col("part"), col("c3").cast("double"), lit("constant")));
    Collections.shuffle(columns, data.random());
    return input.select(columns.toArray(Column[]::new));
  }

  /** Spark may find that no row can pass, and then plans no scan. */
  private static Dataset<Row> filter(RandomData data, Dataset<Row> input) {
    return input.filter(condition(data, input, 2).or(col("c3").gt(1 << 30)));
  }

  private static Column condition(RandomData data, Dataset<Row> input, int depth) {
    Random random = data.random();
    if (depth > 0) {
      Column left = condition(data, input, depth - 1);
      Column right = condition(data, input, depth - 1);
      Column both = random.nextBoolean() ? left.and(right) : left.or(right);
      return random.nextInt(3) == 0 ? functions.not(both) : both;
    }
    StructField field = pick(random, input.schema().fields());
    Column column = col(field.name());
    DataType type = field.dataType();
    if (!(type instanceof AtomicType) || type instanceof BinaryType) {
      return random.nextBoolean() ? column.isNull() : column.isNotNull();
    }
    List<Row> present = input.select(column).filter(column.isNotNull()).collectAsList();
    Supplier<Column> value =
        () ->
            lit(present.isEmpty()
                    ? data.value(type, false)
                    : present.get(random.nextInt(present.size())).get(0))
                .cast(type);
    boolean real = type instanceof FloatType || type instanceof DoubleType;
    return switch (random.nextInt(real ? 6 : 7)) {
      case 0 -> column.equalTo(value.get());
      case 1 -> column.eqNullSafe(value.get());
      case 2 -> column.lt(value.get());
      case 3 -> column.leq(value.get());
      case 4 -> column.gt(value.get());
      case 5 -> column.geq(value.get());
      default -> column.isin(Stream.generate(value).limit(pick(random, 3, 30)).toArray());
    };
  }

  @SafeVarargs
  private static <T> T pick(Random random, T... choices) {
    return choices[random.nextInt(choices.length)];
  }
}
