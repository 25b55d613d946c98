package io.sparknccl.internal.nccl;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The texts are those of NCCL's own warnings. */
class AdviceTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "ncclCommInitRankConfig: (Error while creating shared memory segment /dev/shm/nccl-a (size 9637888))|true|--shm-size",
        "NCCL: unhandled cuda error (Cuda failure 101 'invalid device ordinal')|false|NCCL_P2P_DISABLE=1",
        "NCCL: unhandled cuda error (Cuda failure 2 'out of memory')|false|spark.rapids.memory.gpu.reserve",
        "NCCL: unhandled system error (connect returned No route to host)|true|NCCL_SOCKET_IFNAME",
        "ncclGetUniqueId: invalid usage (Bootstrap : no socket interface found)|false|lo ("
      })
  void anErrorGetsItsRemedy(String reason, boolean network, String remedy) {
    assertThat(Advice.forNccl(reason, network)).contains(remedy).doesNotContain("NCCL_SHM_DISABLE");
  }

  @Test
  void otherErrorsGetNone() {
    assertThat(Advice.forNccl("NCCL: invalid argument", false)).isEmpty();
  }
}
