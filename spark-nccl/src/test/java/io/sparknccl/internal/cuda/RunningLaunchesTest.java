package io.sparknccl.internal.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class RunningLaunchesTest {
  @Test
  void callsThatWaitForKernelsAreRefusedOrPutOffUntilTheLastLaunchEnds() {
    RunningLaunches launches = new RunningLaunches();
    List<String> events = new ArrayList<>();
    launches.run(
        () -> {
          assertThatThrownBy(
                  () ->
                      launches.run(
                          () -> {
                            launches.afterwards(() -> events.add("freed"));
                            throw new IllegalStateException("aborted");
                          }))
              .hasMessage("aborted");
          assertThat(launches.unlessRunning(() -> events.add("allocated too soon"))).isEmpty();
          events.add("last launch ends");
        });
    assertThat(launches.unlessRunning(() -> events.add("allocated"))).isPresent();
    launches.afterwards(() -> events.add("freed at once"));
    assertThat(events).containsExactly("last launch ends", "freed", "allocated", "freed at once");
  }
}
