package io.sparknccl.internal.python;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.rendezvous.Sockets;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.executor.RankInput;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.api.python.PythonRunner;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * One of Spark's Python workers, while it runs a rank's function. It goes back to Spark's pool if
 * it ends in time, and is killed otherwise.
 */
final class Worker implements AutoCloseable {
  private static final Duration POLL = Duration.ofMillis(50);

  /** How long a function gets to notice that its call has failed. */
  private static final Duration GRACE = Duration.ofSeconds(1);

  /** How long a worker gets to clean up after its function has returned. */
  private static final Duration CLEANING = Duration.ofSeconds(10);

  private static final String DIED =
      "Its Python worker exited or was killed. The usual causes are a crash in a native library, and too little memory on the host.";

  private final RankInput rank;
  private final PrivateSocket socket;

  /** Completes when Spark has the worker back, or has lost it. */
  private final CompletableFuture<Void> ended = new CompletableFuture<>();

  private volatile @Nullable SocketChannel channel;
  private volatile @Nullable WorkerProcess process;
  private volatile boolean stopped;

  /**
   * Starts the worker. Call it on the task's thread.
   *
   * @param artifacts Spark's name for the folder of the job's files
   */
  Worker(RankInput rank, PythonFunction function, Option<String> artifacts) throws IOException {
    this.rank = rank;
    this.socket = new PrivateSocket();
    // Spark pools workers by environment, so no UDF's worker ever gets a CUDA context from a rank.
    function.envVars().put("SPARK_NCCL_WORKER", "1");
    for (String library : List.of("OPENBLAS", "MKL")) {
      String variable = library + "_NUM_THREADS";
      if (System.getenv(variable) == null
          && !SparkEnv.get().conf().contains("spark.executorEnv.OMP_NUM_THREADS")) {
        function.envVars().putIfAbsent(variable, Integer.toString(rank.threads()));
      }
    }
    TaskContext task = TaskContext.get();
    scala.collection.Iterator<byte[]> output;
    try {
      List<byte[]> input = List.of(bytes(ownJar()), bytes(socket.path()));
      output =
          PythonRunner.apply(function, artifacts)
              .compute(ScalaBridge.toScala(input.iterator()), task.partitionId(), task);
    } catch (Exception e) {
      socket.close();
      throw new PythonFailure("Cannot start " + function.pythonExec() + ": " + e.getMessage());
    }
    Executor asTask = rank.asTask();
    Daemons.start(
        "spark-nccl-python",
        () -> {
          try {
            // The function has no output, so this returns at its end.
            asTask.execute(output::hasNext);
            ended.complete(null);
          } catch (Throwable e) {
            ended.completeExceptionally(e);
          }
        });
    Daemons.start("spark-nccl-python-watchdog", this::watch);
  }

  /** Waits until the worker has started. */
  Link connect() throws IOException {
    SocketChannel accepted = socket.accept();
    channel = accepted;
    if (stopped) {
      accepted.close();
    }
    Link link = new Link(accepted);
    JsonNode hello = link.receive().fields();
    process = WorkerProcess.of(hello.get("pid").asLong(), hello.get("group").asLong()).orElse(null);
    return link;
  }

  /** Says why the link broke. */
  RuntimeException explain(Exception broken) {
    rank.communicator().checkHealth();
    if (Thread.currentThread().isInterrupted()) {
      return new PythonFailure("It was interrupted: " + broken);
    }
    if (channel == null && awaitEnd(GRACE)) {
      String unseen = "it cannot see the executor's socket, " + socket.path() + ".";
      String cause =
          ended.handle((none, error) -> error == null ? unseen : error.getMessage()).join();
      return new PythonFailure("Its Python worker did not start: " + cause);
    }
    return new PythonFailure(DIED);
  }

  /** Hangs up, which the worker is waiting for, and lets it end. */
  @Override
  public void close() {
    hangUp();
    // The watchdog is quicker if the call has failed.
    if (!awaitEnd(CLEANING) || ended.isCompletedExceptionally()) {
      kill();
    } else if (hasFailed()) {
      Optional.ofNullable(process).ifPresent(WorkerProcess::killOrphans);
    }
  }

  /** Ends the rank's waits for a worker that is gone, or that has no call left to work for. */
  private void watch() {
    boolean alive = true;
    while (alive && !awaitEnd(POLL)) {
      // The worker's children would keep its sockets open.
      alive =
          Optional.ofNullable(process).map(worker -> worker.handle().isAlive()).orElse(true)
              && (!hasFailed() || awaitEnd(GRACE));
    }
    if (!stopped && channel != null) {
      // The task's thread may be waiting for the other ranks.
      rank.report().accept(new PythonFailure(DIED));
    }
    if (!alive) {
      kill();
      ended.cancel(false);
    }
    hangUp();
  }

  private void hangUp() {
    stopped = true;
    socket.close();
    Optional.ofNullable(channel).ifPresent(Sockets::closeQuietly);
  }

  private void kill() {
    Optional.ofNullable(process).ifPresent(WorkerProcess::kill);
  }

  private boolean hasFailed() {
    try {
      rank.communicator().checkHealth();
      return false;
    } catch (CollectiveException failed) {
      return true;
    }
  }

  /** Spark interrupts all tasks when one has failed, which must not cut a worker's time short. */
  private boolean awaitEnd(Duration patience) {
    long deadline = System.nanoTime() + patience.toNanos();
    boolean interrupted = false;
    while (!ended.isDone() && deadline - System.nanoTime() > 0) {
      try {
        ended.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
      } catch (InterruptedException e) {
        interrupted = true;
      } catch (ExecutionException | TimeoutException | CancellationException expected) {
        // The future says which.
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
    return ended.isDone();
  }

  /** The Python package is at its root. */
  private static Path ownJar() throws URISyntaxException {
    return Path.of(Worker.class.getProtectionDomain().getCodeSource().getLocation().toURI());
  }

  private static byte[] bytes(Path path) {
    return path.toString().getBytes(UTF_8);
  }
}
