package io.sparknccl.internal.settings;

import io.sparknccl.internal.rendezvous.Messages;
import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/**
 * A group's {@code spark.nccl.*} settings, checked.
 *
 * @param ranks 0 for one on each executor
 * @param threads 0 for the cores that a rank has
 * @param driverMakesId whether the driver should try to make ncclUniqueIds
 * @param driverResultBytes the size up to which the row of an allReduce is kept on the driver
 * @param trainingBytes the most memory that a rank may use for a fit, or 0 for all that it has
 * @param rowsOnly whether calls must take the rows source
 * @param fallback whether Spark may run a query that the ranks cannot
 */
public record Settings(
    int ranks,
    String backend,
    Duration timeout,
    int retries,
    int threads,
    boolean driverMakesId,
    long driverResultBytes,
    long trainingBytes,
    boolean strict,
    boolean rowsOnly,
    boolean fallback,
    PackGpu packGpu,
    PoolOptions pool,
    Network network,
    TcpOptions tcp)
    implements Serializable {
  public static final String RANKS = "spark.nccl.ranks";
  public static final String BACKEND = "spark.nccl.backend";
  public static final String SOURCE = "spark.nccl.source";
  public static final String FALLBACK = "spark.nccl.fallback";
  public static final String TIMEOUT = "spark.nccl.timeout";
  public static final String ALLOW_UNENCRYPTED = "spark.nccl.allowUnencrypted";
  public static final String AUTO = "auto";
  public static final String NCCL = "nccl";
  public static final String TCP = "tcp";

  private static final Duration LONGEST_TIMEOUT = Duration.ofDays(365);

  /** Whether the tasks that read the input keep the GPU that Spark's settings give a task. */
  public enum PackGpu {
    /** Where the input runs the user's code. */
    AUTO,
    TRUE,
    FALSE
  }

  /** A port of 0 is any free one. */
  public record Network(int driverPort, int rankPort, int portRetries, boolean allowUnencrypted)
      implements Serializable {}

  /** Reads a session's settings, with some overridden. */
  public static Settings of(SparkSession spark, Map<String, String> overrides) {
    return read(key -> overrides.getOrDefault(key, spark.conf().get(key, (String) null)));
  }

  /**
   * Reads the settings.
   *
   * @param lookup gives a setting's value, or null
   */
  public static Settings read(Function<String, @Nullable String> lookup) {
    Source source = new Source(lookup);
    String algorithm = source.choice("spark.nccl.tcp.algorithm", AUTO, "ring", "tree");
    return new Settings(
        source.number(RANKS, 1, 0),
        source.choice(BACKEND, AUTO, NCCL, TCP),
        source.timeout(),
        source.number("spark.nccl.retries", 0, 2),
        source.number("spark.nccl.threads", 1, 0),
        source.choice("spark.nccl.idSource", AUTO, "rank0").equals(AUTO),
        source.bytes("spark.nccl.driverResultSize", "16m"),
        source.bytes("spark.nccl.ml.memoryPerRank", "0"),
        source.flag("spark.nccl.strict"),
        source.choice(SOURCE, AUTO, "rows").equals("rows"),
        source.choice(FALLBACK, "true", "false").equals("true"),
        PackGpu.valueOf(
            source.choice("spark.nccl.pack.gpu", AUTO, "true", "false").toUpperCase(Locale.ROOT)),
        new PoolOptions(
            source.choice("spark.nccl.gpu.pool", "true", "false").equals("true"),
            source.bytes(PoolOptions.LIMIT, "0")),
        new Network(
            source.port("spark.nccl.port"),
            source.port("spark.nccl.tcp.port"),
            source.number("spark.port.maxRetries", 0, 16),
            source.flag(ALLOW_UNENCRYPTED)),
        new TcpOptions(
            TcpOptions.Algorithm.valueOf(algorithm.toUpperCase(Locale.ROOT)),
            source.number("spark.nccl.tcp.treeArity", 1, TcpOptions.DEFAULT.treeArity()),
            source.number("spark.nccl.tcp.streams", 1, TcpOptions.DEFAULT.streams())));
  }

  public Settings withRanks(int count) {
    return new Settings(
        count,
        backend,
        timeout,
        retries,
        threads,
        driverMakesId,
        driverResultBytes,
        trainingBytes,
        strict,
        rowsOnly,
        fallback,
        packGpu,
        pool,
        network,
        tcp);
  }

  private record Source(Function<String, @Nullable String> lookup) {
    Optional<String> text(String key) {
      return Optional.ofNullable(lookup.apply(key)).map(String::strip);
    }

    /** The first choice is the default. */
    String choice(String key, String... choices) {
      String value = text(key).orElse(choices[0]).toLowerCase(Locale.ROOT);
      if (!List.of(choices).contains(value)) {
        throw invalid(key, "one of " + Messages.list(List.of(choices)));
      }
      return value;
    }

    int number(String key, int least, int fallback) {
      Optional<String> text = text(key);
      if (text.isPresent()
          && (!text.get().matches("\\d{1,9}") || Integer.parseInt(text.get()) < least)) {
        throw invalid(key, "a whole number from " + least);
      }
      return text.map(Integer::parseInt).orElse(fallback);
    }

    boolean flag(String key) {
      return choice(key, "false", "true").equals("true");
    }

    int port(String key) {
      int port = number(key, 0, 0);
      if (port > 65535) {
        throw invalid(key, "a port from 1 to 65535, or 0 for any");
      }
      return port;
    }

    long bytes(String key, String fallback) {
      try {
        return JavaUtils.byteStringAsBytes(text(key).orElse(fallback));
      } catch (IllegalArgumentException e) {
        throw invalid(key, "a size such as 0, 512k or 16m");
      }
    }

    Duration timeout() {
      String text = text(TIMEOUT).orElse("5min");
      long millis;
      try {
        millis = JavaUtils.timeStringAsMs(text.matches("\\d+") ? text + "s" : text);
      } catch (NumberFormatException e) {
        millis = 0;
      }
      if (millis <= 0 || millis > LONGEST_TIMEOUT.toMillis()) {
        throw invalid(TIMEOUT, "a time from 1ms to 365d, such as 90s or 5min");
      }
      return Duration.ofMillis(millis);
    }

    IllegalArgumentException invalid(String key, String expected) {
      return new IllegalArgumentException(
          "Invalid value \"" + lookup.apply(key) + "\" for " + key + ": use " + expected + ".");
    }
  }
}
