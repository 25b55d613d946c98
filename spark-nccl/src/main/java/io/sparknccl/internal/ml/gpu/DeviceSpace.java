package io.sparknccl.internal.ml.gpu;

import static io.sparknccl.internal.nccl.NativeAccess.address;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.Kernels;
import io.sparknccl.internal.ml.optim.Formula;
import io.sparknccl.internal.ml.optim.Space;
import io.sparknccl.internal.ml.optim.Vec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Vectors on a rank's GPU; see vectors.cu. Its kernels run on the calling thread's stream, and a
 * method that returns numbers waits for them.
 */
public final class DeviceSpace implements Space {
  /** Below about this length, waiting for kernels should cost more than the CPU's own work. */
  public static final int LEAST_LENGTH = 1 << 15;

  /** About how many threads share a sum, and how many of their totals reach the host. */
  private static final int THREADS = 1 << 15;

  private static final int TOTALS = 1 << 8;

  private final Communicator comm;
  private final int device;
  private final List<Buffer> all = new ArrayList<>();
  private @Nullable OnDevice scratch;

  private DeviceSpace(Communicator comm) {
    this.comm = comm;
    this.device = GpuSamples.deviceOf(comm);
  }

  public static Space on(Communicator comm) {
    return new DeviceSpace(comm);
  }

  @Override
  public Vec allocate(int length) {
    all.add(comm.allocate(ElementType.FLOAT64, length));
    return new OnDevice(all.get(all.size() - 1));
  }

  @Override
  public Vec of(double[] values) {
    Vec vector = allocate(values.length);
    vector.copyFrom(values);
    return vector;
  }

  @Override
  public void close() {
    try {
      CudaDevices.synchronize();
    } finally {
      all.forEach(Buffer::close);
    }
  }

  /** Returns memory that is good until the next call. */
  private OnDevice scratch(int length) {
    if (scratch == null || scratch.length() < length) {
      scratch = (OnDevice) allocate(Math.max(2 * THREADS, length));
    }
    return scratch.slice(0, length);
  }

  private void launch(String kernel, long threads, long... arguments) {
    Kernels.of(device, DeviceSpace.class, "vectors.cu").launch(kernel, threads, arguments);
  }

  private static long start(Vec vector) {
    return address(((OnDevice) vector).buffer);
  }

  private final class OnDevice implements Vec {
    private final Buffer buffer;

    OnDevice(Buffer buffer) {
      this.buffer = buffer;
    }

    @Override
    public int length() {
      return (int) buffer.count();
    }

    @Override
    public OnDevice slice(int from, int count) {
      return new OnDevice(buffer.slice(from, count));
    }

    @Override
    public Vec set(Formula formula, double number, Vec... inputs) {
      long[] arguments = {length(), start(this), Double.doubleToRawLongBits(number), 0, 0, 0, 0};
      for (int i = 0; i < inputs.length; i++) {
        arguments[3 + i] = start(inputs[i]);
      }
      launch(formula.name(), length(), arguments);
      return this;
    }

    @Override
    public double[] sumRows(Vec factors, int columns) {
      double[] totals = fold(start(factors), columns, false);
      for (int i = columns; i < totals.length; i++) {
        totals[i % columns] += totals[i];
      }
      return Arrays.copyOf(totals, columns);
    }

    @Override
    public double min() {
      return Arrays.stream(fold(0, 1, true)).min().orElseThrow();
    }

    @Override
    public void scaleRows(Vec source, Vec factors, int columns) {
      launch("scale_rows", length(), length(), start(this), start(source), start(factors), columns);
    }

    @Override
    public void addToRows(Vec factors, double[] row) {
      Vec values = scratch(row.length);
      values.copyFrom(row);
      launch(
          "add_to_rows",
          length(),
          length(),
          start(this),
          start(values),
          start(factors),
          row.length);
    }

    @Override
    public int[] between(double above, double most) {
      try (Buffer found = comm.allocate(ElementType.INT32, length() + 1L)) {
        int[] count = {0};
        found.slice(0, 1).copyFrom(count);
        launch(
            "between",
            length(),
            length(),
            start(this),
            Double.doubleToRawLongBits(above),
            Double.doubleToRawLongBits(most),
            address(found));
        CudaDevices.synchronize();
        found.slice(0, 1).copyTo(count);
        int[] positions = new int[count[0]];
        found.slice(1, positions.length).copyTo(positions);
        return positions;
      }
    }

    @Override
    public double[] at(int... positions) {
      try (Buffer where = comm.allocate(ElementType.INT32, positions.length);
          Buffer values = comm.allocate(ElementType.FLOAT64, positions.length)) {
        where.copyFrom(positions);
        launch(
            "gather",
            positions.length,
            positions.length,
            address(values),
            start(this),
            address(where));
        return new OnDevice(values).toArray();
      }
    }

    @Override
    public double[] toArray() {
      CudaDevices.synchronize();
      double[] values = new double[length()];
      buffer.copyTo(values);
      return values;
    }

    @Override
    public void copyFrom(double[] values) {
      CudaDevices.synchronize();
      buffer.copyFrom(values);
    }

    @Override
    public void copyFrom(Buffer source) {
      copy(source, buffer);
    }

    @Override
    public void copyTo(Buffer target) {
      copy(buffer, target);
    }

    /** Collectives run on another stream. */
    private void copy(Buffer source, Buffer target) {
      CudaDevices.copy(address(source), address(target), 8L * length());
      CudaDevices.synchronize();
    }

    /** Folds the rows into a few, in a fixed order. */
    private double[] fold(long factors, int columns, boolean least) {
      int many = columns * Math.max(1, THREADS / columns);
      int few = columns * Math.max(1, TOTALS / columns);
      OnDevice both = scratch(many + few);
      Vec totals = both.slice(many, few);
      launch(
          "fold", many, length(), start(this), factors, columns, least ? 1 : 0, many, start(both));
      launch("fold", few, many, start(both), 0, columns, least ? 1 : 0, few, start(totals));
      return totals.toArray();
    }
  }
}
