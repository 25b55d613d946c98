package io.sparknccl.internal.table.parquet;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.jspecify.annotations.Nullable;

/**
 * The file systems' settings, on their way to a rank. There are about a thousand, and Hadoop's own
 * way to send and set them takes longer than a small call.
 */
public final class HadoopSettings implements Serializable {
  private static final long serialVersionUID = 1;

  private static volatile Map.@Nullable Entry<String, Configuration> latest;

  /** Names and values in turn, each after its length and a colon. */
  private final String text;

  private HadoopSettings(String text) {
    this.text = text;
  }

  public static HadoopSettings of(Configuration settings) {
    StringBuilder text = new StringBuilder();
    for (Map.Entry<String, String> entry : settings) {
      for (String word : List.of(entry.getKey(), entry.getValue())) {
        text.append(word.length()).append(':').append(word);
      }
    }
    return new HadoopSettings(text.toString());
  }

  /** Call it on a task's thread, whose class loader has the file systems. */
  public Configuration toConfiguration() {
    Map.Entry<String, Configuration> known = latest;
    if (known == null || !known.getKey().equals(text)) {
      known = Map.entry(text, parse());
      latest = known;
    }
    Configuration copy = new Configuration(known.getValue());
    copy.setClassLoader(Thread.currentThread().getContextClassLoader());
    return copy;
  }

  private Configuration parse() {
    List<String> words = new ArrayList<>();
    for (int at = 0; at < text.length(); ) {
      int colon = text.indexOf(':', at);
      at = colon + 1 + Integer.parseInt(text.substring(at, colon));
      words.add(text.substring(colon + 1, at));
    }
    Configuration settings = new Configuration(false);
    // A job's own loader must not outlive the job.
    settings.setClassLoader(Configuration.class.getClassLoader());
    for (int i = 0; i < words.size(); i += 2) {
      settings.set(words.get(i), words.get(i + 1));
    }
    return settings;
  }
}
