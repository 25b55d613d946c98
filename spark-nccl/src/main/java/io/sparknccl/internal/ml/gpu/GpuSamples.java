package io.sparknccl.internal.ml.gpu;

import static io.sparknccl.internal.nccl.NativeAccess.address;
import static java.util.Objects.requireNonNull;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.internal.cuda.Cublas;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.DevicePool;
import io.sparknccl.internal.cuda.Kernels;
import io.sparknccl.internal.ml.data.DenseBlock;
import io.sparknccl.internal.ml.data.Loss;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.data.Share;
import io.sparknccl.internal.ml.data.SparseBlock;
import io.sparknccl.internal.nccl.NcclBackend;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Training rows on a GPU. With one margin a fused kernel reads them once. With several, cuBLAS
 * multiplies a <i>chunk</i> of rows into scratch memory, and multiplies back once the loss has
 * turned the margins into multipliers. Every method has finished on the GPU when it returns.
 */
public final class GpuSamples extends Samples {
  /** The most doubles that a chunk's scratch memory has, unless one row needs more. */
  public static final int CHUNK_DOUBLES = 1 << 25;

  /** The widest row that a warp can hold in its registers. */
  private static final int FUSED_FEATURES = 1024;

  /** About how many blocks share a sum down a matrix's columns. */
  private static final int SUM_BLOCKS = 2048;

  private final int device;
  private final Communicator comm;
  private final DeviceRows data;
  private final Area chunk = new Area();
  private final Area partials = new Area();
  private final Area scores = new Area();
  private final Area widened = new Area();
  private final Area foldsOfRows = new Area();
  private final Area foldsOfModels = new Area();

  /** The dense rows of the current chunk, as doubles. */
  private long x;

  private @Nullable Cublas blas;
  private @Nullable CentreKernels search;

  /** Work on the rows from {@code first}, which are all dense or all sparse. */
  private interface ChunkWork {
    void run(long first, int count, long scratch);
  }

  public GpuSamples(Share share, Communicator comm, int threads) {
    super(share);
    this.device = deviceOf(comm);
    this.comm = comm;
    this.data = new DeviceRows(device, comm, share, threads);
  }

  @Override
  protected void add(DenseBlock block, int firstRow) {
    data.add(block, firstRow);
  }

  @Override
  protected void add(SparseBlock block, int firstRow) {
    data.add(block, firstRow);
  }

  /** Starts to copy rows that are on the GPU already, on the calling thread's stream. */
  void add(DeviceBlock block, long firstId) {
    data.add(block, place(block.dense(), firstId, block.numbers()));
  }

  @Override
  protected void finishLoading() {
    data.finish(labels, weights);
    if (folds.length > 0) {
      foldsOfRows.fill(folds);
    }
  }

  @Override
  protected void numbersChanged() {
    data.replace(labels, weights);
  }

  @Override
  public void multiply(double[] slopes, double[] products) {
    try (Buffer line = upload(slopes);
        Buffer result = comm.allocate(ElementType.FLOAT64, rows)) {
      inProductChunks(
          1,
          (first, count, unused) ->
              multiply(1, first, count, address(line), address(result) + 8 * first, 1));
      CudaDevices.synchronize();
      result.copyTo(products);
    }
  }

  @Override
  protected boolean normalizeRows() {
    try (Buffer failed = zeros(1)) {
      dense()
          .launch(
              "dense_normalize",
              32L * denseRows,
              data.dense(0),
              denseRows,
              features,
              address(failed));
      onSparse("sparse_normalize", 32, denseRows, rows - denseRows, address(failed));
      return download(failed)[0] == 0;
    }
  }

  @Override
  protected void subtractFromFeatures(double[] point) {
    try (Buffer by = upload(point)) {
      dense()
          .launch(
              "dense_subtract", 32L * denseRows, data.dense(0), denseRows, features, address(by));
      onSparse("sparse_subtract", 32, denseRows, rows - denseRows, address(by));
      CudaDevices.synchronize();
    }
  }

  @Override
  protected double[] featureMoments(double[] centre) {
    int width = features + 1;
    try (Buffer middle = upload(centre);
        Buffer sums = zeros((long) MOMENTS * width)) {
      if (denseRows > 0) {
        int groups = groups(width, denseRows);
        long each = partials.reserve(2L * width * groups);
        dense()
            .launchTiled(
                "dense_moments",
                width,
                groups,
                data.dense(0),
                data.weights(0),
                denseRows,
                features,
                address(middle),
                each);
        addRows(each, groups, 2 * width, address(sums) + 16L * width);
      }
      onSparse(
          "sparse_moments",
          32,
          denseRows,
          rows - denseRows,
          data.weights(denseRows),
          features,
          address(middle),
          address(sums));
      return download(sums);
    }
  }

