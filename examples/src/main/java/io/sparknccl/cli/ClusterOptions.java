package io.sparknccl.cli;

import io.sparknccl.spark.SparkCollectives;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that say where a command runs. */
public final class ClusterOptions {
  private static final String DEFAULT_MASTER = "local[*]";

  enum BackendName {
    AUTO,
    NCCL,
    TCP
  }

  @Option(
      names = "--master",
      paramLabel = "URL",
      description = "Spark's master. Default: local, on all cores.")
  @Nullable String master;

  @Option(names = "--ranks", paramLabel = "N", description = "Default: one for each executor.")
  @Nullable Integer ranks;

  @Option(names = "--backend", paramLabel = "NAME", description = "auto (default), nccl or tcp.")
  @Nullable BackendName backend;

  @Option(names = "--conf", paramLabel = "KEY=VALUE", description = "A Spark setting. Repeatable.")
  public Map<String, String> settings = new LinkedHashMap<>();

  /** Starts Spark. The default master gets room for the ranks, and at least that many slots. */
  SparkSession start(String name, int leastSlots) {
    SparkConf conf = new SparkConf().setAppName(name).setIfMissing("spark.ui.enabled", "false");
    settings.forEach(conf::set);
    if (master != null) {
      conf.setMaster(master);
    } else if (conf.get("spark.master", DEFAULT_MASTER).equals(DEFAULT_MASTER)) {
      int cores = Runtime.getRuntime().availableProcessors();
      conf.setMaster(
          "local[" + Math.max(Math.max(cores, leastSlots), ranks == null ? 0 : ranks) + "]");
    }
    return SparkSession.builder().config(conf).getOrCreate();
  }

  public SparkCollectives.Builder group(SparkSession spark) {
    SparkCollectives.Builder builder = SparkCollectives.builder(spark);
    if (ranks != null) {
      builder.ranks(ranks);
    }
    return backend == null ? builder : builder.backend(backend.name());
  }
}
