package io.sparknccl.internal.shims;

import java.util.List;
import java.util.Optional;
import org.apache.spark.SparkContext;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.sql.catalyst.expressions.PythonUDF;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;

/** Reads what Spark 4's Connect server says, whose classes the oldest Spark does not have. */
public final class ConnectServer {
  private static final String OPERATION = "SparkConnect_OperationTag_User_";

  /** A {@code mapInArrow}, taken apart. */
  public record Mapping(PythonFunction function, LogicalPlan input) {}

  private ConnectServer() {}

  /** Returns the job tag of the operation that this thread executes, which names its session. */
  public static Optional<String> currentOperation(SparkContext context) {
    return ScalaBridge.callForSeq(context, "getJobTags", String.class).stream()
        .filter(tag -> tag.startsWith(OPERATION))
        .findAny();
  }

  public static boolean closesSessionOf(String operation, SparkListenerEvent event) {
    return event.getClass().getName().endsWith(".SparkListenerConnectSessionClosed")
        && operation.startsWith(
            OPERATION
                + ScalaBridge.call(event, "userId", List.of())
                + "_Session_"
                + ScalaBridge.call(event, "sessionId", List.of())
                + "_");
  }

  public static Mapping mapping(LogicalPlan plan) {
    return new Mapping(
        ((PythonUDF) plan.productElement(0)).func(), (LogicalPlan) plan.productElement(2));
  }
}
