package io.sparknccl.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.commons.io.FileUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flag that says where a benchmark writes its files. */
public final class DataFolder {
  @Option(
      names = "--folder",
      paramLabel = "PATH",
      description = "Keeps the files for later runs. Default: a temporary one.")
  @Nullable Path kept;

  public Path open() throws IOException {
    return kept == null ? Files.createTempDirectory("spark-nccl-bench") : kept.toAbsolutePath();
  }

  /** Deletes what {@link #open} returned, if that is temporary. */
  public void close(Path folder) throws IOException {
    if (kept == null) {
      FileUtils.deleteDirectory(folder.toFile());
    }
  }
}
