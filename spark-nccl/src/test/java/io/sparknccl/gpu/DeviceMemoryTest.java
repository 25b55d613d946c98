package io.sparknccl.gpu;

import static io.sparknccl.ReduceOp.SUM;
import static io.sparknccl.testing.Sources.took;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.Rmm;
import ai.rapids.cudf.Scalar;
import ai.rapids.cudf.Table;
import io.sparknccl.Batch;
import io.sparknccl.CollectiveException;
import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.cudf.Cudf;
import io.sparknccl.cudf.CudfCollectives;
import io.sparknccl.spark.RankFunction;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.assertj.core.api.ThrowableAssert;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Calls on GPUs that have too little memory. */
@Contract
@Tag("gpu")
class DeviceMemoryTest {
  private static final long ROWS = 32_000_000;
  private static final String TOTALS = "(" + ROWS * (ROWS - 1) / 2 + "," + ROWS * (ROWS - 1) + ")";

  private final SparkSession spark = Sessions.contract();

  @TempDir Path folder;

  /** 512 MB in memory, which is four times what two ranks may use. */
  private Dataset<Row> large() {
    String path = folder.resolve("large").toString();
    spark
        .range(0, ROWS, 1, 8)
        .selectExpr("id", "2 * id twice")
        .write()
        .option("parquet.block.size", 4 << 20)
        .parquet(path);
    return spark.read().parquet(path);
  }

  private SparkCollectives capped(String size) {
    return Sessions.group(spark, 2, Map.of("spark.nccl.gpu.memory", size));
  }

  @Test
  void inputLargerThanTheGpusStreamsAndItsCacheSpills() {
    Dataset<Row> input = large();
    try (SparkCollectives group = capped("64m")) {
      assertThat(Rows.of(took("files", group, group.allReduce(input, SUM, "*"))))
          .containsExactly(TOTALS);
      Dataset<Row> gathered = took("files", group, group.allGather(input.select("id")));
      assertThat(gathered.selectExpr("sum(id)").first().getLong(0)).isEqualTo(ROWS * (ROWS - 1));
      SparkCollectives.release(gathered);
      Dataset<Row> table = group.cache(input);
      assertThat(Rows.of(took("cache", group, group.allReduce(table, SUM, "*"))))
          .containsExactly(TOTALS);
      assertThat(group.lastMetrics().orElseThrow().sourceReason())
          .contains("was not on the ranks' GPUs");
      assertThat(Faults.onRanks(group, Rmm::getMaximumTotalBytesAllocated))
          .allMatch(peak -> Long.parseLong(peak) <= 64 << 20);
    }
  }

  @ParameterizedTest
  @CsvSource({"snappy,v1", "snappy,v2", "zstd,v1", "zstd,v2"})
  void aRowGroupThatIsLargeBesideThePoolGivesSparksRows(String codec, String version) {
    String path = folder.resolve("group").toString();
    spark
        .range(0, 400_000, 1, 1)
        .selectExpr(
            "if(id % 7 = 0, null, id) id",
            "repeat('x', int(id % 5)) t",
            "array_repeat(if(id % 3 = 0, null, id % 2 = 0), int(id % 4)) flags",
            "array_repeat(id, 6) a")
        .write()
        .option("compression", codec)
        .option("parquet.writer.version", version)
        .parquet(path);
    Dataset<Row> input = spark.read().parquet(path);
    try (SparkCollectives group =
        Sessions.group(spark, 1, Map.of("spark.nccl.gpu.memory", "128m"))) {
      String digest = "bit_xor(xxhash64(*))";
      assertThat(
              Rows.of(took("files", group, group.allGather(input)).selectExpr("count(*)", digest)))
          .isEqualTo(Rows.of(input.selectExpr("count(*)", digest)));
    }
  }

  @Test
  void aCachedTableAndARanksRowsMakeRoomForTheFunction() {
    try (SparkCollectives group = capped("256m")) {
      Dataset<Row> table = group.cache(spark.range(0, 16_000_000, 1, 2).toDF());
      StructType count = new StructType().add("rows", "long");
      Dataset<Row> counts =
          group.mapRanks(
              table,
              count,
              rank -> {
                rank.communicator().allocate(ElementType.INT8, 250 << 20).close();
                try (Table rows = Cudf.copyToTable(rank.partition())) {
                  return Batch.fromRows(count, List.of(RowFactory.create(rows.getRowCount())));
                }
              });
      assertThat(Rows.of(took("cache", group, counts))).containsExactly("(8000000)", "(8000000)");
      assertThat(Rows.of(group.allReduce(table, ReduceOp.MAX, "id"))).containsExactly("(15999999)");
    }
  }

  @Test
  void runningOutAnywhereIsAnErrorWithSizesAndEndsNoExecutor() {
    try (SparkCollectives group = capped("32m")) {
      List<Long> processes = Faults.processes(Sessions.group(spark, Sessions.EXECUTORS));
      Ranks.Body ownCode =
          comm -> {
            try (Scalar one = Scalar.fromLong(1)) {
              ColumnVector.fromScalar(one, 10_000_000).close();
            }
          };
      Ranks.Body exchange =
          comm -> {
            try (Scalar one = Scalar.fromLong(1);
                ColumnVector column = ColumnVector.fromScalar(one, 1_200_000);
                Table table = new Table(column)) {
              CudfCollectives.allGather(comm, table).close();
            }
          };
      Dataset<Row> ids = spark.range(0, 12_000_000, 1, 2).toDF();
      Dataset<Row> wide = spark.range(0, 2, 1, 2).selectExpr("array_repeat(1d, 6000000) v");
      RankFunction upload =
          rank -> Cudf.copyToBatch(rank.partition().schema(), Cudf.copyToTable(rank.partition()));
      for (ThrowableAssert.ThrowingCallable call :
          List.<ThrowableAssert.ThrowingCallable>of(
              () -> Ranks.run(group, ownCode),
              () -> Ranks.run(group, exchange),
              () -> group.mapRanks(ids, ids.schema(), upload),
              () -> group.allGather(wide),
              () -> group.allReduce(Sources.parquet(wide, folder), SUM, "v"))) {
        assertThatThrownBy(call)
            .isInstanceOf(CollectiveException.class)
            .hasMessageFindingMatch("Cannot allocate \\d+ bytes on the GPU, which has \\d+ free")
            .hasMessageContaining("spark.nccl.gpu.memory");
      }
      assertThat(Rows.of(group.allReduce(spark.range(4).toDF(), SUM, "id"))).containsExactly("(6)");
      assertThat(Faults.processes(Sessions.group(spark, Sessions.EXECUTORS)))
          .containsExactlyInAnyOrderElementsOf(processes);
    }
  }

  @Test
  void anIdlePoolGivesItsMemoryBack() {
    // This loads cuDF here, which can take longer than the pool waits.
    long before = Cuda.memGetInfo().free;
    Ranks.run(Sessions.group(spark, 1), comm -> comm.allocate(ElementType.INT8, 20L << 30).close());
    long held = Cuda.memGetInfo().free;
    assertThat(held).isLessThan(before - (15L << 30));
    Faults.await(() -> Cuda.memGetInfo().free > held + (15L << 30));
  }
}
