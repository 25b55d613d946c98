package io.sparknccl.internal.cuda;

import ai.rapids.cudf.CudaException;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.settings.PoolOptions;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.lang3.exception.ExceptionUtils;

/**
 * Stands in for cuDF's {@link OutOfMemoryError}, as the cause of a {@link CollectiveException}.
 * Spark ends an executor that lets the error itself through, even as a cause.
 */
public final class OutOfDeviceMemory extends RuntimeException {
  private static final long serialVersionUID = 1;
  private static final String ACCELERATORS_ERROR = "com.nvidia.spark.rapids.jni.GpuOOM";
  private static final Pattern RMMS_SIZE = Pattern.compile("failed to allocate ([\\d.]+ \\w+)");

  private OutOfDeviceMemory(Throwable original) {
    super(original.toString());
    setStackTrace(original.getStackTrace());
  }

  /** Returns what to throw instead, if an error or one of its causes is a full GPU. */
  public static Optional<CollectiveException> explain(Throwable error) {
    for (Throwable cause : ExceptionUtils.getThrowableList(error)) {
      if (cause instanceof CollectiveException known
          && known.getCause() instanceof OutOfDeviceMemory
          && String.valueOf(known.getMessage()).startsWith("Cannot allocate")) {
        return Optional.of(known);
      }
      if (matches(cause)) {
        Optional<DevicePool.Shortage> shortage = DevicePool.lastShortage();
        Matcher size = RMMS_SIZE.matcher(String.valueOf(cause.getMessage()));
        String needed =
            shortage.map(s -> s.needed() + " bytes").orElse(size.find() ? size.group(1) : "memory");
        long free = shortage.map(DevicePool.Shortage::free).orElseGet(DevicePool::available);
        return Optional.of(report(needed, free, cause));
      }
    }
    return Optional.empty();
  }

  /** Whether this very error says that the GPU is full. */
  static boolean matches(Throwable error) {
    if (error instanceof OutOfMemoryError) {
      return String.valueOf(error.getMessage()).contains("Could not allocate native memory");
    }
    if (error instanceof CudaException cuda) {
      return cuda.getCudaError() == CudaException.CudaError.cudaErrorMemoryAllocation;
    }
    return isAccelerators(error);
  }

  /** Whether this very error is the RAPIDS Accelerator's for a full GPU. It loads no cuDF. */
  public static boolean isAccelerators(Throwable error) {
    return Stream.<Class<?>>iterate(error.getClass(), Objects::nonNull, Class::getSuperclass)
        .anyMatch(type -> type.getName().equals(ACCELERATORS_ERROR));
  }

  static CollectiveException report(String needed, long free, Throwable original) {
    String state;
    if (DevicePool.foreignSize() > 0) {
      state =
          ": another plugin's RMM pool of %d bytes has %d free. Enlarge it (spark.rapids.memory.gpu.allocFraction), unpersist what it holds, or use more ranks."
              .formatted(DevicePool.foreignSize(), free);
    } else if (DevicePool.limit() > 0) {
      state =
          ", which has %d free of the %d bytes that %s allows. Raise that, or use more ranks or less data."
              .formatted(free, DevicePool.limit(), PoolOptions.LIMIT);
    } else {
      state = ", which has %d free. Use more ranks or less data.".formatted(free);
    }
    return new CollectiveException(
        "Cannot allocate " + needed + " on the GPU" + state, new OutOfDeviceMemory(original));
  }
}
