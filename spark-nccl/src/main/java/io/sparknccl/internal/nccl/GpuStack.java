package io.sparknccl.internal.nccl;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.CudaLibraries;
import io.sparknccl.internal.cuda.CudfMemory;
import io.sparknccl.internal.cuda.DeviceChoice;
import io.sparknccl.internal.cuda.DeviceMemory;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.settings.Settings;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Loads NCCL and cuDF, and says what is missing when that fails. It needs neither to load. */
public final class GpuStack {
  public static final String NAME = Settings.NCCL;

  private static @Nullable Throwable ncclError;
  private static int ncclVersion;
  private static volatile boolean bound;

  private GpuStack() {}

  /** Says why this process surely has no usable GPU, if so. It loads nothing. */
  public static Optional<String> absence() {
    if (!Files.exists(Path.of("/dev/nvidiactl")) && !Files.exists(Path.of("/dev/dxg"))) {
      return Optional.of("this machine has no NVIDIA GPU");
    }
    return hasCudf() ? Optional.empty() : Optional.of("the cuDF jar is not on the class path");
  }

  /** Loads NCCL, which needs the NVIDIA driver but no GPU, and returns its version code. */
  @SuppressWarnings("StaticAssignmentOfThrowable") // A class fails to load once for each process.
  public static synchronized int loadNccl() {
    if (ncclVersion == 0 && ncclError == null) {
      // Otherwise JavaCPP refuses to allocate once the process is large, as executors are.
      System.getProperties().putIfAbsent("org.bytedeco.javacpp.maxPhysicalBytes", "0");
      try {
        CudaLibraries libraries = CudaLibraries.ofProcess();
        libraries.prepare(CudaLibraries.RUNTIME);
        libraries.prepare(CudaLibraries.NCCL);
        ncclVersion = NcclLibrary.load();
      } catch (LinkageError | RuntimeException e) {
        // A second try would throw NoClassDefFoundError and hide the reason.
        ncclError = e;
      }
    }
    if (ncclError != null) {
      throw new CollectiveException(explain(rootMessage(ncclError)), ncclError);
    }
    return ncclVersion;
  }

  /** Returns NCCL's version, such as "2.28.3". */
  public static String ncclVersion() {
    int code = loadNccl();
    return code / 10000 + "." + code / 100 % 100 + "." + code % 100;
  }

  /** Returns a new ncclUniqueId. It opens a listener in this process until an init uses it. */
  public static byte[] newUniqueId() {
    loadNccl();
    return NcclLibrary.newUniqueId();
  }

  /**
   * Returns the back end for the GPU of this process, with its memory from cuDF, and makes that GPU
   * the calling thread's.
   *
   * @param assigned the addresses that Spark gave the task; empty where it does not schedule GPUs
   * @param local whether this is the driver, in local mode
   */
  public static NcclBackend withCudf(List<String> assigned, boolean local) {
    if (!hasCudf()) {
      throw new CollectiveException(
          "Cannot load cuDF: add "
              + CudaLibraries.cudfFor(CudaLibraries.MAJOR)
              + " to --jars, or run python -m spark_nccl --fetch-cudf.");
    }
    loadNccl();
    String visible = System.getenv("CUDA_VISIBLE_DEVICES");
    int device = DeviceChoice.choose(assigned, CudaDevices.uuids(), visible, local);
    CudfMemory.bind(device);
    bound = true;
    return new NcclBackend(device, bytes -> CudfMemory.allocate(device, bytes));
  }

  /** Whether {@link #withCudf} has ever succeeded in this process. */
  public static boolean isBound() {
    return bound;
  }

  /** Returns the back end for a device, with plain CUDA memory. */
  public static NcclBackend withPlainMemory(int device) {
    loadNccl();
    int count = CudaDevices.uuids().size();
    if (device < 0 || device >= count) {
      throw new IllegalArgumentException(
          "Invalid device " + device + ": this process sees " + Messages.count(count, "GPU") + ".");
    }
    return new NcclBackend(device, bytes -> DeviceMemory.allocate(device, bytes));
  }

  private static String explain(String reason) {
    String remedy =
        reason.contains("libstdc++")
            ? "Java has loaded an older libstdc++ than NCCL needs. In a conda environment use its own openjdk, or set LD_PRELOAD to its libstdc++.so.6."
            : "It needs Linux on x86-64 with glibc 2.34, and libcuda.so.1, %s and %s on the library path. Install spark-nccl[cuda%d] with pip for the last two. Without a GPU, use the tcp back end."
                .formatted(CudaLibraries.RUNTIME, CudaLibraries.NCCL, CudaLibraries.MAJOR);
    return CudaLibraries.ofProcess()
        .wrongRuntime()
        .orElse("Cannot load NCCL: " + reason + ". " + remedy);
  }

  private static boolean hasCudf() {
    return GpuStack.class.getResource("/ai/rapids/cudf/Cuda.class") != null;
  }

  private static String rootMessage(Throwable error) {
    Throwable root = error;
    while (root.getCause() != null) {
      root = root.getCause();
    }
    return String.valueOf(root.getMessage());
  }
}