  @Override
  public void pass(Loss loss, int outputs, Buffer coefficients, Buffer sums) {
    long from = address(coefficients);
    long to = address(sums);
    CudaDevices.zero(to, 8 * sums.count());
    boolean scalar = loss.isScalar();
    // After its multipliers, a row has its loss, and the one more sum of a scalar loss.
    int columns = outputs + 1 + (scalar ? loss.moreSums(1) : 0);
    int stride = stride(columns - 1);
    long matrix = loss == Loss.NEAREST ? scores(outputs, from) : from;
    ChunkWork general =
        (first, count, margins) -> {
          multiply(outputs, first, count, matrix, margins, stride);
          if (loss == Loss.NEAREST) {
            requireNonNull(search)
                .search(
                    outputs, from, x, first, count, margins, new CentreKernels.Target(to, 0, 0));
          } else {
            applyLoss(loss, outputs, stride, first, count, margins, from);
          }
          addChunk(outputs, columns, first, count, margins, to);
        };
    if (!scalar || features > FUSED_FEATURES) {
      inDenseChunks(stride, general);
    } else if (denseRows > 0) {
      fusedPass(loss, from, to);
    }
    if (!scalar) {
      inChunks(denseRows, rows, stride, general);
    } else if (rows > denseRows) {
      long threads =
          Math.min(
              8L * (rows - denseRows),
              (long) Kernels.BLOCK * sparse().residentBlocks("sparse_pass"));
      sparse()
          .launch(
              "sparse_pass",
              threads,
              data.starts(denseRows),
              data.indices(),
              data.values(),
              rows - denseRows,
              data.labels(denseRows),
              data.weights(denseRows),
              features,
              code(loss),
              from,
              to);
    }
    CudaDevices.synchronize();
  }

  @Override
  public void passAll(Loss loss, int outputs, int[] heldOut, Buffer coefficients, Buffer sums) {
    long from = address(coefficients);
    long to = address(sums);
    int models = heldOut.length;
    int margins = models * outputs;
    int columns = margins + models * (1 + loss.moreSums(outputs));
    int stride = stride(columns - 1);
    long left = foldsOfModels.fill(Arrays.stream(heldOut).asDoubleStream().toArray());
    CudaDevices.zero(to, 8 * sums.count());
    inProductChunks(
        stride,
        (first, count, scratch) -> {
          multiply(margins, first, count, from, scratch, stride);
          dense()
              .launch(
                  "apply_losses",
                  (long) count * models,
                  scratch,
                  count,
                  models,
                  outputs,
                  stride,
                  code(loss),
                  from + 8L * features * margins,
                  data.labels(first),
                  data.weights(first),
                  folds.length == 0 ? 0 : foldsOfRows.reserve(rows) + 8 * first,
                  left);
          addChunk(margins, columns, first, count, scratch, to);
        });
    CudaDevices.synchronize();
  }

  /** Each takes up to three columns of a chunk, a coefficient and a sum. */
  @Override
  public int mostMargins() {
    long room = (DevicePool.available() / 8 - (data.isNarrow() ? CHUNK_DOUBLES : 0)) / 2;
    long ofAll = 2 * (features + 1L);
    return (int)
        Math.min(
            Integer.MAX_VALUE,
            Math.max(Math.max(0, room) / (ofAll + 3L * rows), (room - CHUNK_DOUBLES) / ofAll));
  }

  @Override
  public double[] gram(double[] centre) {
    int width = features + 1;
    try (Buffer middle = upload(centre);
        Buffer sums = zeros((long) width * width)) {
      inChunks(
          width,
          (first, count, z) -> {
            long own = first < denseRows ? data.dense(first) : 0;
            dense()
                .launch(
                    "centre_dense",
                    32L * count,
                    own,
                    data.labels(first),
                    data.weights(first),
                    count,
                    features,
                    address(middle),
                    z);
            if (first >= denseRows) {
              onSparse(
                  "centre_sparse",
                  32,
                  first,
                  count,
                  data.weights(first),
                  features,
                  address(middle),
                  z);
            }
            blas().addTransposed(count, width, width, z, z, width, address(sums));
          });
      return download(sums);
    }
  }

