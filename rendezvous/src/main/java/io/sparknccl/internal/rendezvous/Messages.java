package io.sparknccl.internal.rendezvous;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Phrases for error messages. */
public final class Messages {
  private static final int LISTED = 8;

  private Messages() {}

  /** Returns "a", "a and b" or "a, b and c", and counts the rest of a long list. */
  public static String list(List<?> items) {
    List<String> words = new ArrayList<>();
    items.stream().limit(LISTED).forEach(item -> words.add(item.toString()));
    if (items.size() > LISTED) {
      words.add((items.size() - LISTED) + " more");
    }
    int last = words.size() - 1;
    return last < 1
        ? String.join("", words)
        : String.join(", ", words.subList(0, last)) + " and " + words.get(last);
  }

  /** Returns "1 slot" or "2 slots". */
  public static String count(long number, String noun) {
    return number + " " + noun + (number == 1 ? "" : "s");
  }

  /** Returns "5 s" or "250 ms". */
  public static String time(Duration duration) {
    long millis = duration.toMillis();
    return millis % 1000 == 0 ? millis / 1000 + " s" : millis + " ms";
  }

  /** Names a few ranks with their executors and hosts, and more by number alone. */
  static String ranks(List<Member> members) {
    return members.size() <= 2
        ? list(members)
        : "ranks " + list(members.stream().map(Member::rank).toList());
  }

  /** Returns "1.5 GiB" or "0.3 MiB". */
  public static String size(long bytes) {
    return bytes >= 1L << 30
        ? String.format(Locale.ROOT, "%.1f GiB", bytes / 0x1p30)
        : String.format(Locale.ROOT, "%.1f MiB", Math.max(0, bytes) / 0x1p20);
  }
}
