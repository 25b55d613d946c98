package io.sparknccl.internal.tcp;

import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import java.nio.ByteBuffer;

/** NCCL's arithmetic on host memory, for one type and reduction. */
final class Reducer {
  private final ElementType type;
  private final ReduceOp op;
  private final int ranks;

  Reducer(ElementType type, ReduceOp op, int ranks) {
    this.type = type;
    this.op = op;
    this.ranks = ranks;
  }

  /**
   * Sets {@code into} to {@code own} combined with the incoming segment. {@code into} may be the
   * same bytes as {@code own}.
   */
  void combine(HostView into, long intoAt, HostView own, long ownAt, Scratch scratch, int bytes) {
    boolean adding = op == ReduceOp.SUM || op == ReduceOp.AVG;
    for (int done = 0; done < bytes; ) {
      ByteBuffer a = own.window(ownAt + done, ownAt + bytes);
      ByteBuffer c = into.window(intoAt + done, intoAt + bytes);
      int length = Math.min(a.remaining(), c.remaining());
      if (adding && type == ElementType.FLOAT64) {
        scratch.adder.addDoubles(
            into, intoAt + done, own, ownAt + done, scratch.incoming, done, length);
      } else if (adding && type == ElementType.FLOAT32) {
        scratch.adder.addFloats(
            into, intoAt + done, own, ownAt + done, scratch.incoming, done, length);
      } else {
        combine(a, scratch.incoming.window(done, bytes), c, length / type.bytes());
      }
      done += length;
    }
  }

  /** Completes values that all ranks have gone into, which for AVG is a division. */
  void finish(HostView values, long at, long bytes) {
    for (long done = 0; op == ReduceOp.AVG && done < bytes; ) {
      ByteBuffer window = values.window(at + done, at + bytes);
      for (int i = window.position(); i < window.limit(); i += type.bytes()) {
        divide(window, i);
      }
      done += window.remaining();
    }
  }

  private void combine(ByteBuffer a, ByteBuffer b, ByteBuffer c, int count) {
    int i = a.position();
    int j = b.position();
    int k = c.position();
    if (isInteger()) {
      for (int at = 0; at < count * type.bytes(); at += type.bytes()) {
        putInteger(c, k + at, apply(getInteger(a, i + at), getInteger(b, j + at)));
      }
    } else {
      for (int at = 0; at < count * type.bytes(); at += type.bytes()) {
        putReal(c, k + at, apply(getReal(a, i + at), getReal(b, j + at)));
      }
    }
  }

  private void divide(ByteBuffer values, int at) {
    if (type == ElementType.UINT64) {
      values.putLong(at, Long.divideUnsigned(values.getLong(at), ranks));
    } else if (isInteger()) {
      putInteger(values, at, getInteger(values, at) / ranks);
    } else {
      putReal(values, at, getReal(values, at) / ranks);
    }
  }

  private long apply(long a, long b) {
    return switch (op) {
      case SUM, AVG -> a + b;
      case PROD -> a * b;
      case MIN -> isLess(a, b) ? a : b;
      case MAX -> isLess(a, b) ? b : a;
    };
  }

  private double apply(double a, double b) {
    return switch (op) {
      case SUM, AVG -> a + b;
      case PROD -> a * b;
      case MIN -> a < b || Double.isNaN(b) ? a : b;
      case MAX -> a > b || Double.isNaN(b) ? a : b;
    };
  }

  private boolean isLess(long a, long b) {
    return type == ElementType.UINT64 ? Long.compareUnsigned(a, b) < 0 : a < b;
  }

  private boolean isInteger() {
    return switch (type) {
      case FLOAT16, BFLOAT16, FLOAT32, FLOAT64 -> false;
      default -> true;
    };
  }

  private long getInteger(ByteBuffer buffer, int at) {
    return switch (type) {
      case INT8 -> buffer.get(at);
      case UINT8 -> Byte.toUnsignedLong(buffer.get(at));
      case INT32 -> buffer.getInt(at);
      case UINT32 -> Integer.toUnsignedLong(buffer.getInt(at));
      default -> buffer.getLong(at);
    };
  }

  private void putInteger(ByteBuffer buffer, int at, long value) {
    switch (type) {
      case INT8, UINT8 -> buffer.put(at, (byte) value);
      case INT32, UINT32 -> buffer.putInt(at, (int) value);
      default -> buffer.putLong(at, value);
    }
  }

  private double getReal(ByteBuffer buffer, int at) {
    return switch (type) {
      case FLOAT16 -> Half.fromFloat16(buffer.getShort(at));
      case BFLOAT16 -> Half.fromBfloat16(buffer.getShort(at));
      case FLOAT32 -> buffer.getFloat(at);
      default -> buffer.getDouble(at);
    };
  }

  private void putReal(ByteBuffer buffer, int at, double value) {
    switch (type) {
      case FLOAT16 -> buffer.putShort(at, Half.toFloat16((float) value));
      case BFLOAT16 -> buffer.putShort(at, Half.toBfloat16((float) value));
      case FLOAT32 -> buffer.putFloat(at, (float) value);
      default -> buffer.putDouble(at, value);
    }
  }
}
