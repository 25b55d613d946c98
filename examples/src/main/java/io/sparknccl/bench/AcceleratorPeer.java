package io.sparknccl.bench;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Times Spark's own sums under the RAPIDS Accelerator, in an {@link AcceleratorProcess}. */
public final class AcceleratorPeer {
  private AcceleratorPeer() {}

  /** Returns the times with adaptive execution on and off, having checked the sums. */
  static List<Benchmark.Times> run(
      Path jar, Map<String, String> settings, Path table, double[] sums, double warmUp, int runs)
      throws IOException {
    List<String> arguments =
        new ArrayList<>(List.of(table.toString(), Double.toString(warmUp), Integer.toString(runs)));
    Arrays.stream(sums).mapToObj(Double::toString).forEach(arguments::add);
    List<Benchmark.Times> times = new ArrayList<>();
    new AcceleratorProcess(jar, settings)
        .run(AcceleratorPeer.class, arguments, line -> times.add(parse(line)));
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
      AcceleratorProcess.reply(
          String.join(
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
    String[] fields = line.split("\t", -1);
    double[] millis = Arrays.stream(fields).skip(1).mapToDouble(Double::parseDouble).toArray();
    return new Benchmark.Times(fields[0], millis[0], millis[1], millis[2], millis[3]);
  }
}