  @Override
  public void measureFrom(double[] origin) {
    Optional.ofNullable(search).ifPresent(CentreKernels::close);
    search = new CentreKernels(device, comm, data, denseRows, origin);
    dense()
        .launch(
            "dense_distances",
            32L * denseRows,
            data.dense(0),
            denseRows,
            features,
            search.origin(),
            data.labels(0));
    onSparse(
        "sparse_distances",
        32,
        denseRows,
        rows - denseRows,
        search.origin(),
        Double.doubleToRawLongBits(search.originNorm()),
        data.labels(denseRows));
    CudaDevices.synchronize();
  }

  @Override
  public void nearest(int outputs, double[] coefficients, int[] centres, double[] losses) {
    try (Buffer points = upload(coefficients);
        Buffer best = comm.allocate(ElementType.INT32, rows);
        Buffer distances = comm.allocate(ElementType.FLOAT64, rows)) {
      long matrix = scores(outputs, address(points));
      CentreKernels.Target target = new CentreKernels.Target(0, address(best), address(distances));
      inProductChunks(
          stride(outputs),
          (first, count, margins) -> {
            multiply(outputs, first, count, matrix, margins, stride(outputs));
            requireNonNull(search)
                .search(outputs, address(points), x, first, count, margins, target);
          });
      CudaDevices.synchronize();
      best.copyTo(centres);
      distances.copyTo(losses);
    }
  }

  @Override
  public double[] row(int row) {
    return data.download(row);
  }

  @Override
  public void close() {
    try (data;
        chunk;
        partials;
        scores;
        widened;
        foldsOfRows;
        foldsOfModels) {
      CudaDevices.synchronize();
    } finally {
      Optional.ofNullable(search).ifPresent(CentreKernels::close);
      Optional.ofNullable(blas).ifPresent(Cublas::close);
    }
  }

  private void fusedPass(Loss loss, long coefficients, long sums) {
    int columns = powerOfTwo((features + 31) / 32);
    Kernels fused =
        Kernels.of(
            device,
            GpuSamples.class,
            "fused.cu",
            "COLUMNS=" + columns,
            "LOSS=" + loss.name(),
            real());
    int width = sumsLength(loss, 1);
    int blocks = Math.min(fused.residentBlocks("dense_pass"), denseRows / 8 + 1);
    long each = partials.reserve((long) blocks * width);
    fused.launch(
        "dense_pass",
        (long) blocks * Kernels.BLOCK,
        data.dense(0),
        data.labels(0),
        data.weights(0),
        denseRows,
        features,
        coefficients,
        each);
    addRows(each, blocks, width, sums);
  }

  private long scores(int outputs, long centres) {
    long matrix = scores.reserve((long) features * outputs);
    requireNonNull(search).scores(outputs, centres, matrix);
    return matrix;
  }

  /** Adds the gradient and the loss of rows whose margins have become multipliers. */
  private void addChunk(int outputs, int columns, long first, int count, long margins, long sums) {
    int stride = stride(columns - 1);
    if (first < denseRows) {
      blas().addTransposed(count, features, outputs, x, margins, stride, sums);
    } else {
      onSparse("sparse_gradient", outputs, first, count, outputs, stride, margins, sums);
    }
    // Each row's loss follows its multipliers, as the total loss follows the intercepts' gradient.
    int groups = groups(columns, count);
    long each = partials.reserve((long) groups * columns);
    dense().launchTiled("sum_rows", columns, groups, margins, count, columns, stride, each, 0);
    addRows(each, groups, columns, sums + 8L * features * outputs);
  }

  private void multiply(
      int outputs, long first, int count, long coefficients, long margins, int stride) {
    if (first < denseRows) {
      blas().multiply(count, features, outputs, x, coefficients, margins, stride);
    } else {
      onSparse("sparse_margins", outputs, first, count, outputs, stride, coefficients, margins);
    }
  }

  private void applyLoss(
      Loss loss, int outputs, int stride, long first, int count, long margins, long coefficients) {
    int lanes = lanes(outputs);
    long intercepts = coefficients + 8L * features * outputs;
    dense()
        .launch(
            "apply_loss",
            (long) lanes * count,
            margins,
            count,
            outputs,
            stride,
            lanes,
            code(loss),
            intercepts,
            data.labels(first),
            data.weights(first));
  }

  private void addRows(long matrix, int count, int columns, long sums) {
    dense().launchTiled("sum_rows", columns, 1, matrix, count, columns, columns, sums, 1);
  }

