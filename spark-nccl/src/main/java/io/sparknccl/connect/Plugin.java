package io.sparknccl.connect;

import io.sparknccl.internal.connect.StandIns;
import java.util.Arrays;
import java.util.Optional;
import org.apache.spark.sql.connect.plugin.MLBackendPlugin;

/**
 * Has a Spark Connect server fit its clients' plain MLlib estimators on the ranks. Name this class
 * in {@code spark.connect.ml.backend.classes}. It needs Spark 4.
 */
public final class Plugin implements MLBackendPlugin {
  /** Spark makes it. */
  public Plugin() {}

  /** Returns the class that replaces one of MLlib's, if there is one. */
  @Override
  public Optional<String> transform(String mlName) {
    return Arrays.stream(StandIns.class.getClasses())
        .filter(standIn -> standIn.getSuperclass().getName().equals(mlName))
        .map(Class::getName)
        .findAny();
  }
}
