package io.sparknccl.internal.cuda;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.sparknccl.CollectiveException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.bytedeco.cuda.cudart.CUfunc_st;
import org.bytedeco.cuda.cudart.CUmod_st;
import org.bytedeco.cuda.global.cudart;
import org.bytedeco.cuda.global.nvrtc;
import org.bytedeco.cuda.nvrtc._nvrtcProgram;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.LongPointer;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerPointer;
import org.bytedeco.javacpp.PointerScope;
import org.bytedeco.javacpp.SizeTPointer;

/**
 * The kernels of one .cu file, compiled for one GPU and kept for the life of the process. They run
 * on the calling thread's stream. The driver API's error codes are the runtime's.
 */
public final class Kernels {
  /** The threads in every block. */
  public static final int BLOCK = 256;

  private static final Pattern INCLUDE = Pattern.compile("(?m)^#include \"(.+)\"$");
  private static final Map<List<Object>, Kernels> COMPILED = new HashMap<>();

  private final int device;
  private final CUmod_st module = new CUmod_st();
  private final Map<String, CUfunc_st> functions = new ConcurrentHashMap<>();

  private Kernels(int device, Class<?> owner, String file, String... macros) {
    this.device = device;
    List<String> options = new ArrayList<>();
    options.add("--gpu-architecture=sm_" + CudaDevices.architecture(device));
    options.add("--device-int128");
    Arrays.stream(macros).forEach(macro -> options.add("-D" + macro));
    try (BytePointer image = new BytePointer(compile(file, source(owner, file), options))) {
      CudaDevices.check("load " + file, cudart.cuModuleLoadData(module, image));
    }
  }

  /**
   * Compiles a file, once for each device.
   *
   * @param owner a class in the package that has the file
   * @param macros such as {@code "COLUMNS=8"}
   */
  public static synchronized Kernels of(int device, Class<?> owner, String file, String... macros) {
    return COMPILED.computeIfAbsent(
        List.of(device, owner, file, List.of(macros)),
        key -> new Kernels(device, owner, file, macros));
  }

  /** Launches at least that many threads. Each argument is an address or a whole number. */
  public void launch(String name, long threads, long... arguments) {
    if (threads > 0) {
      start(name, Math.toIntExact((threads - 1) / BLOCK + 1), 1, BLOCK, arguments);
    }
  }

  /** Launches blocks of 32 x 8 threads: enough across for the columns, and {@code groups} down. */
  public void launchTiled(String name, int columns, int groups, long... arguments) {
    start(name, (columns + 31) / 32, groups, 32, arguments);
  }

  /** How many blocks of a kernel the GPU runs at once. */
  public int residentBlocks(String name) {
    int[] each = new int[1];
    CudaDevices.check(
        "size " + name,
        cudart.cuOccupancyMaxActiveBlocksPerMultiprocessor(each, function(name), BLOCK, 0));
    return each[0] * CudaDevices.multiprocessors(device);
  }

  private void start(String name, int across, int down, int width, long[] arguments) {
    // A little-endian slot of 8 bytes serves an int parameter as well.
    try (LongPointer slots = new LongPointer(arguments);
        PointerPointer<Pointer> pointers = new PointerPointer<>(arguments.length)) {
      for (int i = 0; i < arguments.length; i++) {
        pointers.put(i, new Address(slots.address() + 8L * i));
      }
      CudaDevices.check(
          "launch " + name,
          cudart.cuLaunchKernel(
              function(name),
              across,
              down,
              1,
              width,
              BLOCK / width,
              1,
              0,
              cudart.cudaStreamPerThread(),
              pointers,
              null));
    }
  }

  private CUfunc_st function(String name) {
    return functions.computeIfAbsent(
        name,
        key -> {
          CUfunc_st function = new CUfunc_st();
          CudaDevices.check("find " + name, cudart.cuModuleGetFunction(function, module, name));
          return function;
        });
  }

  @SuppressWarnings("try") // The scope frees what is allocated inside it.
  private static byte[] compile(String file, String source, List<String> options) {
    _nvrtcProgram program = new _nvrtcProgram();
    try (PointerScope scope = new PointerScope()) {

      int result =
          CudaDevices.load(
              "NVRTC",
              CudaLibraries.NVRTC,
              () ->
                  nvrtc.nvrtcCreateProgram(
                      program,
                      new BytePointer(source),
                      new BytePointer(file),
                      0,
                      (PointerPointer<?>) null,
                      (PointerPointer<?>) null));
      checkNvrtc(file, result, "");
      try {
        result =
            nvrtc.nvrtcCompileProgram(
                program, options.size(), new PointerPointer<>(options.toArray(String[]::new)));
        SizeTPointer size = new SizeTPointer(1).put(1);
        nvrtc.nvrtcGetProgramLogSize(program, size);
        byte[] log = new byte[(int) size.get()];
        nvrtc.nvrtcGetProgramLog(program, log);
        checkNvrtc(file, result, new String(log, UTF_8).trim());
        checkNvrtc(file, nvrtc.nvrtcGetCUBINSize(program, size), "");
        byte[] image = new byte[(int) size.get()];
        checkNvrtc(file, nvrtc.nvrtcGetCUBIN(program, image), "");
        return image;
      } finally {
        nvrtc.nvrtcDestroyProgram(program);
      }
    }
  }

  /** Returns a file's text, with the files that it includes in their places. */
  private static String source(Class<?> owner, String file) {
    try (InputStream in = requireNonNull(owner.getResourceAsStream(file), file)) {
      return INCLUDE
          .matcher(new String(in.readAllBytes(), UTF_8))
          .replaceAll(line -> Matcher.quoteReplacement(source(owner, line.group(1))));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void checkNvrtc(String file, int result, String log) {
    if (result != nvrtc.NVRTC_SUCCESS) {
      throw new CollectiveException(
          "Cannot compile "
              + file
              + ": "
              + nvrtc.nvrtcGetErrorString(result).getString()
              + ". "
              + log);
    }
  }
}
