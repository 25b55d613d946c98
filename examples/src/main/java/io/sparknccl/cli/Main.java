package io.sparknccl.cli;

import io.sparknccl.bench.BenchCommand;
import io.sparknccl.cli.input.InputException;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ScopeType;

/** The entry point that spark-submit runs. */
@Command(
    name = "spark-nccl",
    description = "Collectives across GPUs in Apache Spark.",
    subcommands = {
      DemoCommand.class,
      ReduceCommand.class,
      TrainCommand.class,
      BenchCommand.class,
      DoctorCommand.class
    })
public final class Main {
  @CommandLine.Option(
      names = {"-h", "--help"},
      usageHelp = true,
      scope = ScopeType.INHERIT,
      description = "Show this help.")
  boolean help;

  private Main() {}

  public static void main(String[] arguments) {
    System.exit(commandLine().execute(arguments));
  }

  static CommandLine commandLine() {
    return new CommandLine(new Main())
        .setCaseInsensitiveEnumValuesAllowed(true)
        .setExpandAtFiles(false)
        .setUsageHelpWidth(100)
        .setExecutionExceptionHandler(
            (error, command, parsed) -> {
              command.getErr().println(explain(error));
              if (System.getenv("SPARK_NCCL_LOG") != null) {
                error.printStackTrace(command.getErr());
              }
              return 1;
            });
  }

  /**
   * Returns the message that names the cause, without the stack traces that Spark puts in its own.
   */
  private static String explain(Throwable error) {
    Throwable best = error;
    for (Throwable cause = error; cause != null; cause = cause.getCause()) {
      if (cause instanceof InputException
          || String.valueOf(best.getMessage()).contains("\n\tat ")) {
        best = cause;
      }
    }
    String message = best.getMessage() == null ? best.toString() : best.getMessage();
    return message.split("\n\tat ", 2)[0];
  }
}
