package io.sparknccl.setups;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Sessions;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Cases that need a driver other than the test's own. */
@Tag("slow")
@Tag("contract")
class DriversTest {
  @TempDir Path folder;

  @BeforeAll
  static void makeRoom() {
    Sessions.stop();
  }

  @Test
  @Tag("full")
  void whenTheDriverFallsSilentItsRanksEndByThemselves() throws Exception {
    try (Child driver = new Child(folder, List.of(), "1g", "orphans")) {
      Supplier<List<String>> marks =
          () ->
              Arrays.stream(folder.toFile().list())
                  .filter(name -> name.startsWith("pid-"))
                  .toList();
      Faults.await(() -> marks.get().size() == 2 || !driver.process().isAlive());
      List<ProcessHandle> ranks =
          driver
              .process()
              .descendants()
              .filter(child -> marks.get().contains("pid-" + child.pid()))
              .toList();
      assertThat(ranks).hasSize(2);
      // Killing it would also end its worker, and so the executors, whatever the ranks do.
      Faults.signal("STOP", driver.process().pid());
      long stopped = System.nanoTime();
      Faults.await(
          () ->
              ranks.stream().allMatch(rank -> Files.exists(folder.resolve("ended-" + rank.pid()))));
      assertThat(Duration.ofNanos(System.nanoTime() - stopped)).isLessThan(Duration.ofSeconds(15));
      assertThat(ranks).allMatch(rank -> rank.info().command().isPresent(), "is a live process");
    }
  }

  @Test
  @Tag("soak")
  void aResultLargerThanTheDriversHeapIsWritten() throws Exception {
    try (Child driver = new Child(folder, List.of(), "512m", "large")) {
      driver.assertSucceeds();
    }
  }

  @Test
  @Tag("full")
  void ranksOnTwoHostsSurviveSpeculationAndNameACutLink() throws Exception {
    onHosts("4", "hosts");
  }

  @Test
  @Tag("soak")
  void theSameHoldsWithIpv6Alone() throws Exception {
    onHosts("6", "hosts");
  }

  @Test
  @Tag("gpu")
  void whereNcclPicksADeadEndTheErrorAndTheDoctorNameTheSetting() throws Exception {
    onHosts("4", "misled");
  }

  private void onHosts(String ipVersion, String scenario) throws Exception {
    Assumptions.assumeTrue(
        new ProcessBuilder("sh", "-c", "PATH=$PATH:/usr/sbin:/sbin unshare -rnm ip link")
                .start()
                .waitFor()
            == 0,
        "this needs Linux's user namespaces and iproute2");
    Path script = folder.resolve("hosts.sh");
    try (InputStream in = DriversTest.class.getResourceAsStream("/hosts.sh")) {
      Files.copy(in, script);
    }
    try (Child driver =
        new Child(
            folder,
            List.of("unshare", "-rnm", "bash", script.toString(), ipVersion),
            "1g",
            scenario)) {
      driver.assertSucceeds();
    }
  }
}
