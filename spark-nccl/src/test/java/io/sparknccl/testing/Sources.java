package io.sparknccl.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.CallMetrics;
import io.sparknccl.Phase;
import io.sparknccl.spark.SparkCollectives;
import java.nio.file.Path;
import java.util.UUID;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Checks which source a call took. */
public final class Sources {
  /** What a plain scan of Parquet takes on this back end. */
  public static final String PARQUET = Sessions.ON_GPU ? "files" : "rows";

  private Sources() {}

  /** Returns a call's result, having checked that the call took that source. */
  public static <T> T took(String source, SparkCollectives group, T result) {
    assertTook(source, group.lastMetrics().orElseThrow());
    return result;
  }

  /** On NCCL, the files and cache sources must also have run no pack job. */
  public static void assertTook(String source, CallMetrics metrics) {
    assertThat(metrics.source()).as("%s", metrics).isEqualTo(source);
    assertThat(metrics.ranks().get(0).count(Phase.PACK))
        .as("pack jobs of %s", metrics)
        .isEqualTo(Sessions.ON_GPU && !source.equals("rows") ? 0 : 1);
  }

  /** Writes a DataFrame as Parquet, and returns a scan of it. */
  public static Dataset<Row> parquet(Dataset<Row> rows, Path folder) {
    String path = folder.resolve(UUID.randomUUID().toString()).toString();
    rows.write().parquet(path);
    return rows.sparkSession().read().parquet(path);
  }
}
