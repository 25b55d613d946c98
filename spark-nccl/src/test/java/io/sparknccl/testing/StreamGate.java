package io.sparknccl.testing;

import static org.assertj.core.api.Assertions.assertThat;

import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.global.cudart;
import org.bytedeco.javacpp.IntPointer;

/** Makes a CUDA stream wait until the host lets it go on, which no abort can cut short. */
public final class StreamGate {
  private final IntPointer flag = new IntPointer();

  public StreamGate() {
    assertThat(cudart.cudaHostAlloc(flag, 4, cudart.cudaHostAllocMapped)).isZero();
    flag.put(0);
  }

  public void hold(long stream) {
    assertThat(
            cudart.cuStreamWaitValue32(
                new CUstream_st(new RawPointer(stream)),
                flag.address(),
                1,
                cudart.CU_STREAM_WAIT_VALUE_EQ))
        .isZero();
  }

  public void open() {
    flag.put(1);
  }
}
