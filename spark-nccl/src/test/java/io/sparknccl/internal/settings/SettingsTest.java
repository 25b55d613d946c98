package io.sparknccl.internal.settings;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SettingsTest {
  @ParameterizedTest
  @CsvSource({"90,90000", "90s,90000", "2min,120000", "250ms,250"})
  void aTimeoutIsInSecondsUnlessItHasAUnit(String text, long millis) {
    assertThat(Settings.read(Map.of(Settings.TIMEOUT, text)::get).timeout()).hasMillis(millis);
  }

  @ParameterizedTest
  @CsvSource({
    "ranks,0",
    "ranks,-1",
    "ranks,two",
    "backend,gloo",
    "timeout,0",
    "timeout,soon",
    "timeout,999d",
    "retries,1.5",
    "tcp.algorithm,star",
    "tcp.treeArity,0"
  })
  void aBadValueIsRefusedByName(String key, String value) {
    assertThatThrownBy(() -> Settings.read(Map.of("spark.nccl." + key, value)::get))
        .hasMessageContaining("\"" + value + "\" for spark.nccl." + key);
  }
}
