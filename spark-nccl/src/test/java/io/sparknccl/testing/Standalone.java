package io.sparknccl.testing;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Spark's standalone master and workers, as processes. Each worker is a host on the loopback. */
public final class Standalone implements AutoCloseable {
  private final List<Process> daemons = new ArrayList<>();
  private final Path folder;
  private final String url;

  public Standalone(Path folder, int workers) throws IOException {
    this.folder = folder;
    String port;
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = String.valueOf(free.getLocalPort());
    }
    this.url = "spark://127.0.0.1:" + port;
    start("master.Master", "127.0.0.1", "--port", port);
    awaitPort(Integer.parseInt(port));
    for (int worker = 0; worker < workers; worker++) {
      String work = Files.createDirectory(folder.resolve("work" + worker)).toString();
      start("worker.Worker", "127.0.0." + (2 + worker), "-c", "2", "-m", "4g", "-d", work, url);
    }
  }

  /** The settings of a session on this cluster. */
  public Map<String, String> settings() {
    return Map.of("spark.master", url);
  }

  private void start(String main, String host, String... arguments) throws IOException {
    List<String> command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx256m",
                "-XX:TieredStopAtLevel=1",
                "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
                "-Dspark.worker.resource.gpu.amount=1",
                "-Dspark.worker.resource.gpu.discoveryScript=" + Sessions.discoveryScript(),
                "-cp",
                System.getProperty("java.class.path"),
                "org.apache.spark.deploy." + main,
                "--host",
                host,
                "--webui-port",
                "0"));
    command.addAll(List.of(arguments));
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.environment().put("SPARK_LOCAL_IP", host);
    builder.environment().put("SPARK_LOCAL_HOSTNAME", host);
    Path log = folder.resolve(host + ".log");
    daemons.add(builder.redirectOutput(log.toFile()).start());
  }

  /** A worker that finds no master tries again only after ten seconds. */
  private static void awaitPort(int port) {
    Faults.await(
        () -> {
          try {
            new Socket(InetAddress.getLoopbackAddress(), port).close();
            return true;
          } catch (IOException notYet) {
            return false;
          }
        });
  }

  @Override
  public void close() {
    for (Process daemon : daemons) {
      daemon.descendants().forEach(ProcessHandle::destroyForcibly);
      daemon.destroyForcibly().onExit().join();
    }
  }
}
