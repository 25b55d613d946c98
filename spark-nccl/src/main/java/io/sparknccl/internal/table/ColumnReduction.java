package io.sparknccl.internal.table;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import ai.rapids.cudf.Scalar;
import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.cuda.CudfMemory;
import java.util.Optional;

/**
 * Reduces columns that may have nulls. A null becomes the reduction's neutral value, and the same
 * launch counts the ranks that have a value in each row.
 */
public final class ColumnReduction {
  /** One of the communicator's reducing calls. */
  public interface Call {
    void run(Buffer send, Buffer receive, ReduceOp op);
  }

  private ColumnReduction() {}

  public static ColumnVector run(
      Communicator comm, ColumnView column, ReduceOp op, long resultRows, Call call) {
    DType type = column.getType();
    // NCCL has no 16-bit integers.
    DType wide =
        type.equals(DType.INT16) ? DType.INT32 : type.equals(DType.UINT16) ? DType.UINT32 : type;
    ElementType element = elementType(wide);
    try (Closer closer = new Closer()) {
      // The data address of a sliced view is wrong: cuDF adds its offset in rows as if in bytes.
      // A vector has no offset, and for one this is no copy.
      ColumnVector values =
          closer.add(wide.equals(type) ? column.copyToColumnVector() : column.castTo(wide));
      if (values.getNullCount() > 0) {
        values = closer.add(values.replaceNulls(closer.add(neutral(element, op))));
      }
      // A byte is enough to tell whether any rank has a value.
      boolean averaging = op == ReduceOp.AVG;
      DType countType = averaging ? DType.INT32 : DType.INT8;
      ColumnVector present = closer.add(closer.add(column.isNotNull()).castTo(countType));

      Operand totals = new Operand(values, resultRows, closer);
      Operand counts = new Operand(present, resultRows, closer);
      Cuda.DEFAULT_STREAM.sync();
      comm.group(
          () -> {
            call.run(totals.send, totals.receive, averaging ? ReduceOp.SUM : op);
            call.run(counts.send, counts.receive, averaging ? ReduceOp.SUM : ReduceOp.MAX);
          });

      ColumnVector reduced = totals.result;
      if (averaging) {
        reduced =
            closer.add(reduced.div(closer.add(counts.result.castTo(divisorType(wide))), wide));
      }
      ColumnVector valid = closer.add(counts.result.castTo(DType.BOOL8));
      return valid.ifElse(closer.add(reduced.castTo(type)), closer.add(Scalar.fromNull(type)));
    }
  }

  /** The count must not wrap in eight bits, nor make an unsigned division signed. */
  private static DType divisorType(DType type) {
    return type.getSizeInBytes() == 1 ? DType.INT32 : type;
  }

  private static ElementType elementType(DType type) {
    return switch (type.getTypeId()) {
      case INT8 -> ElementType.INT8;
      case UINT8 -> ElementType.UINT8;
      case INT32 -> ElementType.INT32;
      case UINT32 -> ElementType.UINT32;
      case INT64 -> ElementType.INT64;
      case UINT64 -> ElementType.UINT64;
      case FLOAT32 -> ElementType.FLOAT32;
      case FLOAT64 -> ElementType.FLOAT64;
      default ->
          throw new IllegalArgumentException(
              "Cannot reduce a cuDF column of type "
                  + type
                  + ": cast it to an integer or floating-point type.");
    };
  }

  private static Scalar neutral(ElementType type, ReduceOp op) {
    int bits = Byte.SIZE * type.bytes();
    boolean unsigned =
        type == ElementType.UINT8 || type == ElementType.UINT32 || type == ElementType.UINT64;
    long least = unsigned ? 0 : -1L << (bits - 1);
    long whole =
        switch (op) {
          case SUM, AVG -> 0;
          case PROD -> 1;
          case MIN -> ~least;
          case MAX -> least;
        };
    double real = op == ReduceOp.MIN || op == ReduceOp.MAX ? Double.NaN : (double) whole;
    return switch (type) {
      case INT8 -> Scalar.fromByte((byte) whole);
      case UINT8 -> Scalar.fromUnsignedByte((byte) whole);
      case INT32 -> Scalar.fromInt((int) whole);
      case UINT32 -> Scalar.fromUnsignedInt((int) whole);
      case INT64 -> Scalar.fromLong(whole);
      case UINT64 -> Scalar.fromUnsignedLong(whole);
      case FLOAT32 -> Scalar.fromFloat((float) real);
      default -> Scalar.fromDouble(real);
    };
  }

  /** A column without nulls, and the new one that its reduction goes into. */
  private static final class Operand {
    final Buffer send;
    final Buffer receive;
    final ColumnVector result;

    Operand(ColumnVector column, long resultRows, Closer closer) {
      ElementType type = elementType(column.getType());
      this.send = DeviceBuffers.reading(column.getData(), type, column.getRowCount());
      DeviceMemoryBuffer memory = CudfMemory.allocate(resultRows * type.bytes());
      this.result =
          closer.add(
              new ColumnVector(column.getType(), resultRows, Optional.of(0L), memory, null, null));
      this.receive = closer.add(DeviceBuffers.writing(memory, type, resultRows));
    }
  }
}
