package io.sparknccl.internal.nccl;

import io.sparknccl.internal.comm.AbortCheck;
import io.sparknccl.internal.comm.Region;
import io.sparknccl.internal.comm.Spin;
import io.sparknccl.internal.comm.Step;
import io.sparknccl.internal.comm.Transport;
import io.sparknccl.internal.cuda.Address;
import io.sparknccl.internal.cuda.CudaDevices;
import io.sparknccl.internal.cuda.RunningLaunches;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiConsumer;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.global.cudart;
import org.bytedeco.cuda.global.nccl;
import org.bytedeco.cuda.nccl.ncclComm;
import org.bytedeco.cuda.nccl.ncclConfig_t;
import org.bytedeco.cuda.nccl.ncclUniqueId;

/**
 * A non-blocking NCCL communicator and its stream. One thread makes every call, the abort too, so
 * an abort never meets another call inside NCCL.
 */
final class NcclTransport implements Transport {
  private static final Duration FINALIZE_PATIENCE = Duration.ofSeconds(3);

  /** A sleep adds about 0.1 ms, which is negligible once a wait has lasted this long. */
  private static final long BUSY_POLL_NANOS = 50_000_000;

  private final int rank;
  private final ncclComm comm = new ncclComm();
  private final CUstream_st stream = new CUstream_st();
  private final int[] state = new int[1];
  private boolean released;

  private NcclTransport(int rank) {
    this.rank = rank;
  }

  static NcclTransport connect(
      int device, int rank, int size, byte[] uniqueId, AbortCheck abortCheck) {
    CudaDevices.use(device);
    NcclTransport transport = new NcclTransport(rank);
    try (ncclUniqueId id = NcclLibrary.uniqueId(uniqueId);
        ncclConfig_t config = NcclLibrary.nonBlockingConfig()) {
      transport.guard(
          () -> {
            CudaDevices.check(
                "create a stream",
                cudart.cudaStreamCreateWithFlags(transport.stream, cudart.cudaStreamNonBlocking));
            int result = nccl.ncclCommInitRankConfig(transport.comm, size, id, rank, config);
            transport.settle("ncclCommInitRankConfig", result, abortCheck);
          });
    }
    return transport;
  }

  @Override
  public void launch(List<Step> steps, AbortCheck abortCheck) {
    guard(
        () -> {
          settle(
              "NCCL", steps.size() == 1 ? enqueue(steps.get(0)) : enqueueGroup(steps), abortCheck);
          awaitStream(abortCheck);
        });
  }

  /** Gives the native handles to other code, and waits for what it starts on them. */
  void launchNative(BiConsumer<Long, Long> work, AbortCheck abortCheck) {
    guard(
        () -> {
          work.accept(comm.address(), stream.address());
          settle("NCCL", nccl.ncclSuccess, abortCheck);
          awaitStream(abortCheck);
        });
  }

  /** Makes one call on the communicator, and waits until NCCL has carried it out. */
  void call(String name, ToIntFunction<ncclComm> call, AbortCheck abortCheck) {
    guard(() -> settle(name, call.applyAsInt(comm), abortCheck));
  }

  /** Makes a call that releases something, unless an abort has released it already. */
  void undo(String name, ToIntFunction<ncclComm> call) {
    if (!released) {
      guard(() -> NcclLibrary.check(name, call.applyAsInt(comm), comm));
    }
  }

  @Override
  public void close() {
    if (released) {
      return;
    }
    long start = System.nanoTime();
    AbortCheck patience =
        () -> {
          if (System.nanoTime() - start > FINALIZE_PATIENCE.toNanos()) {
            throw new FailureException(Failure.Kind.TIMEOUT, "ncclCommFinalize did not end");
          }
        };
    guard(() -> settle("ncclCommFinalize", nccl.ncclCommFinalize(comm), patience));
    released = true;
    int result = nccl.ncclCommDestroy(comm);
    cudart.cudaStreamDestroy(stream);
    NcclLibrary.check("ncclCommDestroy", result, null);
  }

  @Override
  public void abort() {
    if (released) {
      return;
    }
    released = true;
    if (!comm.isNull()) {
      nccl.ncclCommAbort(comm);
    }
    if (!stream.isNull()) {
      // The aborted kernels, and copies queued behind them, must end before memory is freed.
      cudart.cudaStreamSynchronize(stream);
      cudart.cudaStreamDestroy(stream);
    }
  }

