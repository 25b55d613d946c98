package io.sparknccl.internal.comm;

import static java.util.Objects.requireNonNull;

import io.sparknccl.Buffer;
import io.sparknccl.ElementType;
import io.sparknccl.Phase;
import java.lang.reflect.Array;
import java.util.Locale;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** A region with an element type. */
public final class TypedBuffer implements Buffer {
  private final Region region;
  private final ElementType type;
  private final Runnable onClose;
  private final @Nullable Meter meter;
  private final String shape;

  public TypedBuffer(Region region, ElementType type, Runnable onClose) {
    this(region, type, onClose, null);
  }

  /**
   * @param meter times the copies to and from arrays
   */
  TypedBuffer(Region region, ElementType type, Runnable onClose, @Nullable Meter meter) {
    this(region, type, onClose, meter, "");
  }

  private TypedBuffer(
      Region region, ElementType type, Runnable onClose, @Nullable Meter meter, String shape) {
    this.shape = shape;
    this.meter = meter;
    this.region = region;
    this.type = type;
    this.onClose = onClose;
  }

  /** Returns a buffer that borrows its memory. */
  public static TypedBuffer view(Region region, ElementType type) {
    return new TypedBuffer(region, type, () -> {});
  }

  static TypedBuffer wrap(Object array, ElementType type) {
    long bytes = (long) Array.getLength(requireNonNull(array, "values")) * type.bytes();
    return view(new Region(new ArrayMemory(array), 0, bytes), type);
  }

  /** Returns the implementation of a user's buffer. */
  public static TypedBuffer typed(@Nullable Buffer buffer) {
    if (buffer instanceof TypedBuffer typed) {
      return typed;
    }
    throw new IllegalArgumentException(
        "Invalid buffer " + buffer + ": use a communicator's allocate or wrap.");
  }

  /** Returns "float64[128]". */
  static String describe(ElementType type, long count) {
    return type.name().toLowerCase(Locale.ROOT) + "[" + count + "]";
  }

  /** Returns a view with a shape, such as "2 x 3", on which the ranks of a call must agree too. */
  public TypedBuffer withShape(String dimensions) {
    return new TypedBuffer(region, type, () -> {}, meter, dimensions);
  }

  /** Empty unless {@link #withShape} gave one. */
  String shape() {
    return shape;
  }

  public Region region() {
    return region;
  }

  @Override
  public ElementType type() {
    return type;
  }

  @Override
  public long count() {
    return region.bytes() / type.bytes();
  }

  @Override
  public TypedBuffer slice(long offset, long count) {
    if (offset < 0 || count < 0 || offset > count() - count) {
      throw new IllegalArgumentException(
          "Invalid slice of " + this + ": " + count + " elements from " + offset + ".");
    }
    return new TypedBuffer(
        region.slice(offset * type.bytes(), count * type.bytes()), type, () -> {}, meter);
  }

  @Override
  public Buffer as(ElementType other) {
    if (!HostArrays.holding(other).equals(HostArrays.holding(type))) {
      throw new IllegalArgumentException("Invalid view of " + this + " as " + other + ".");
    }
    return new TypedBuffer(region, other, () -> {}, meter);
  }

  @Override
  public void copyFrom(byte[] values) {
    write(values);
  }

  @Override
  public void copyFrom(short[] values) {
    write(values);
  }

  @Override
  public void copyFrom(int[] values) {
    write(values);
  }

  @Override
  public void copyFrom(long[] values) {
    write(values);
  }

  @Override
  public void copyFrom(float[] values) {
    write(values);
  }

  @Override
  public void copyFrom(double[] values) {
    write(values);
  }

  @Override
  public void copyTo(byte[] values) {
    read(values);
  }

  @Override
  public void copyTo(short[] values) {
    read(values);
  }

  @Override
  public void copyTo(int[] values) {
    read(values);
  }

  @Override
  public void copyTo(long[] values) {
    read(values);
  }

  @Override
  public void copyTo(float[] values) {
    read(values);
  }

  @Override
  public void copyTo(double[] values) {
    read(values);
  }

  @Override
  public void close() {
    onClose.run();
  }

  @Override
  public String toString() {
    return describe(type, count());
  }

  private void write(Object array) {
    copy(array, Phase.UPLOAD, count -> region.memory().copyFrom(region.offset(), array, 0, count));
  }

  private void read(Object array) {
    copy(array, Phase.DOWNLOAD, count -> region.memory().copyTo(region.offset(), array, 0, count));
  }

  private void copy(Object array, Phase phase, IntConsumer copier) {
    int length = Array.getLength(array);
    if (!HostArrays.holding(type).isInstance(array) || length != count()) {
      throw new IllegalArgumentException(
          "Invalid array %s[%d] for a buffer of %s."
              .formatted(array.getClass().getComponentType(), length, this));
    }
    region.memory().retain();
    try {
      long start = System.nanoTime();
      copier.accept(length);
      if (meter != null) {
        meter.add(phase, start, region.bytes());
      }
    } finally {
      region.memory().release();
    }
  }
}
