package io.sparknccl.cli;

import static java.util.Objects.requireNonNull;

import java.io.PrintWriter;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

@Command(
    name = "doctor",
    description = "Examine the cluster, time an all-reduce, and say how to fix what is wrong.")
final class DoctorCommand implements Callable<Integer> {
  @Mixin ClusterOptions cluster = new ClusterOptions();
  @Spec @Nullable CommandSpec spec;

  @Override
  public Integer call() {
    CommandSpec command = requireNonNull(spec);
    SparkSession spark = cluster.start(command.qualifiedName(), 1);
    try {
      return print(cluster.group(spark).doctor().collectAsList(), command.commandLine().getOut());
    } finally {
      spark.stop();
    }
  }

  private static int print(List<Row> report, PrintWriter out) {
    String place = "";
    for (Row row : report) {
      if (!row.getString(0).equals(place)) {
        place = row.getString(0);
        out.println(place);
      }
      out.printf("  %-7s  %-13s  %s%n", row.getString(2), row.getString(1), row.getString(3));
    }
    List<String> fixes =
        report.stream()
            .filter(row -> !row.isNullAt(4))
            .map(row -> row.getString(4))
            .distinct()
            .toList();
    if (!fixes.isEmpty()) {
      out.printf("%nThese settings would help:%n");
      fixes.forEach(fix -> out.println("  " + fix));
    }
    return report.stream().anyMatch(row -> row.getString(2).equals("error")) ? 1 : 0;
  }
}
