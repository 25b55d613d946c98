package io.sparknccl.cli;

import static java.util.Objects.requireNonNull;

import io.sparknccl.spark.SparkCollectives;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.concurrent.Callable;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

/** A command that starts Spark and a group of ranks, and stops both however it ends. */
public abstract class GroupCommand implements Callable<Integer> {
  @Mixin protected ClusterOptions cluster = new ClusterOptions();
  @Spec @Nullable CommandSpec spec;

  @Override
  public final Integer call() throws IOException {
    CommandSpec command = requireNonNull(spec);
    SparkSession spark = cluster.start(command.qualifiedName(), leastSlots());
    try (SparkCollectives group = group(spark)) {
      return run(spark, group, command.commandLine().getOut());
    } finally {
      spark.stop();
    }
  }

  /** Does the command's work, and returns the exit status. */
  protected abstract int run(SparkSession spark, SparkCollectives group, PrintWriter out)
      throws IOException;

  /** The slots that the default master must have. */
  protected int leastSlots() {
    return 1;
  }

  protected SparkCollectives group(SparkSession spark) {
    return cluster.group(spark).build();
  }
}
