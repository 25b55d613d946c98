package io.sparknccl.executors;

import static io.sparknccl.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Contract;
import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Rows;
import io.sparknccl.testing.Sessions;
import io.sparknccl.testing.Sources;
import java.io.File;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF0;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Contract
@Tag("slow")
class CacheLossTest {
  /** Completing the table from a second run of this shuffle would lose and repeat rows. */
  @Test
  void aLostExecutorMeansTheWholeTableIsReadAgain(@TempDir File folder) {
    SparkSession spark = Sessions.cluster();
    SparkCollectives group = Sessions.group(spark, Sessions.EXECUTORS);
    UDF0<Integer> anywhere = () -> ThreadLocalRandom.current().nextInt();
    Dataset<Row> table =
        group.cache(
            spark
                .range(0, 5000, 1, 8)
                .withColumn(
                    "key",
                    functions.udf(anywhere, DataTypes.IntegerType).asNondeterministic().apply())
                .repartition(12, functions.col("key")));
    List<String> before = Rows.of(table);
    File mark = new File(folder, "mark");
    Dataset<Row> echoed =
        group.mapRanks(
            table,
            table.schema(),
            rank -> {
              Faults.haltOnce(mark);
              return rank.partition();
            });
    assertThat(mark).exists();
    List<String> after = Rows.of(table);
    assertThat(after).isNotEqualTo(before);
    assertThat(Rows.of(echoed).stream().sorted().toList())
        .isEqualTo(after.stream().sorted().toList());
    assertThat(Rows.of(table.selectExpr("count(distinct id)", "count(*)")))
        .containsExactly("(5000,5000)");
    assertThat(Rows.of(Sources.took("cache", group, group.allReduce(table, SUM, "key"))))
        .isEqualTo(Rows.of(table.selectExpr("sum(key)")));
    group.uncache(table);
  }
}
