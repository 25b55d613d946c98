package io.sparknccl.internal.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DeviceChoiceTest {
  private static final List<String> TWO = List.of("GPU-aaaa", "GPU-bbbb");

  @ParameterizedTest(name = "address {0} with CUDA_VISIBLE_DEVICES={1}")
  @CsvSource(
      delimiter = '|',
      value = {"1||1", "0|2,3|0", "2|2,3|0", "3|2,3|1", "1|0,1|1", "GPU-bbbb|2,3|1"})
  void anAddressMeansADevice(String address, String visible, int device) {
    assertThat(DeviceChoice.choose(List.of(address), TWO, visible, false)).isEqualTo(device);
  }

  @ParameterizedTest(name = "address {0} with CUDA_VISIBLE_DEVICES={1}")
  @CsvSource(
      delimiter = '|',
      value = {"1|1,2", "5|", "GPU-cccc|"})
  void anAmbiguousOrUnknownAddressIsAnError(String address, String visible) {
    assertThatThrownBy(() -> DeviceChoice.choose(List.of(address), TWO, visible, false))
        .hasMessageContaining("address " + address);
  }

  @Test
  void anIsolatedExecutorTakesItsOnlyGpu() {
    assertThat(DeviceChoice.choose(List.of("3"), List.of("GPU-aaaa"), null, false)).isZero();
  }

  @Test
  void withoutAnAddressOnlyLocalModeMayChoose() {
    assertThat(DeviceChoice.choose(List.of(), TWO, null, true)).isZero();
    assertThatThrownBy(() -> DeviceChoice.choose(List.of(), TWO, null, false))
        .hasMessageContaining("spark.task.resource.gpu.amount");
  }
}
