package io.sparknccl.internal.table;

import io.sparknccl.internal.shims.Trees;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.types.IntegralType;
import org.apache.spark.sql.types.NumericType;

/** What an overflow or a division by zero gives. Kernels know each by its code. */
public enum OnError {
  /** The low bits of the result, as integers do outside ANSI mode. */
  WRAP(0),
  NULL(1),
  /** Spark would throw, so the GPU declines the work and leaves the error to Spark. */
  DECLINE(2);

  private final int code;

  OnError(int code) {
    this.code = code;
  }

  public int code() {
    return code;
  }

  /** Returns what Spark's own expression does. */
  public static OnError of(Expression e) {
    boolean wraps = e.dataType() instanceof IntegralType;
    return switch (Trees.evalMode(e)) {
      case "TRY" -> NULL;
      case "LEGACY" -> wraps ? WRAP : e.dataType() instanceof NumericType ? NULL : DECLINE;
      default -> DECLINE;
    };
  }
}
