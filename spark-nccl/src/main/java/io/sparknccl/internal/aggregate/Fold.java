package io.sparknccl.internal.aggregate;

import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** How two states of an accumulator combine. Kernels know each by its code. */
public enum Fold {
  /** Of doubles. */
  SUM(0, ReduceOp.SUM),
  PRODUCT(1, ReduceOp.PROD),
  /** Of the limbs of {@link ExactAccumulator}. */
  EXACT_SUM(2, ReduceOp.SUM),
  /** Of the keys of {@link ExtremeAccumulator}. */
  MIN(3, ReduceOp.MIN),
  MAX(4, ReduceOp.MAX),
  /** Of the halves of {@link WideExtremeAccumulator}. */
  WIDE_MIN(5, null),
  WIDE_MAX(6, null);

  private final int code;
  private final @Nullable ReduceOp collective;

  Fold(int code, @Nullable ReduceOp collective) {
    this.code = code;
    this.collective = collective;
  }

  public int code() {
    return code;
  }

  /** The communicator's reduction that does the same, if there is one. */
  public Optional<ReduceOp> collective() {
    return Optional.ofNullable(collective);
  }

  public ElementType stateType() {
    return this == SUM || this == PRODUCT ? ElementType.FLOAT64 : ElementType.INT64;
  }
}
