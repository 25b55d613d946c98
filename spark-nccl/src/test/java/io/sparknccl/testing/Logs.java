package io.sparknccl.testing;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.core.LogEvent;
import org.apache.logging.log4j.core.Logger;
import org.apache.logging.log4j.core.appender.AbstractAppender;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.logging.log4j.core.config.Property;

/** Collects what the library logs in this process. */
public final class Logs {
  private Logs() {}

  public static List<String> warningsOf(Runnable work) {
    return linesOf(Level.WARN, work);
  }

  /** Returns the lines of exactly that level. */
  public static List<String> linesOf(Level level, Runnable work) {
    List<String> lines = new CopyOnWriteArrayList<>();
    AbstractAppender appender =
        new AbstractAppender("warnings", null, null, true, Property.EMPTY_ARRAY) {
          @Override
          public void append(LogEvent event) {
            if (event.getLevel().equals(level)
                && event.getLoggerName().startsWith("io.sparknccl")) {
              lines.add(event.getMessage().getFormattedMessage());
            }
          }
        };
    Logger library = (Logger) LogManager.getLogger("io.sparknccl");
    Level before = library.getLevel();
    appender.start();
    library.addAppender(appender);
    Configurator.setLevel("io.sparknccl", level);
    try {
      work.run();
    } finally {
      library.removeAppender(appender);
      Configurator.setLevel("io.sparknccl", before);
    }
    return lines;
  }
}
