package io.sparknccl.internal.stage.source;

import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.table.DeviceExpression;
import io.sparknccl.internal.table.Selection;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.execution.FileSourceScanExec;
import org.apache.spark.sql.execution.FilterExec;
import org.apache.spark.sql.execution.ProjectExec;
import org.apache.spark.sql.execution.RowDataSourceScanExec;
import org.apache.spark.sql.execution.SparkPlan;

/**
 * A physical plan that only filters and projects what a scan gives.
 *
 * @param selection whose inputs are the scan's columns
 */
record ScanPlan(SparkPlan scan, Selection selection) {
  /** Declines any other plan, and expressions that the GPU does not evaluate. */
  static ScanPlan of(SparkPlan plan) {
    ScanPlan whole = walk(plan);
    if (whole.selection().columns().isEmpty()) {
      throw new SourceDeclined("the input has no columns");
    }
    return whole;
  }

  static SourceDeclined notAScan(String node) {
    return new SourceDeclined(
        "the plan has " + node + ", and is not only a scan of Parquet files or of a cached table");
  }

  private static ScanPlan walk(SparkPlan plan) {
    if (plan instanceof ProjectExec project) {
      ScanPlan below = walk(project.child());
      Expressions expressions = Expressions.on(project.child(), below.selection());
      List<DeviceExpression> columns =
          ScalaBridge.callForSeq(project, "projectList", NamedExpression.class).stream()
              .map(column -> expressions.translate((Expression) column))
              .toList();
      return new ScanPlan(below.scan(), new Selection(columns, below.selection().condition()));
    } else if (plan instanceof FilterExec filter) {
      ScanPlan below = walk(filter.child());
      Expressions expressions = Expressions.on(filter.child(), below.selection());
      DeviceExpression both = expressions.and(expressions.translate(filter.condition()));
      return new ScanPlan(below.scan(), new Selection(below.selection().columns(), both));
    } else if (plan instanceof FileSourceScanExec || plan instanceof RowDataSourceScanExec) {
      if (plan instanceof FileSourceScanExec files) {
        // Before the expression that builds that column is declined with a reason of its own.
        FilesSource.checkNoMetadata(files);
      }
      List<DeviceExpression> columns =
          IntStream.range(0, plan.schema().size())
              .<DeviceExpression>mapToObj(DeviceExpression.Input::new)
              .toList();
      return new ScanPlan(plan, new Selection(columns, null));
    }
    throw notAScan(plan.nodeName());
  }
}
