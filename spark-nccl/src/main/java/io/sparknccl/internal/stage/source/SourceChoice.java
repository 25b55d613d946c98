package io.sparknccl.internal.stage.source;

import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.Accelerator;
import io.sparknccl.internal.shims.DataFrames;
import io.sparknccl.internal.shims.Plans;
import io.sparknccl.internal.table.Selection;
import java.util.Optional;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.trees.UnaryLike;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.datasources.HadoopFsRelation;
import org.apache.spark.sql.execution.datasources.LogicalRelation;
import org.jspecify.annotations.Nullable;

/**
 * How a call's rows reach its ranks, as the driver decides from the plan.
 *
 * @param tables null where a pack job must read the rows
 * @param cached the table that the input selects from, if it does nothing else
 * @param triesPlugin whether the RAPIDS Accelerator's tables come before rows, if it makes any
 */
public record SourceChoice(
    SourceNote note,
    @Nullable TableSource tables,
    @Nullable CachedTable cached,
    boolean triesPlugin) {
  /**
   * Chooses the fastest source that the plan allows.
   *
   * @param input as {@link DataFrames#unplanned} returns it
   * @param obstacle why the ranks cannot take cuDF tables, if they cannot
   */
  public static SourceChoice of(Dataset<Row> input, Optional<String> obstacle) {
    return input.sparkSession().withActive(() -> choose(input, obstacle));
  }

  /** See {@link TableSource#mixed}. */
  public SourceChoice mixed() {
    return new SourceChoice(note, tables == null ? null : tables.mixed(), cached, triesPlugin);
  }

  /** The same input through a pack job, after the ranks have declined its tables. */
  public SourceChoice declined(String reason) {
    return packed(cached, reason);
  }

  private static SourceChoice choose(Dataset<Row> input, Optional<String> obstacle) {
    QueryExecution query = input.queryExecution();

    LogicalPlan leaf = query.optimizedPlan();
    while (leaf instanceof Project || leaf instanceof Filter) {
      leaf = (LogicalPlan) ((UnaryLike<?>) leaf).child();
    }
    CachedTable cached = CachedRelation.behind(leaf);
    if (cached != null && !cached.isOpen()) {
      return packed(null, "the table is no longer cached");
    }
    if (obstacle.isPresent()) {
      return packed(cached, obstacle.get());
    }
    try {
      if (cached == null
          && !(leaf instanceof LogicalRelation scan
              && scan.relation() instanceof HadoopFsRelation)) {
        throw ScanPlan.notAScan(leaf.nodeName());
      }
      ScanPlan plan = ScanPlan.of(query.sparkPlan());
      return cached == null
          ? new SourceChoice(
              new SourceNote(SourceNote.FILES, ""), FilesSource.of(plan), null, false)
          : onCache(cached, plan.selection());
    } catch (SourceDeclined e) {
      // If its tables are declined the plan runs again, and an observation would count twice.
      boolean triesPlugin =
          cached == null
              && !input.schema().isEmpty()
              && Accelerator.isIn(input.sparkSession().sparkContext())
              && !Plans.observes(query.optimizedPlan());
      return new SourceChoice(packed(cached, e.reason()).note(), null, cached, triesPlugin);
    }
  }

  private static SourceChoice onCache(CachedTable table, Selection selection) {
    return new SourceChoice(
        new SourceNote(SourceNote.CACHE, ""), table.source(selection), table, false);
  }

  private static SourceChoice packed(@Nullable CachedTable cached, String reason) {
    SourceNote note =
        cached == null
            ? new SourceNote(SourceNote.ROWS, reason)
            : new SourceNote(SourceNote.CACHE, "Spark packs the host's copy, because " + reason);
    return new SourceChoice(note, null, cached, false);
  }
}
