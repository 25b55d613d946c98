package io.sparknccl.internal.stage.source;

import java.io.Serializable;

/** What {@code CallMetrics} and the log say of a call's source. */
public record SourceNote(String name, String reason) implements Serializable {
  public static final String ROWS = "rows";
  public static final String FILES = "files";
  public static final String PLUGIN = "plugin";
  public static final String CACHE = "cache";

  public SourceNote and(String more) {
    return new SourceNote(name, reason.isEmpty() ? more : reason + "; " + more);
  }

  @Override
  public String toString() {
    return "the " + name + " source" + (reason.isEmpty() ? "" : " (" + reason + ")");
  }
}
