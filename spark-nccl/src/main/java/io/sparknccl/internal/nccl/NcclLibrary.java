package io.sparknccl.internal.nccl;

import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import org.bytedeco.cuda.global.nccl;
import org.bytedeco.cuda.nccl.ncclComm;
import org.bytedeco.cuda.nccl.ncclConfig_t;
import org.bytedeco.cuda.nccl.ncclUniqueId;
import org.bytedeco.javacpp.BytePointer;
import org.jspecify.annotations.Nullable;

/** NCCL's process-wide calls, constants and errors. */
final class NcclLibrary {
  private static final int ID_BYTES = 128;
  private static final int UNDEFINED = Integer.MIN_VALUE;
  private static final int CONFIG_MAGIC = 0xcafebeef;
  private static final int CONFIG_VERSION = 22903;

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

  /** NCCL_CONFIG_INITIALIZER, which as a macro has no binding, with blocking off. */
  static ncclConfig_t nonBlockingConfig() {
    ncclConfig_t config = new ncclConfig_t();
    config.zero();
    return config
        .size(config.sizeof())
        .magic(CONFIG_MAGIC)
        .version(CONFIG_VERSION)
        .blocking(0)
        .cgaClusterSize(UNDEFINED)
        .minCTAs(UNDEFINED)
        .maxCTAs(UNDEFINED)
        .splitShare(UNDEFINED)
        .trafficClass(UNDEFINED)
        .collnetEnable(UNDEFINED)
        .CTAPolicy(UNDEFINED)
        .shrinkShare(UNDEFINED)
        .nvlsCTAs(UNDEFINED)
        .nChannelsPerNetPeer(UNDEFINED)
        .nvlinkCentricSched(UNDEFINED)
        .graphUsageMode(UNDEFINED)
        .numRmaCtx(UNDEFINED);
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
