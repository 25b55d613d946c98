package io.sparknccl.local;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.nccl.Nccl;
import io.sparknccl.standalone.Communicators;
import io.sparknccl.testing.StreamGate;
import io.sparknccl.testing.Values;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.bytedeco.cuda.cudart.CUctx_st;
import org.bytedeco.cuda.global.cudart;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What lets one thread drive the ranks of several GPUs, as far as one GPU can show it. */
@Tag("gpu")
class PlainMemoryTest {
  @Test
  void memoryCallsDoNotWaitForALaunchThatIsWaiting() throws Exception {
    try (Communicator comm =
        Communicators.defaults().withTimeout(Duration.ofSeconds(30)).allNccl(0).get(0)) {
      Buffer earlier = comm.allocate(ElementType.INT32, 4);
      StreamGate gate = new StreamGate();
      CountDownLatch waiting = new CountDownLatch(1);
      CompletableFuture<Void> launch =
          CompletableFuture.runAsync(
              () ->
                  Nccl.launch(
                      comm,
                      (handle, stream) -> {
                        gate.hold(stream);
                        waiting.countDown();
                      }),
              body -> Daemons.start("launcher", body));
      try {
        assertThat(waiting.await(20, TimeUnit.SECONDS)).isTrue();
        CompletableFuture<double[]> copied =
            CompletableFuture.supplyAsync(
                () -> {
                  earlier.close();
                  try (Buffer buffer = Values.buffer(comm, ElementType.INT32, 7, 8)) {
                    return Values.read(buffer);
                  }
                },
                body -> Daemons.start("allocator", body));
        assertThat(copied.get(10, TimeUnit.SECONDS)).containsExactly(7, 8);
      } finally {
        gate.open();
      }
      launch.get();
    }
  }

  /** Another context on the same GPU stands in for another device. */
  @Test
  void theCallingThreadKeepsItsOwnDevice() {
    try (Communicator comm = Communicators.defaults().allNccl(0).get(0)) {
      CUctx_st own = new CUctx_st();
      assertThat(cudart.cuCtxCreate(own, null, 0, 0)).isZero();
      try {
        Values.buffer(comm, ElementType.INT32, 7, 8).close();
        CUctx_st current = new CUctx_st();
        assertThat(cudart.cuCtxGetCurrent(current)).isZero();
        assertThat(current.address()).isEqualTo(own.address());
      } finally {
        cudart.cuCtxDestroy(own);
      }
    }
  }
}
