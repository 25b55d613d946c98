package io.sparknccl.internal.nccl;

import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.bytedeco.cuda.global.nccl;
import org.bytedeco.cuda.nccl.ncclComm;
import org.bytedeco.cuda.nccl.ncclConfig_t;
import org.bytedeco.cuda.nccl.ncclUniqueId;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Pointer;
import org.jspecify.annotations.Nullable;

/** NCCL's process-wide calls, constants and errors. */
final class NcclLibrary {
  private static final int ID_BYTES = 128;
  private static final int UNDEFINED = Integer.MIN_VALUE;
  private static final int CONFIG_MAGIC = 0xcafebeef;

  private NcclLibrary() {}

  /** Returns the version code, such as 22803. */
  static int load() {
    int[] version = new int[1];
    check("ncclGetVersion", nccl.ncclGetVersion(version), null);
    return version[0];
  }

  static byte[] newUniqueId() {
    try (ncclUniqueId id = new ncclUniqueId()) {
      check("ncclGetUniqueId", nccl.ncclGetUniqueId(id), null);
      byte[] bytes = new byte[ID_BYTES];
      id.internal().get(bytes);
      return bytes;
    }
  }

  /** The caller closes the result. */
  static ncclUniqueId uniqueId(byte[] bytes) {
    if (bytes.length != ID_BYTES) {
      throw new IllegalArgumentException("Invalid ncclUniqueId of " + bytes.length + " bytes.");
    }
    ncclUniqueId id = new ncclUniqueId();
    id.internal().put(bytes, 0, ID_BYTES);
    return id;
  }

  /**
   * NCCL_CONFIG_INITIALIZER, which as a macro has no binding, with blocking off. Each bundle's
   * bindings have their own set of int fields, all of which start undefined.
   */
  static ncclConfig_t nonBlockingConfig() {
    ncclConfig_t config = new ncclConfig_t();
    for (ByteBuffer fields = config.asByteBuffer(); fields.hasRemaining(); ) {
      fields.putInt(UNDEFINED);
    }
    return config
        .size(config.sizeof())
        .magic(CONFIG_MAGIC)
        .version(nccl.NCCL_VERSION_CODE)
        .blocking(0)
        .netName(null)
        .commName(null);
  }

  /** The class of a window's handle has another name in each bundle's bindings. */
  static int deregisterWindow(ncclComm comm, Pointer handle) {
    Method deregister =
        Arrays.stream(nccl.class.getMethods())
            .filter(method -> method.getName().equals("ncclCommWindowDeregister"))
            .findAny()
            .orElseThrow();
    try {
      Object window =
          deregister.getParameterTypes()[1].getConstructor(Pointer.class).newInstance(handle);
      return (Integer) deregister.invoke(null, comm, window);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("Cannot call ncclCommWindowDeregister.", e);
    }
  }

  /** Throws unless the call succeeded or is still in progress. */
  static void check(String call, int result, @Nullable ncclComm comm) {
    if (result == nccl.ncclSuccess || result == nccl.ncclInProgress) {
      return;
    }
    BytePointer last = nccl.ncclGetLastError(comm);
    String detail = last == null || last.getString().isBlank() ? "" : " (" + last.getString() + ")";
    String reason = call + ": " + nccl.ncclGetErrorString(result).getString() + detail;
    // Which of the two a lost peer causes depends on when it was lost.
    boolean remote = result == nccl.ncclRemoteError || result == nccl.ncclSystemError;
    String message = (reason + ". " + Advice.forNccl(reason, remote)).strip();
    throw new FailureException(remote ? Failure.Kind.CONNECTION : Failure.Kind.RANK, message);
  }

  static int type(ElementType type) {
    return switch (type) {
      case INT8 -> nccl.ncclInt8;
      case UINT8 -> nccl.ncclUint8;
      case INT32 -> nccl.ncclInt32;
      case UINT32 -> nccl.ncclUint32;
      case INT64 -> nccl.ncclInt64;
      case UINT64 -> nccl.ncclUint64;
      case FLOAT16 -> nccl.ncclFloat16;
      case BFLOAT16 -> nccl.ncclBfloat16;
      case FLOAT32 -> nccl.ncclFloat32;
      case FLOAT64 -> nccl.ncclFloat64;
    };
  }

  static int op(ReduceOp op) {
    return switch (op) {
      case SUM -> nccl.ncclSum;
      case PROD -> nccl.ncclProd;
      case MIN -> nccl.ncclMin;
      case MAX -> nccl.ncclMax;
      case AVG -> nccl.ncclAvg;
    };
  }
}
