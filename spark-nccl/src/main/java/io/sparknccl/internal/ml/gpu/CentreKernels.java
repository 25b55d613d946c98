package io.sparknccl.internal.ml.gpu;

import static io.sparknccl.internal.nccl.NativeAccess.address;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.internal.cuda.Kernels;
import io.sparknccl.internal.ml.data.Centres;
import org.apache.commons.lang3.ArrayUtils;

/** The kernels of nearest.cu, for one rank's rows. They run on the calling thread's stream. */
final class CentreKernels implements AutoCloseable {
  private final Kernels kernels;
  private final DeviceRows data;
  private final int features;
  private final int denseRows;
  private final Buffer origin;
  private final double originNorm;

  /** Where a search leaves its results. Either the sums are 0, or both the others. */
  record Target(long sums, long owners, long distances) {}

  CentreKernels(int device, Communicator comm, DeviceRows data, int denseRows, double[] point) {
    this.kernels = Kernels.of(device, CentreKernels.class, "nearest.cu");
    this.data = data;
    this.features = point.length;
    this.denseRows = denseRows;
    this.originNorm = Centres.squaredLength(point);
    this.origin = comm.allocate(ElementType.FLOAT64, features);
    origin.copyFrom(point);
  }

  long origin() {
    return address(origin);
  }

  double originNorm() {
    return originNorm;
  }

  /** Writes the matrix by which rows are multiplied. */
  void scores(int outputs, long centres, long scores) {
    long count = (long) features * outputs;
    kernels.launch("scores", count, centres, origin(), count, outputs, scores);
  }

  /**
   * Takes the margins of some rows of one kind.
   *
   * @param x the rows as doubles, if they are dense
   */
  void search(
      int outputs, long centres, long x, long first, int count, long margins, Target target) {
    boolean dense = first < denseRows;
    long[] shared = {
      dense ? x : 0,
      dense ? 0 : data.starts(first),
      data.indices(),
      data.values(),
      count,
      features,
      data.labels(first),
      data.weights(first),
      margins,
      outputs,
      GpuSamples.stride(outputs),
      centres,
      Double.doubleToRawLongBits(originNorm),
      target.owners() == 0 ? 0 : target.owners() + 4 * first,
      target.distances() == 0 ? 0 : target.distances() + 8 * first
    };
    int lanes = GpuSamples.lanes(outputs);
    kernels.launch(
        "nearest_fast",
        (long) lanes * count,
        ArrayUtils.addAll(shared, lanes, Double.doubleToRawLongBits(Centres.TOLERANCE)));
    kernels.launch("nearest_exact", count, ArrayUtils.add(shared, target.sums()));
  }

  @Override
  public void close() {
    origin.close();
  }
}
