package io.sparknccl.setups;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Versions;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.spark.SparkCollectives;
import io.sparknccl.testing.Faults;
import io.sparknccl.testing.Ranks;
import io.sparknccl.testing.Sessions;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.appender.AbstractAppender;
import org.apache.spark.SparkConf;
import org.apache.spark.deploy.master.Master;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Set-ups in which no rank should start, or only in a certain way. */
class RefusalsAtTheStartTest {
  @Test
  void fourRanksOnTwoCoresAreRefusedWithBothCounts() {
    SparkSession spark = Sessions.with(Map.of("spark.master", "local[2]"));
    Faults.failsWithin(5, () -> Ranks.run(Sessions.group(spark, 4), comm -> {}))
        .hasMessageContaining("4 ranks: local[2] has 2 slots");
  }

  @Test
  void fixedPortsAreUsedAndATakenOneFailsItsRank() throws IOException {
    SparkSession spark = Sessions.with(Map.of("spark.master", "local[2]"));
    String port;
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = Integer.toString(free.getLocalPort());
    }
    try (SparkCollectives group =
        Sessions.group(spark, 2, Map.of("spark.nccl.port", port, "spark.nccl.tcp.port", port))) {
      Ranks.run(group, Communicator::barrier);
      assertThatThrownBy(
              () ->
                  Sessions.group(
                          spark, 2, Map.of("spark.nccl.port", port, "spark.port.maxRetries", "0"))
                      .close())
          .hasMessageContainingAll(port, "spark.nccl.port");
    }
    // One rank gets the port and waits for the other to connect.
    try (SparkCollectives group =
        Sessions.group(
            spark, 2, Map.of("spark.nccl.tcp.port", port, "spark.port.maxRetries", "0"))) {
      Faults.failsWithin(5, () -> Ranks.run(group, comm -> {}))
          .hasMessageContainingAll("Cannot listen on", port)
          .hasRootCauseInstanceOf(java.net.BindException.class);
    }
  }

  @Test
  void encryptionNeedsTheUsersConsent() {
    SparkSession spark =
        Sessions.with(
            Map.of(
                "spark.master",
                "local[2]",
                "spark.authenticate",
                "true",
                "spark.network.crypto.enabled",
                "true"));
    assertThatThrownBy(() -> SparkCollectives.builder(spark).build())
        .hasMessageContainingAll(
            "spark.network.crypto.enabled", "spark.nccl.allowUnencrypted=true");
    assertThat(
            SparkCollectives.builder(spark)
                .doctor()
                .filter("status = 'error'")
                .first()
                .getString(4))
        .isEqualTo("--conf spark.nccl.allowUnencrypted=true");
    try (SparkCollectives group =
        Sessions.group(spark, 2, Map.of("spark.nccl.allowUnencrypted", "true"))) {
      Ranks.run(group, Communicator::barrier);
    }
  }

  @Test
  void aClusterThatMayGrowIsWaitedForAloud() {
    Sessions.stop();
    RpcEnv master =
        Master.startRpcEnvAndEndpoint(
                "127.0.0.1", 0, 0, new SparkConf().set("spark.master.rest.enabled", "false"))
            ._1();
    List<String> lines = new CopyOnWriteArrayList<>();
    AbstractAppender appender =
        new AbstractAppender("lines", null, null, true, null) {
          @Override
          public void append(LogEvent event) {
            lines.add(event.getMessage().getFormattedMessage());
          }
        };
    org.apache.logging.log4j.core.Logger log =
        (org.apache.logging.log4j.core.Logger)
            org.apache.logging.log4j.LogManager.getLogger(
                "io.sparknccl.internal.stage.driver.Cluster");
    appender.start();
    log.addAppender(appender);
    try {
      SparkSession spark =
          Sessions.with(
              Map.of("spark.master", master.address().toSparkURL(), "spark.nccl.timeout", "4s"));
      assertThatThrownBy(() -> Ranks.run(Sessions.group(spark, 4), comm -> {}))
          .hasMessageContaining("4 ranks: the cluster has 0 slots");
      assertThat(lines)
          .containsExactly("Waiting up to 4 s for executors: 4 ranks, but the cluster has 0 slots");
    } finally {
      log.removeAppender(appender);
      Sessions.stop();
      master.shutdown();
    }
  }

  @Test
  @Tag("contract")
  void anExecutorWithAnotherVersionIsNamed(@TempDir Path folder) throws IOException {
    Path version = folder.resolve("META-INF/maven/io.sparknccl/spark-nccl/pom.properties");
    Files.createDirectories(version.getParent());
    Files.writeString(version, "version=0.0.1");
    Assumptions.assumeTrue(Versions.differ(Versions.LIBRARY, "0.0.1"), "only a jar has a version");
    String path = folder + File.pathSeparator + System.getProperty("java.class.path");
    SparkSession spark = Sessions.cluster(1, Map.of("spark.executor.extraClassPath", path));
    assertThatThrownBy(() -> Ranks.run(Sessions.group(spark, 1), Communicator::barrier))
        .hasMessageContaining(
            "the driver has spark-nccl " + Versions.LIBRARY + ", but executor 0 has 0.0.1");
  }

  @Test
  void aMissingCudfJarIsNamed() throws Exception {
    URL[] ours = {
      GpuStack.class.getProtectionDomain().getCodeSource().getLocation(),
      Messages.class.getProtectionDomain().getCodeSource().getLocation()
    };
    try (URLClassLoader alone = new URLClassLoader(ours, ClassLoader.getPlatformClassLoader())) {
      assertThatThrownBy(
              () ->
                  alone
                      .loadClass(GpuStack.class.getName())
                      .getMethod("withCudf", List.class, boolean.class)
                      .invoke(null, List.of(), true))
          .cause()
          .hasMessageContaining("add ai.rapids:cudf");
    }
  }
}