  /** Launches a kernel whose first parameters are sparse rows. */
  private void onSparse(String name, int threadsPerRow, long first, int count, long... more) {
    if (count > 0) {
      LongStream where = LongStream.of(data.starts(first), data.indices(), data.values(), count);
      sparse()
          .launch(
              name,
              (long) threadsPerRow * count,
              LongStream.concat(where, Arrays.stream(more)).toArray());
    }
  }

  private void inChunks(int width, ChunkWork work) {
    inChunks(0, denseRows, width, work);
    inChunks(denseRows, rows, width, work);
  }

  /** As {@link #inChunks}, for work that needs {@link #x}. */
  private void inProductChunks(int width, ChunkWork work) {
    inDenseChunks(width, work);
    inChunks(denseRows, rows, width, work);
  }

  /** cuBLAS adds up floats as floats, so it gets a copy in doubles. */
  private void inDenseChunks(int width, ChunkWork work) {
    int step = Math.max(1, CHUNK_DOUBLES / (data.isNarrow() ? width + features : width));
    inChunks(
        0,
        denseRows,
        width,
        step,
        (first, count, scratch) -> {
          x = data.dense(first);
          if (data.isNarrow()) {
            long values = (long) count * features;
            x = widened.reserve(values);
            dense().launch("widen", values, data.dense(first), values, x);
          }
          work.run(first, count, scratch);
        });
  }

  private void inChunks(int from, int to, int width, ChunkWork work) {
    inChunks(from, to, width, Math.max(1, CHUNK_DOUBLES / width), work);
  }

  private void inChunks(int from, int to, int width, int step, ChunkWork work) {
    for (long first = from; first < to; first += step) {
      int count = (int) Math.min(step, to - first);
      if (first > from) {
        // A long pass must notice that the job has ended.
        CudaDevices.synchronize();
        comm.checkHealth();
      }
      work.run(first, count, chunk.reserve((long) count * width));
    }
  }

  private Buffer upload(double[] values) {
    Buffer buffer = comm.allocate(ElementType.FLOAT64, values.length);
    buffer.copyFrom(values);
    return buffer;
  }

  private Buffer zeros(long count) {
    Buffer buffer = comm.allocate(ElementType.FLOAT64, count);
    CudaDevices.zero(address(buffer), 8 * count);
    return buffer;
  }

  private static double[] download(Buffer buffer) {
    CudaDevices.synchronize();
    double[] values = new double[(int) buffer.count()];
    buffer.copyTo(values);
    return values;
  }

  private Kernels dense() {
    return Kernels.of(device, GpuSamples.class, "dense.cu", real());
  }

  private String real() {
    return "REAL=" + (data.isNarrow() ? "float" : "double");
  }

  private Kernels sparse() {
    return Kernels.of(device, GpuSamples.class, "sparse.cu");
  }

  private Cublas blas() {
    if (blas == null) {
      blas = new Cublas();
    }
    return blas;
  }

  static int deviceOf(Communicator comm) {
    return ((NcclBackend) NcclBackend.communicator(comm).transportThread().backend()).device();
  }

  /** A row's margins and loss, padded to keep rows aligned for cuBLAS. */
  static int stride(int outputs) {
    return (outputs + 2) & ~1;
  }

  /** How many threads share a row's margins. */
  static int lanes(int outputs) {
    return Math.min(32, powerOfTwo((outputs + 3) / 4));
  }

  private static int groups(int columns, int count) {
    return Math.max(1, Math.min(count / 8, SUM_BLOCKS / ((columns + 31) / 32)));
  }

  private static int powerOfTwo(int least) {
    return Integer.highestOneBit(2 * least - 1);
  }

  /** The constant of losses.cuh. */
  private static int code(Loss loss) {
    return switch (loss) {
      case LOGISTIC -> 0;
      case SQUARED -> 1;
      case SOFTMAX -> 2;
      case HINGE -> 3;
      case HUBER -> 4;
      case NEAREST -> throw new IllegalArgumentException("CentreKernels find the nearest centre");
    };
  }

  /** Scratch memory that grows to what is asked of it. */
  private final class Area implements AutoCloseable {
    private @Nullable Buffer buffer;

    long reserve(long doubles) {
      if (buffer == null || buffer.count() < doubles) {
        CudaDevices.synchronize();
        close();
        buffer = comm.allocate(ElementType.FLOAT64, doubles);
      }
      return address(buffer);
    }

    long fill(double[] values) {
      long start = reserve(values.length);
      requireNonNull(buffer).slice(0, values.length).copyFrom(values);
      return start;
    }

    @Override
    public void close() {
      Optional.ofNullable(buffer).ifPresent(Buffer::close);
    }
  }
}
