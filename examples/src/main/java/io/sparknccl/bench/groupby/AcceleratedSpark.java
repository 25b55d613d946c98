package io.sparknccl.bench.groupby;

import io.sparknccl.bench.AcceleratorProcess;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;
import org.apache.spark.sql.SparkSession;

/** Runs a {@link SparkPeer} in the Accelerator's process. */
public final class AcceleratedSpark {
  record Job(List<Trial> trials, Repeats repeats) {}

  private AcceleratedSpark() {}

  static void run(AcceleratorProcess process, Job job, Consumer<Outcome> report)
      throws IOException {
    Path file = Files.createTempFile("spark-nccl-bench", ".json");
    try {
      Files.writeString(file, Json.write(job));
      process.run(
          AcceleratedSpark.class,
          List.of(file.toString()),
          line -> report.accept(Json.read(line, Outcome.class)));
    } finally {
      Files.delete(file);
    }
  }

  /** Takes the path of a job. */
  public static void main(String[] arguments) throws IOException {
    Job job = Json.read(Files.readString(Path.of(arguments[0])), Job.class);
    SparkSession spark = SparkSession.builder().getOrCreate();
    try {
      new SparkPeer(Contestant.ACCELERATOR, spark, job.repeats())
          .run(job.trials(), outcome -> AcceleratorProcess.reply(Json.write(outcome)));
    } finally {
      spark.stop();
    }
  }
}
