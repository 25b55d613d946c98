package io.sparknccl.bench;

import io.sparknccl.ElementType;
import io.sparknccl.cli.GroupCommand;
import io.sparknccl.spark.SparkCollectives;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "collectives",
    sortOptions = false,
    description = "Verify and time raw collectives inside one stage, with nccl-tests' columns.")
final class CollectivesBench extends GroupCommand {
  enum Precision {
    FLOAT32,
    FLOAT64
  }

  @Option(
      names = "--collectives",
      paramLabel = "NAME",
      split = ",",
      defaultValue = "all_reduce",
      description =
          "all_reduce (default), reduce, broadcast, all_gather, reduce_scatter, all_to_all.")
  List<BenchedCollective> collectives = new ArrayList<>();

  @Option(
      names = "--sizes",
      paramLabel = "BYTES",
      split = ",",
      converter = ByteSize.class,
      defaultValue = "1k,4k,16k,64k,256k,1m,4m,16m,64m",
      description = "Default: ${DEFAULT-VALUE}.")
  List<Long> sizes = new ArrayList<>();

  @Option(names = "--type", paramLabel = "NAME", description = "float64 (default) or float32.")
  Precision type = Precision.FLOAT64;

  @Option(names = "--in-place", description = "Use one buffer. all_to_all cannot.")
  boolean inPlace;

  @Option(
      names = "--seconds",
      paramLabel = "S",
      description = "To warm up, and again to measure, each size. Default: 0.5.")
  double seconds = 0.5;

  @Option(names = "--json", description = "Print one JSON object for each line of the table.")
  boolean json;

  @Override
  protected int run(SparkSession spark, SparkCollectives group, PrintWriter out) {
    Sweep sweep = new Sweep(collectives, sizes, ElementType.valueOf(type.name()), inPlace, seconds);
    Dataset<Row> figures = group.mapRanks(spark.emptyDataFrame(), Sweep.SCHEMA, sweep);
    List<Row> rows = figures.collectAsList();
    if (json) {
      figures
          .withColumn("ranks", org.apache.spark.sql.functions.lit(group.ranks()))
          .withColumn("backend", org.apache.spark.sql.functions.lit(group.backend()))
          .toJSON()
          .collectAsList()
          .forEach(out::println);
    } else {
      out.println("# " + group + (inPlace ? ", in place" : ", out of place"));
      print(rows, out);
    }
    return rows.stream().anyMatch(row -> !row.isNullAt(7) && row.getLong(7) > 0) ? 1 : 0;
  }

  private static void print(List<Row> rows, PrintWriter out) {
    out.printf(
        "# %-14s %12s %12s %8s %11s %12s %12s %6s%n",
        "collective",
        "size (B)",
        "count",
        "type",
        "time (us)",
        "algbw (GB/s)",
        "busbw (GB/s)",
        "wrong");
    for (Row row : rows) {
      out.printf(
          Locale.ROOT,
          "  %-14s %12d %12d %8s %11.1f",
          row.get(0),
          row.getLong(1),
          row.getLong(2),
          row.get(3),
          row.getDouble(4));
      if (!row.getString(0).equals(Sweep.REGISTER)) {
        out.printf(
            Locale.ROOT, " %12.2f %12.2f %6d", row.getDouble(5), row.getDouble(6), row.getLong(7));
      }
      out.println();
    }
  }
}
