package io.sparknccl.internal.cuda;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.comm.Versions;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds NVIDIA's libraries: the system's first, and otherwise those of pip's and conda's packages,
 * where neither JavaCPP nor the linker looks. It needs none of them to load.
 */
public final class CudaLibraries {
  /** The CUDA that this bundle was built for: 12 or 13. */
  public static final int MAJOR = Versions.CUDA_BINDINGS.startsWith("12") ? 12 : 13;

  /** Folders of libraries, Python environments, or their site-packages. */
  public static final String PATH = "SPARK_NCCL_LIBRARY_PATH";

  public static final String RUNTIME = "libcudart.so." + MAJOR;
  public static final String NCCL = "libnccl.so.2";
  public static final String NVRTC = "libnvrtc.so." + MAJOR;
  public static final String CUBLAS = "libcublas.so." + MAJOR;

  private static final List<String> SYSTEM =
      List.of("/usr/local/cuda/lib64", "/usr/lib64", "/usr/lib/x86_64-linux-gnu");

  private final List<Path> system;
  private final List<Path> packages;

  /**
   * @param variables gives the value of an environment variable or a system property
   */
  CudaLibraries(List<String> usual, Function<String, @Nullable String> variables) {
    this.system =
        Stream.concat(usual.stream().map(Path::of), paths(variables.apply("LD_LIBRARY_PATH")))
            .toList();
    Stream<Path> ofPython =
        paths(variables.apply("PYSPARK_PYTHON"))
            .map(Path::getParent)
            .filter(Objects::nonNull)
            .map(bin -> bin.resolve(".."));
    this.packages =
        Stream.concat(
                Stream.of(PATH, "VIRTUAL_ENV", "CONDA_PREFIX")
                    .flatMap(name -> paths(variables.apply(name))),
                ofPython)
            .flatMap(CudaLibraries::foldersOf)
            .toList();
  }

  public static CudaLibraries ofProcess() {
    return new CudaLibraries(SYSTEM, name -> System.getProperty(name, System.getenv(name)));
  }

  /** Loads a library that only a package has. The linker then finds it by its name. */
  public void prepare(String name) {
    inPackages(name)
        .ifPresent(
            file -> {
              // Not every build of these two looks for its companion in its own folder.
              String companion = name.equals(CUBLAS) ? "libcublasLt.so." : "libnvrtc-builtins.so.";
              if (name.equals(CUBLAS) || name.equals(NVRTC)) {
                children(file.resolveSibling(""), companion + MAJOR)
                    .limit(1)
                    .forEach(CudaLibraries::load);
              }
              load(file);
            });
  }

  /** Says which bundle to use, if this machine has the runtime of the other CUDA alone. */
  public Optional<String> wrongRuntime() {
    int other = MAJOR == 12 ? 13 : 12;
    return has(RUNTIME) || !has("libcudart.so." + other)
        ? Optional.empty()
        : Optional.of(useOther("this machine's libraries are for CUDA " + other, other));
  }

  /**
   * Throws if the driver is too old for this bundle.
   *
   * @param driver the newest CUDA that it supports, such as 12040
   */
  public static void checkDriver(int driver) {
    if (MAJOR == 13 && driver / 1000 == 12) {
      throw new CollectiveException(useOther("this machine's driver is for CUDA 12", 12));
    }
  }

  /** The cuDF that goes with a CUDA, as Maven names it. */
  public static String cudfFor(int cuda) {
    return "ai.rapids:cudf " + (cuda == 12 ? "without a classifier" : "with the classifier cuda13");
  }

  /** Returns the file from which this process has loaded a library. */
  public static Optional<String> origin(String name) {
    try (Stream<String> maps = Files.lines(Path.of("/proc/self/maps"))) {
      return maps.filter(line -> line.contains("/" + name))
          .map(line -> line.substring(line.indexOf('/')))
          .findFirst();
    } catch (IOException e) {
      return Optional.empty();
    }
  }

  /** Returns a package's copy of a library, unless the system has its own. */
  Optional<Path> inPackages(String name) {
    return first(system, name).isPresent() ? Optional.empty() : first(packages, name);
  }

  private boolean has(String name) {
    return first(system, name).or(() -> first(packages, name)).isPresent();
  }

  private static String useOther(String reason, int cuda) {
    return "Cannot use the bundle for CUDA %d, because %s: use spark-nccl-%s-bundle%s.jar, and %s."
        .formatted(MAJOR, reason, Versions.LIBRARY, cuda == 12 ? "-cuda12" : "", cudfFor(cuda));
  }

  private static void load(Path file) {
    System.load(file.toAbsolutePath().toString());
  }

  private static Optional<Path> first(List<Path> folders, String name) {
    return folders.stream().map(folder -> folder.resolve(name)).filter(Files::exists).findFirst();
  }

  /** conda puts libraries in lib, and pip in site-packages/nvidia/NAME/lib. */
  private static Stream<Path> foldersOf(Path home) {
    Stream<Path> sites =
        Stream.concat(
            Stream.of(home),
            children(home.resolve("lib"), "python").map(python -> python.resolve("site-packages")));
    return Stream.concat(
        Stream.of(home, home.resolve("lib")),
        sites.flatMap(site -> children(site.resolve("nvidia"), "")).map(own -> own.resolve("lib")));
  }

  private static Stream<Path> children(Path folder, String prefix) {
    return Stream.ofNullable(folder.toFile().list())
        .flatMap(Arrays::stream)
        .filter(name -> name.startsWith(prefix))
        .sorted()
        .map(folder::resolve);
  }

  private static Stream<Path> paths(@Nullable String list) {
    return Stream.ofNullable(list)
        .flatMap(all -> Arrays.stream(all.split(File.pathSeparator, -1)))
        .filter(entry -> !entry.isEmpty())
        .map(Path::of);
  }
}
