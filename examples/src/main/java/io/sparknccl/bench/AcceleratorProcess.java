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
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * Runs a program under the RAPIDS Accelerator. That is a plugin which takes over the GPU's memory
 * and refuses a second cuDF, so it gets a process of its own, in local mode and without the
 * library.
 *
 * @param settings of which {@code spark.rapids.*} and {@code spark.sql.*} override the usual ones
 */
public record AcceleratorProcess(Path jar, Map<String, String> settings) {
  private static final String MARK = "accelerator:";

  /** Its documentation's advice for one large GPU. */
  private static final List<String> USUAL =
      List.of(
          "spark.plugins=com.nvidia.spark.SQLPlugin",
          "spark.rapids.sql.concurrentGpuTasks=4",
          "spark.rapids.memory.pinnedPool.size=8g",
          "spark.sql.files.maxPartitionBytes=256m",
          "spark.sql.cache.serializer=com.nvidia.spark.ParquetCachedBatchSerializer",
          "spark.ui.enabled=false");

  /** Sends a line from the program to the process that started it. */
  public static void reply(String line) {
    System.out.println(MARK + line);
  }

  /** Hands over each {@link #reply} as it comes, and throws unless the program ends well. */
  public void run(Class<?> program, List<String> arguments, Consumer<String> replies)
      throws IOException {
    ProcessBuilder builder =
        new ProcessBuilder(command(program, arguments)).redirectErrorStream(true);
    // The plugin only logs why it ends the process.
    builder.environment().putIfAbsent("SPARK_NCCL_LOG", "error");
    Process process = builder.start();
    List<String> log = new ArrayList<>();
    try (BufferedReader output = process.inputReader()) {
      for (String line = output.readLine(); line != null; line = output.readLine()) {
        if (line.startsWith(MARK)) {
          replies.accept(line.substring(MARK.length()));
        } else if (!line.startsWith("\t")) {
          log.add(line);
        }
      }
      if (process.onExit().join().exitValue() != 0) {
        throw new IllegalStateException("Cannot time the Accelerator:\n" + String.join("\n", log));
      }
    } finally {
      process.destroy();
    }
  }

  private List<String> command(Class<?> program, List<String> arguments) {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    command.add("-cp");
    command.add(
        Arrays.stream(System.getProperty("java.class.path").split(File.pathSeparator, -1))
            .filter(entry -> !new File(entry).getName().startsWith("cudf-"))
            .collect(Collectors.joining(File.pathSeparator)));
    command.addAll(List.of("org.apache.spark.deploy.SparkSubmit", "--master", "local[*]"));
    USUAL.forEach(setting -> command.addAll(List.of("--conf", setting)));
    settings.forEach(
        (key, value) -> {
          if (key.startsWith("spark.rapids.") || key.startsWith("spark.sql.")) {
            command.addAll(List.of("--conf", key + "=" + value));
          }
        });
    command.addAll(List.of("--jars", jar.toString(), "--class", program.getName()));
    command.add(program.getProtectionDomain().getCodeSource().getLocation().toString());
    command.addAll(arguments);
    return command;
  }
}
