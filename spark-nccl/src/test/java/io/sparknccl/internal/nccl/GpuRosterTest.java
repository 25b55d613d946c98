package io.sparknccl.internal.nccl;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.internal.rendezvous.Member;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class GpuRosterTest {
  @Test
  void ranksNeedTheirOwnGpuOrTheirOwnHostId() {
    assertThat(objection(facts("GPU-a", "", "2.28.3"), facts("GPU-b", "", "2.28.3"))).isEmpty();
    assertThat(objection(facts("GPU-a", "x", "2.28.3"), facts("GPU-a", "y", "2.28.3"))).isEmpty();
    assertThat(objection(facts("GPU-a", "", "2.28.3"), facts("GPU-a", "", "2.28.3")).orElseThrow())
        .contains("both on GPU-a");
  }

  @Test
  void ranksNeedOneVersion() {
    assertThat(objection(facts("GPU-a", "", "2.28.3"), facts("GPU-b", "", "2.27.1")).orElseThrow())
        .contains("has 2.28.3", "has 2.27.1");
  }

  @Test
  void ranksNeedOneCudf() {
    assertThat(
            objection(
                    Map.of(GpuRoster.GPU, "a", GpuRoster.CUDF, "26.08.1"),
                    Map.of(GpuRoster.GPU, "b", GpuRoster.CUDF, "25.02.0"))
                .orElseThrow())
        .contains("one cuDF version", "has 25.02.0");
  }

  @ParameterizedTest
  @CsvSource({
    "a,b,h,false,true",
    "a b,a b,h,false,false",
    "a,b,other,false,false",
    "a,b,h,true,false"
  })
  void ranksOfAHostThatSeeOnlyTheirOwnGpuGetAWarning(
      String firstSees, String secondSees, String secondHost, String p2pOff, boolean warns) {
    Map<Member, Map<String, String>> roster =
        Map.of(
            new Member(0, "0", "h"),
                Map.of(GpuRoster.GPU, "a", GpuRoster.VISIBLE, firstSees, GpuRoster.P2P_OFF, p2pOff),
            new Member(1, "1", secondHost),
                Map.of(
                    GpuRoster.GPU, "b", GpuRoster.VISIBLE, secondSees, GpuRoster.P2P_OFF, p2pOff));
    assertThat(GpuRoster.hiddenPeer(roster).isPresent()).isEqualTo(warns);
  }

  private static Map<String, String> facts(String gpu, String hostId, String version) {
    return Map.of(GpuRoster.GPU, gpu, GpuRoster.HOST_ID, hostId, GpuRoster.VERSION, version);
  }

  private static Optional<String> objection(Map<String, String> first, Map<String, String> second) {
    return new GpuRoster()
        .objection(Map.of(new Member(0, "0", "h"), first, new Member(1, "1", "h"), second));
  }
}
