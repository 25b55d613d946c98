package io.sparknccl.internal.stage.driver;

import java.util.Map;
import java.util.WeakHashMap;

/** What ranks have printed during a thread's call, until that thread's Python shows it. */
public final class RankOutput {
  /** Starts a rank's note that is such text. */
  public static final String MARK = "\f";

  private static final Map<Thread, StringBuilder> OF_CALLERS = new WeakHashMap<>();

  private RankOutput() {}

  /** Returns the text that has come since the last time. */
  public static synchronized String take(Thread caller) {
    StringBuilder text = OF_CALLERS.remove(caller);
    return text == null ? "" : text.toString();
  }

  /** Keeps a note and returns true, if it is such text. */
  static synchronized boolean offer(Thread caller, String note) {
    if (note.startsWith(MARK)) {
      OF_CALLERS
          .computeIfAbsent(caller, first -> new StringBuilder())
          .append(note, MARK.length(), note.length());
    }
    return note.startsWith(MARK);
  }
}
