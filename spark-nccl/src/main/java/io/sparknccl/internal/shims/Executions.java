package io.sparknccl.internal.shims;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.function.Supplier;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.SQLExecution;
import org.apache.spark.sql.execution.SQLExecution$;
import org.jspecify.annotations.Nullable;
import scala.Function0;
import scala.Option;

/** Runs work as Spark runs a DataFrame's action. */
public final class Executions {
  private static final @Nullable Method TAGGER =
      Arrays.stream(SQLExecution$.class.getMethods())
          .filter(method -> method.getName().equals("withSessionTagsApplied"))
          .findAny()
          .orElse(null);

  private Executions() {}

  /**
   * Plans a query and runs work as its SQL execution. The work's jobs then have the session's
   * settings and tags, the SQL tab shows them, and the end completes the query's observations.
   *
   * @param action what a QueryExecutionListener is told
   */
  public static <T> T run(Dataset<?> query, String action, Supplier<T> work) {
    return SQLExecution.withNewExecutionId(query.queryExecution(), Option.apply(action), work::get);
  }

  /**
   * Runs work on an RDD with the tags by which Spark 4's {@code interruptAll} finds a session's
   * jobs.
   */
  @SuppressWarnings("unchecked")
  public static <T> T runTagged(SparkSession spark, Supplier<T> work) {
    Function0<T> body = work::get;
    return TAGGER == null
        ? work.get()
        : (T) ScalaBridge.reflect(() -> TAGGER.invoke(SQLExecution$.MODULE$, spark, body));
  }
}
