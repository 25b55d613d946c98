package io.sparknccl.internal.calls;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.aggregate.query.SplitQuery;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.stage.driver.Group;
import io.sparknccl.internal.stage.executor.BackendProvider;
import io.sparknccl.internal.stage.executor.GroupSpec;
import io.sparknccl.internal.stage.sink.Results;
import io.sparknccl.internal.stage.source.InputRows;
import io.sparknccl.internal.stage.source.SourceChoice;
import io.sparknccl.internal.stage.storage.Jobs;
import java.util.Optional;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Runs an aggregate query on the ranks where it can, and otherwise leaves it to Spark. */
public final class QueryCall {

  private QueryCall() {}

  public static Dataset<Row> run(Group group, Dataset<Row> query) {
    InputRows.checkNotStreaming(query, "aggregate");
    BackendProvider backend = group.spec().backend();
    if (!backend.hasTables()) {
      return group.leaveToSpark(query, noGpu(backend));
    }
    try {
      SplitQuery split = SplitQuery.of(query);
      Dataset<Row> measured = group.call(split.input(), new GroupByProgram(split.groupBy()));
      // Spark does not shuffle what it knows to be one partition.
      boolean single = split.reorders() && Results.partitions(measured) == 1;
      return Results.derived(measured, split.finish(single ? measured.coalesce(1) : measured));
    } catch (SourceDeclined e) {
      return group.leaveToSpark(query, e.reason());
    } catch (CollectiveException e) {
      if (backend.isOutOfMemory(e)) {
        return group.leaveToSpark(query, SourceDeclined.full(e).reason());
      }
      if (!Jobs.isUnreadable(e)) {
        throw e;
      }
      // With the whole query in view, Spark's optimiser may never evaluate that value.
      return group.leaveToSpark(query, badInput(e));
    }
  }

  /** Says what {@link #run} would do. Without GPUs it also says what GPUs would do. */
  public static String explain(Group group, Dataset<Row> query) {
    InputRows.checkNotStreaming(query, "aggregate");
    GroupSpec spec = group.spec();
    String left =
        spec.settings().fallback()
            ? "Spark runs the whole query"
            : "The call fails, since "
                + Settings.FALLBACK
                + " is false and only Spark can run the query";
    boolean onGpus = spec.backend().hasTables();
    String plan;
    try {
      plan = describe(SplitQuery.of(query), onGpus ? spec.obstacle() : Optional.empty());
    } catch (SourceDeclined e) {
      plan = left + ", because " + e.reason() + ".";
    }
    return onGpus
        ? plan
        : "%s, because %s. With GPUs:\n%s".formatted(left, noGpu(spec.backend()), plan);
  }

  private static String describe(SplitQuery split, Optional<String> obstacle) {
    SourceChoice choice;
    try {
      choice = SourceChoice.of(split.input(), obstacle);
    } catch (Exception e) {
      // Spark's optimiser evaluates constants and local rows.
      throw new SourceDeclined(badInput(e).lines().findFirst().orElseThrow());
    }
    String reader =
        choice.tables() == null
            ? "Spark computes and packs the aggregate's input."
            : "The GPUs read, filter and project the aggregate's input.";
    return String.join(
        "\n",
        "The rows come from "
            + (choice.triesPlugin()
                ? "the plugin source if the Accelerator's plan ends on the GPU, and otherwise from "
                : "")
            + choice.note()
            + ".",
        reader,
        "The GPUs compute " + split.describeAggregate() + ".",
        "Spark evaluates " + Messages.list(split.describeRest()) + ".");
  }

  private static String noGpu(BackendProvider backend) {
    return "the " + backend.name() + " back end has no GPUs";
  }

  private static String badInput(Exception error) {
    return "its input has an error: " + ExceptionUtils.getRootCauseMessage(error);
  }
}
