package io.sparknccl.internal.table.parquet;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** Cuts a list where a key changes. */
final class Runs {
  private Runs() {}

  static <T> List<List<T>> of(List<T> all, Function<T, ?> key) {
    List<List<T>> runs = new ArrayList<>();
    int start = 0;
    for (int end = 1; end <= all.size(); end++) {
      if (end == all.size() || !key.apply(all.get(end)).equals(key.apply(all.get(start)))) {
        runs.add(all.subList(start, end));
        start = end;
      }
    }
    return runs;
  }
}
