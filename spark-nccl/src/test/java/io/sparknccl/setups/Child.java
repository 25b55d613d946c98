package io.sparknccl.setups;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.testing.Sessions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A driver in a process of its own, which runs one of {@link Scenarios}. */
final class Child implements AutoCloseable {
  private final Path log;
  private final Process process;

  /**
   * @param launcher a command that runs the rest of its arguments, or nothing
   */
  Child(Path folder, List<String> launcher, String heap, String scenario) throws IOException {
    List<String> command = new ArrayList<>(launcher);
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(argument -> argument.startsWith("--add-opens"))
        .forEach(command::add);
    command.addAll(
        List.of(
            "-ea",
            "-Xmx" + heap,
            "-XX:TieredStopAtLevel=1",
            "-Dsparknccl.test.backend=" + Sessions.BACKEND,
            "-cp",
            System.getProperty("java.class.path"),
            Scenarios.class.getName(),
            scenario,
            folder.toString()));
    this.log = folder.resolve("log");
    this.process =
        new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile()).start();
  }

  Process process() {
    return process;
  }

  void assertSucceeds() throws Exception {
    boolean ended = process.waitFor(3, TimeUnit.MINUTES);
    assertThat(ended && process.exitValue() == 0).as(Files.readString(log)).isTrue();
  }

  @Override
  public void close() {
    process.descendants().forEach(ProcessHandle::destroyForcibly);
    process.destroyForcibly();
  }
}
