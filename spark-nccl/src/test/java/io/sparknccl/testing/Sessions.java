package io.sparknccl.testing;

import io.sparknccl.internal.stage.driver.SharedGroups;
import io.sparknccl.spark.SparkCollectives;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.spark.sql.SparkSession;

/**
 * The one SparkSession of the test JVM, restarted when a test needs another kind.
 *
 * <p>On NCCL the executors share GPU 0, which needs the environment of {@code bin/share-gpu}.
 */
public final class Sessions {
  public static final String BACKEND = System.getProperty("sparknccl.test.backend", "tcp");
  public static final boolean ON_GPU = BACKEND.equals("nccl");
  public static final int EXECUTORS = ON_GPU ? 4 : 3;
  public static final int MOST_RANKS = ON_GPU ? 4 : 7;

  /** Whether to leave out repeats of a test, which {@code bin/test --full} runs. */
  public static final boolean QUICK = Boolean.getBoolean("sparknccl.test.quick");

  private static final Map<List<Object>, SparkCollectives> GROUPS = new HashMap<>();
  private static SparkSession session;
  private static Map<String, String> settings;

  private Sessions() {}

  /** The rank counts of the contract. */
  public static IntStream sizes() {
    if (ON_GPU) {
      return IntStream.of(1, 2, MOST_RANKS);
    }
    return QUICK ? IntStream.of(1, 3) : IntStream.of(1, 2, 3, 4, MOST_RANKS);
  }

  /** The quickest session that has room for all {@link #sizes}. */
  public static SparkSession contract() {
    return ON_GPU ? cluster() : with(Map.of("spark.master", "local[" + MOST_RANKS + "]"));
  }

  /** Executor processes of two cores, each with one GPU address, real or not. */
  public static SparkSession cluster() {
    return cluster(EXECUTORS, Map.of());
  }

  /** As {@link #cluster()}, with other settings. */
  public static SparkSession cluster(int executors, Map<String, String> more) {
    Map<String, String> cluster = new HashMap<>();
    cluster.put(
        "spark.master", "local-cluster[%d,2,%d]".formatted(executors, ON_GPU ? 4096 : 1024));
    cluster.put("spark.executor.cores", "2");
    cluster.put("spark.executor.memory", ON_GPU ? "4g" : "1g");
    cluster.put("spark.executor.extraClassPath", System.getProperty("java.class.path"));
    cluster.put(
        "spark.executor.extraJavaOptions",
        "-ea -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m");
    cluster.put("spark.serializer", "org.apache.spark.serializer.KryoSerializer");

    cluster.put("spark.worker.resource.gpu.discoveryScript", discoveryScript().toString());
    for (String role : List.of("worker", "executor", "task")) {
      cluster.put("spark." + role + ".resource.gpu.amount", "1");
    }
    cluster.putAll(more);
    return with(cluster);
  }

  public static synchronized SparkSession with(Map<String, String> wanted) {
    if (!wanted.equals(settings)) {
      stop();
      SparkSession.Builder builder =
          SparkSession.builder()
              .appName("spark-nccl tests")
              .config("spark.ui.enabled", "false")
              .config("spark.sql.ansi.enabled", "true")
              .config("spark.sql.shuffle.partitions", "4")
              .config("spark.nccl.backend", BACKEND)
              .config("spark.nccl.timeout", "60s");
      wanted.forEach(builder::config);
      session = builder.getOrCreate();
      settings = wanted;
    }
    return session;
  }

  public static synchronized void stop() {
    closeGroups();
    if (session != null) {
      session.stop();
    }
    session = null;
    settings = null;
  }

  /** A group that tests share, so that most calls find a warm communicator. */
  public static synchronized SparkCollectives group(SparkSession spark, int ranks) {
    return GROUPS.computeIfAbsent(
        List.of(spark, ranks), key -> SparkCollectives.builder(spark).ranks(ranks).build());
  }

  public static synchronized void closeGroups() {
    GROUPS.values().forEach(SparkCollectives::close);
    GROUPS.clear();
    SharedGroups.closeIdle();
  }

  /** Returns a group built under some settings. The caller closes it. */
  public static SparkCollectives group(
      SparkSession spark, int ranks, Map<String, String> overrides) {
    SparkSession own = spark.newSession();
    overrides.forEach((key, value) -> own.conf().set(key, value));
    return SparkCollectives.builder(own).ranks(ranks).build();
  }

  static Path discoveryScript() {
    return Scripts.DISCOVERY;
  }

  private static final class Scripts {
    static final Path DISCOVERY = create();

    private static Path create() {
      try {
        // Workers look for the executors' jars here, and need the folder even if it is empty.
        Files.createDirectories(Path.of(System.getenv("SPARK_HOME"), "jars"));
        Path script = Files.createTempFile("gpus", ".sh");
        Files.writeString(
            script, "#!/bin/sh\necho '{\"name\": \"gpu\", \"addresses\": [\"0\"]}'\n");
        script.toFile().setExecutable(true);
        script.toFile().deleteOnExit();
        return script;
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
