package io.sparknccl.internal.doctor;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.comm.Versions;
import io.sparknccl.internal.cuda.Cublas;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.CudaLibraries;
import io.sparknccl.internal.cuda.DeviceMemory;
import io.sparknccl.internal.cuda.Kernels;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.nccl.NcclBackend;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** What the doctor says of a rank's GPU. */
public final class GpuReport {
  private static final Path DRIVER = Path.of("/proc/driver/nvidia/version");

  private GpuReport() {}

  /** Returns a line for each subject. The back end's GPU must be the calling thread's. */
  public static Map<String, String> describe(NcclBackend backend) {
    int device = backend.device();
    CudaDevices.MemoryInfo memory = CudaDevices.memory();
    Map<String, String> lines = new LinkedHashMap<>();
    lines.put(
        "GPU",
        "%s, %s, %d of %d MiB free"
            .formatted(
                CudaDevices.name(device),
                CudaDevices.uuids().get(device),
                memory.free() >> 20,
                memory.total() >> 20));
    lines.put(
        "GPU software",
        "driver %s; CUDA %s; NCCL %s; cuDF %s"
            .formatted(driver(), CudaDevices.versions(), GpuStack.ncclVersion(), Versions.CUDF));
    lines.put(
        "GPUDirect",
        "RDMA: %s, DMA-BUF: %s"
            .formatted(
                CudaDevices.supportsGpuDirectRdma(device), CudaDevices.supportsDmaBuf(device)));
    return lines;
  }

  /**
   * Throws unless cuBLAS loads and a kernel compiles and runs. NVRTC loads without its builtins.
   */
  public static void checkTraining(int device) {
    int[] squares = new int[Kernels.BLOCK];
    DeviceMemory memory = DeviceMemory.allocate(device, 4L * squares.length);
    try {
      Kernels.of(device, GpuReport.class, "probe.cu")
          .launch("squares", squares.length, memory.address());
      CudaDevices.synchronize();
      memory.copyTo(0, squares, 0, squares.length);
    } finally {
      memory.close();
    }
    if (IntStream.range(0, squares.length).anyMatch(i -> squares[i] != i * i)) {
      throw new CollectiveException("Cannot use the GPU: a test kernel gave a wrong result.");
    }
    new Cublas().close();
  }

  /** Says from which file each library was loaded. */
  public static String libraries() {
    return Stream.of(
            CudaLibraries.RUNTIME, CudaLibraries.NCCL, CudaLibraries.NVRTC, CudaLibraries.CUBLAS)
        .map(name -> CudaLibraries.origin(name).orElse("no " + name))
        .collect(
            Collectors.joining(
                ", ",
                "the bundle for CUDA " + CudaLibraries.MAJOR + ", with ",
                ", and cuDF from "
                    + GpuReport.class
                        .getResource("/ai/rapids/cudf/Cuda.class")
                        .getPath()
                        .replaceFirst("^file:(.*)!.*", "$1")));
  }

  private static String driver() {
    try {
      Matcher version = Pattern.compile("\\d{3,}(\\.\\d+)+").matcher(Files.readString(DRIVER));
      return version.find() ? version.group() : "unknown";
    } catch (IOException e) {
      return "unknown";
    }
  }
}