  /** Any native error spoils a communicator. */
  private void guard(Runnable calls) {
    if (released) {
      throw new FailureException(Failure.Kind.CANCELLED, "its NCCL communicator was aborted");
    }
    RunningLaunches.OF_PROCESS.run(
        () -> {
          try {
            calls.run();
          } catch (RuntimeException | Error e) {
            abort();
            throw e;
          }
        });
  }

  private int enqueueGroup(List<Step> steps) {
    NcclLibrary.check("ncclGroupStart", nccl.ncclGroupStart(), comm);
    int ended;
    try {
      steps.forEach(step -> NcclLibrary.check(step.kind().name(), enqueue(step), comm));
    } finally {
      // Group state belongs to the thread, and must be unwound whatever happened.
      ended = nccl.ncclGroupEnd();
    }
    return ended;
  }

  private int enqueue(Step step) {
    Address from = step.source() == null ? null : Address.of(step.from());
    Address to = step.target() == null ? null : Address.of(step.to());
    long count = step.count();
    int type = NcclLibrary.type(step.type());
    int op = NcclLibrary.op(step.op());
    int peer = step.peer();
    return switch (step.kind()) {
      case ALL_REDUCE -> nccl.ncclAllReduce(from, to, count, type, op, comm, stream);
      case REDUCE -> nccl.ncclReduce(from, to, count, type, op, peer, comm, stream);
      case REDUCE_SCATTER -> nccl.ncclReduceScatter(from, to, count, type, op, comm, stream);
      case BROADCAST ->
          nccl.ncclBroadcast(from == null ? to : from, to, count, type, peer, comm, stream);
      case ALL_GATHER -> allGather(step);
      case SEND -> nccl.ncclSend(from, count, type, peer, comm, stream);
      case RECEIVE -> nccl.ncclRecv(to, count, type, peer, comm, stream);
      case COPY ->
          local(
              cudart.cudaMemcpyAsync(
                  to, from, step.bytes(), cudart.cudaMemcpyDeviceToDevice, stream));
      case ZERO -> local(cudart.cudaMemsetAsync(to, 0, step.bytes(), stream));
    };
  }

  /** NCCL gathers equal parts only; uneven ones are a broadcast from each rank. */
  private int allGather(Step step) {
    long[] bounds = step.bounds();
    if (IntStream.range(0, bounds.length).allMatch(i -> bounds[i] == i * bounds[1])) {
      return nccl.ncclAllGather(
          Address.of(step.from()), Address.of(step.to()), bounds[1], nccl.ncclInt8, comm, stream);
    }
    List<Step> broadcasts = new ArrayList<>();
    for (int root = 0; root < bounds.length - 1; root++) {
      Region part = step.to().slice(bounds[root], bounds[root + 1] - bounds[root]);
      if (part.bytes() > 0) {
        Region source = root == rank ? step.from() : null;
        broadcasts.add(Step.moving(Step.Kind.BROADCAST, source, part, step.type(), root));
      }
    }
    return enqueueGroup(broadcasts);
  }

  private static int local(int cudaResult) {
    CudaDevices.check("copy on the GPU", cudaResult);
    return nccl.ncclSuccess;
  }

  /** Waits until a non-blocking call has been carried out, which for a collective is enqueued. */
  private void settle(String call, int result, AbortCheck abortCheck) {
    NcclLibrary.check(call, result, null);
    long start = System.nanoTime();
    while (inProgress(call)) {
      pause(start, abortCheck);
    }
  }

  private void awaitStream(AbortCheck abortCheck) {
    long start = System.nanoTime();
    int result;
    while ((result = cudart.cudaStreamQuery(stream)) == cudart.cudaErrorNotReady) {
      inProgress("NCCL");
      pause(start, abortCheck);
    }
    CudaDevices.check("run the collective", result);
    // A kernel also ends when NCCL gives up on a peer.
    inProgress("NCCL");
  }

  /** Throws the communicator's error, if it has one. */
  private boolean inProgress(String call) {
    NcclLibrary.check("ncclCommGetAsyncError", nccl.ncclCommGetAsyncError(comm, state), comm);
    NcclLibrary.check(call, state[0], comm);
    return state[0] == nccl.ncclInProgress;
  }

  private static void pause(long start, AbortCheck abortCheck) {
    abortCheck.check();
    if (System.nanoTime() - start < BUSY_POLL_NANOS) {
      Spin.once();
    } else {
      LockSupport.parkNanos(50_000);
    }
  }
}
