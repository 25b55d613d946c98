package io.sparknccl.internal.comm;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Properties;

/** The versions of the jars in this process. */
public final class Versions {
  private static final String UNKNOWN = "unknown";

  public static final String LIBRARY = read("io.sparknccl/spark-nccl");
  public static final String CUDF = read("ai.rapids/cudf");
  public static final String CUDA_BINDINGS = read("org.bytedeco/cuda");

  private Versions() {}

  /** A jar that was repackaged may not know its version, and then differs from none. */
  public static boolean differ(String one, String other) {
    return !one.equals(other) && !one.equals(UNKNOWN) && !other.equals(UNKNOWN);
  }

  private static String read(String artifact) {
    Properties properties = new Properties();
    try (InputStream in =
        Versions.class.getResourceAsStream("/META-INF/maven/" + artifact + "/pom.properties")) {
      if (in != null) {
        properties.load(in);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return properties.getProperty("version", UNKNOWN);
  }
}
