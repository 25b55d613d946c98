package io.sparknccl.internal.stage.driver;

import java.io.Console;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * The line in which a running stage says how far it is. It is drawn on the terminal, if there is
 * one, and never logged. Python draws it itself.
 */
public final class StatusLine implements AutoCloseable {
  /** Starts a rank's note that is such a line. */
  public static final String MARK = "\r";

  private static final Map<Thread, String> OF_CALLERS = new ConcurrentHashMap<>();
  private static final String ERASE = "\r\u001b[K";

  private final Thread caller = Thread.currentThread();
  private boolean closed;

  /** Returns the line of the call that a thread is making, or the empty string. */
  public static String of(Thread caller) {
    return OF_CALLERS.getOrDefault(caller, "");
  }

  /** Shows a note if it is such a line, and otherwise logs it. */
  synchronized void take(String note, Consumer<String> log) {
    if (!note.startsWith(MARK)) {
      log.accept(note);
    } else if (!closed) {
      OF_CALLERS.put(caller, note.substring(MARK.length()));
      print(of(caller));
    }
  }

  @Override
  public synchronized void close() {
    closed = true;
    if (OF_CALLERS.remove(caller) != null) {
      print("");
    }
  }

  /** The cursor goes back to the start, so that other output replaces the line. */
  @SuppressWarnings("SystemConsoleNull") // Spark runs on versions of Java that say it this way.
  private static void print(String line) {
    Console terminal = System.console();
    if (terminal != null) {
      terminal.printf("%s%s\r", ERASE, line).flush();
    }
  }
}
