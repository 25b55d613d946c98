package io.sparknccl.bench;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Times Spark's own sums under the RAPIDS Accelerator. That is a plugin which takes over the GPU's
 * memory and refuses a second cuDF, so it runs in a process of its own, in local mode.
 */
public final class AcceleratorPeer {
  private static final String MARK = "accelerator:";

  /** Its tuning guide's advice for one large GPU. */
  private static final List<String> SETTINGS =
      List.of(
          "spark.plugins=com.nvidia.spark.SQLPlugin",
          "spark.rapids.sql.concurrentGpuTasks=4",
          "spark.rapids.memory.pinnedPool.size=8g",
          "spark.sql.files.maxPartitionBytes=256m",
          "spark.ui.enabled=false");

  private AcceleratorPeer() {}

  /**
   * Returns the times with adaptive execution on and off, having checked the sums.
   *
   * @param more settings, which override the usual ones
   */
  static List<Benchmark.Times> run(
      Path jar, Map<String, String> more, Path table, double[] sums, double warmUp, int runs)
      throws IOException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    command.add("-cp");
    command.add(
        Arrays.stream(System.getProperty("java.class.path").split(File.pathSeparator, -1))
            .filter(entry -> !new File(entry).getName().startsWith("cudf-"))
            .collect(Collectors.joining(File.pathSeparator)));
    command.addAll(List.of("org.apache.spark.deploy.SparkSubmit", "--master", "local[*]"));
    SETTINGS.forEach(setting -> command.addAll(List.of("--conf", setting)));
    more.forEach((key, value) -> command.addAll(List.of("--conf", key + "=" + value)));
    command.addAll(List.of("--jars", jar.toString(), "--class", AcceleratorPeer.class.getName()));
    command.add(
        AcceleratorPeer.class.getProtectionDomain().getCodeSource().getLocation().toString());
    command.addAll(List.of(table.toString(), Double.toString(warmUp), Integer.toString(runs)));
    Arrays.stream(sums).mapToObj(Double::toString).forEach(command::add);
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    // The plugin only logs why it ends the process.
    builder.environment().putIfAbsent("SPARK_NCCL_LOG", "error");
    Process process = builder.start();
    List<String> lines;
    try (BufferedReader output = process.inputReader()) {
      lines = output.lines().toList();
    }
    List<Benchmark.Times> times =
        lines.stream().filter(line -> line.startsWith(MARK)).map(AcceleratorPeer::parse).toList();
    if (times.isEmpty()) {
      throw new IllegalStateException(
          "Cannot time the Accelerator:\n"
              + lines.stream().filter(l -> !l.startsWith("\t")).collect(Collectors.joining("\n")));
    }
    return times;
  }

  /** Takes the table's path, the seconds of warming up, the number of runs, and the right sums. */
  public static void main(String[] arguments) {
    double[] sums = Arrays.stream(arguments).skip(3).mapToDouble(Double::parseDouble).toArray();
    SparkSession spark = SparkSession.builder().getOrCreate();
    Benchmark<double[]> benchmark = new Benchmark<>(found -> Sums.agree(found, sums));
    Sums.addSparks(
        benchmark, "Accelerator", spark, session -> onGpu(session.read().parquet(arguments[0])));
    for (Benchmark.Times t :
        benchmark.run(Double.parseDouble(arguments[1]), Integer.parseInt(arguments[2]))) {
      System.out.println(
          MARK
              + String.join(
                  "\t", t.name(), "" + t.first(), "" + t.median(), "" + t.least(), "" + t.most()));
    }
    spark.stop();
  }

  private static Dataset<Row> onGpu(Dataset<Row> table) {
    Dataset<Row> query = Sums.query(table);
    query.collectAsList();
    String plan = query.queryExecution().executedPlan().toString();
    if (!plan.contains("GpuHashAggregate") || !plan.contains("GpuScan")) {
      throw new IllegalStateException("The Accelerator left the query to the CPU:\n" + plan);
    }
    return table;
  }

  private static Benchmark.Times parse(String line) {
    String[] fields = line.substring(MARK.length()).split("\t", -1);
    double[] millis = Arrays.stream(fields).skip(1).mapToDouble(Double::parseDouble).toArray();
    return new Benchmark.Times(fields[0], millis[0], millis[1], millis[2], millis[3]);
  }
}
