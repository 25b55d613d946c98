package io.sparknccl.internal.cuda;

import static io.sparknccl.internal.cuda.CudaLibraries.NCCL;
import static io.sparknccl.internal.cuda.CudaLibraries.RUNTIME;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CudaLibrariesTest {
  @TempDir Path folder;

  private Path create(String name) throws IOException {
    Path file = folder.resolve(name);
    Files.createDirectories(file.getParent());
    return Files.createFile(file);
  }

  private CudaLibraries with(Map<String, String> variables) {
    return new CudaLibraries(
        List.of(), name -> variables.containsKey(name) ? folder + "/" + variables.get(name) : null);
  }

  @ParameterizedTest
  @CsvSource({
    "CONDA_PREFIX, env, env/lib",
    "VIRTUAL_ENV, env, env/lib/python3.12/site-packages/nvidia/nccl/lib",
    "PYSPARK_PYTHON, env/bin/python, env/lib/python3.10/site-packages/nvidia/cu13/lib",
    "SPARK_NCCL_LIBRARY_PATH, dist-packages, dist-packages/nvidia/nccl/lib",
    "SPARK_NCCL_LIBRARY_PATH, plain, plain"
  })
  void aPackagesLibraryIsFound(String variable, String value, String where) throws IOException {
    create("env/bin/python");
    Path file = create(where + "/" + NCCL);
    assertThat(with(Map.of(variable, value)).inPackages(NCCL).map(Path::normalize)).contains(file);
  }

  @Test
  void theSystemsLibraryComesFirst() throws IOException {
    create("env/lib/" + NCCL);
    create("own/" + NCCL);
    Path runtime = create("env/lib/" + RUNTIME);
    CudaLibraries libraries = with(Map.of("CONDA_PREFIX", "env", "LD_LIBRARY_PATH", "own"));
    assertThat(libraries.inPackages(NCCL)).isEmpty();
    assertThat(libraries.inPackages(RUNTIME)).contains(runtime);
  }

  @Test
  void aWrongPairNamesTheBundleToUse() throws IOException {
    create("env/lib/libcudart.so.12");
    assertThat(with(Map.of("CONDA_PREFIX", "env")).wrongRuntime().orElseThrow())
        .contains("libraries are for CUDA 12", "-bundle-cuda12.jar");
    create("env/lib/libcudart.so.13");
    assertThat(with(Map.of("CONDA_PREFIX", "env")).wrongRuntime()).isEmpty();
    CudaLibraries.checkDriver(13000);
    assertThatThrownBy(() -> CudaLibraries.checkDriver(12040))
        .hasMessageContainingAll("driver is for CUDA 12", "-bundle-cuda12.jar");
  }
}
