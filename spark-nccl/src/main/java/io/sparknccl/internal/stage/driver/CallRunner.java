package io.sparknccl.internal.stage.driver;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.DataFrames;
import io.sparknccl.internal.shims.Executions;
import io.sparknccl.internal.stage.sink.Outcome;
import io.sparknccl.internal.stage.storage.Jobs;
import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import java.util.function.Supplier;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a group's calls one at a time, each as a query of Spark's, and again after a loss. */
final class CallRunner {
  private static final Logger LOG = LoggerFactory.getLogger(Group.class);

  private final SparkSession spark;
  private final SparkContext context;
  private final Cluster cluster;
  private final int retries;
  private final String tag = "spark-nccl-group-" + UUID.randomUUID();
  private final AtomicInteger running = new AtomicInteger();

  /** One attempt's work. */
  interface Work {
    /**
     * Makes the attempt.
     *
     * @param planned a copy of the input that is this attempt's own
     */
    Outcome run(Dataset<Row> planned) throws AttemptFailure;
  }

  private record Call(String name, @Nullable Dataset<Row> input, Work work) {}

  CallRunner(SparkSession spark, Cluster cluster, int retries) {
    this.cluster = cluster;
    this.spark = spark;
    this.context = spark.sparkContext();
    this.retries = retries;
  }

  /**
   * @param input null where it is no DataFrame
   */
  Outcome run(String name, @Nullable Dataset<Row> input, Work work) {

    Call call = new Call(name, input, work);
    context.addJobTag(tag);
    running.incrementAndGet();
    try {
      return Jobs.cancelOnFailure(context, () -> asQuery(call, 0, null));
    } finally {
      running.decrementAndGet();
      context.removeJobTag(tag);
    }
  }

  /** Ends the calls that are reading their input, or waiting, or have yet to start their job. */
  void cancelAll() {
    if (running.get() > 0 && !context.isStopped()) {
      context.cancelJobsWithTag(tag);
      CompletableFuture.delayedExecutor(100, TimeUnit.MILLISECONDS).execute(this::cancelAll);
    }
  }

  /** Runs something once no call on the context is running. */
  <T> T alone(Supplier<T> work) {
    Lock calls = ContextState.of(context).calls();
    CancellableWait.lock(context, calls);
    try {
      return work.get();
    } finally {
      calls.unlock();
    }
  }

  private Outcome asQuery(Call call, int retry, @Nullable CollectiveException first) {
    // The SQL tab names a query after the description at its start.
    Map<String, @Nullable String> own =
        Collections.singletonMap(Jobs.DESCRIPTION, context.getLocalProperty(Jobs.DESCRIPTION));
    AtomicBoolean started = new AtomicBoolean();
    try {
      Dataset<Row> input = call.input();
      Dataset<Row> planned = input == null ? spark.emptyDataFrame() : DataFrames.unplanned(input);
      Supplier<Outcome> work =
          () -> {
            started.set(true);
            return Jobs.withProperties(
                context, own, () -> alone(() -> attempt(call, planned, retry, first)));
          };
      return Jobs.withProperties(
          context,
          Map.of(Jobs.DESCRIPTION, Jobs.describe(context, call.name())),
          () ->
              input == null
                  ? Executions.runTagged(spark, work)
                  : Executions.run(planned, call.name(), work));
    } catch (CollectiveException | SourceDeclined e) {
      throw e;
    } catch (IllegalArgumentException | IllegalStateException e) {
      throw started.get() ? e : Jobs.unreadable(e);
    } catch (Exception e) {
      throw !started.get() || e instanceof InterruptedException
          ? Jobs.unreadable(e)
          : new CollectiveException("Cannot finish " + call.name() + ": " + e, e);
    }
  }

  private Outcome attempt(
      Call call, Dataset<Row> planned, int retry, @Nullable CollectiveException first) {
    try {
      return call.work().run(planned);
    } catch (AttemptFailure failure) {
      if (!failure.isRetriable()) {
        throw failure.report();
      }
      CollectiveException earliest = first == null ? failure.report() : first;
      if (retry == retries) {
        throw earliest;
      }
      LOG.warn("Starting {} again: {}", call.name(), failure.report().getMessage());
      cluster.awaitRemoval(failure.lostExecutors());
      // An observation takes the metrics of the first query that ends, and this one's may be
      // incomplete. So the next attempt runs inside it.
      return asQuery(call, retry + 1, earliest);
    } catch (CollectiveException e) {
      Optional.ofNullable(first).ifPresent(e::addSuppressed);
      throw e;
    }
  }
}
