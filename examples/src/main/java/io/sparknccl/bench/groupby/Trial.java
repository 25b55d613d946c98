package io.sparknccl.bench.groupby;

import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.stream.Collectors;

/** A work, with the folder of its Parquet files and Spark's answer. */
record Trial(Work work, String path, Digest answer) {
  /** Groups the trials that can share one load of their table, and keeps their order. */
  static Collection<List<Trial>> byLoad(List<Trial> trials) {
    return trials.stream()
        .collect(
            Collectors.groupingBy(
                trial -> List.of(trial.input(), trial.path()),
                LinkedHashMap::new,
                Collectors.toList()))
        .values();
  }

  Query query() {
    return work.query();
  }

  Input input() {
    return work.input();
  }
}
