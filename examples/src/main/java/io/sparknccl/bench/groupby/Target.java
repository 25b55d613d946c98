package io.sparknccl.bench.groupby;

import java.util.List;
import java.util.Optional;

/**
 * A ratio that the library aims for at the default sizes.
 *
 * @param found empty if the run did not time all that it needs
 */
record Target(String name, Optional<Double> found, Bound bound, int limit) {
  enum Bound {
    LEAST,
    MOST
  }

  static List<Target> all(Medians medians) {
    Contestant spark = Contestant.SPARK;
    Contestant accelerator = Contestant.ACCELERATOR;
    Work q10 = new Work(Query.Q10, Input.PARQUET);
    return List.of(
        mean(medians, spark, Input.PARQUET, 15),
        mean(medians, accelerator, Input.PARQUET, 2),
        mean(medians, spark, Input.CACHE, 30),
        mean(medians, accelerator, Input.CACHE, 4),
        speedUp(medians, spark, q10, 4),
        speedUp(medians, accelerator, q10, 1),
        neverSlower(medians),
        speedUp(medians, spark, new Work(Query.VECTORS, Input.CACHE), 20),
        growth(medians, Query.Q1),
        growth(medians, Query.Q5));
  }

  String verdict() {
    return found
        .map(ratio -> (bound == Bound.LEAST ? ratio >= limit : ratio <= limit) ? "met" : "missed")
        .orElse("not measured");
  }

  private static Target mean(Medians medians, Contestant peer, Input input, int least) {
    return new Target(
        "q1 to q7, " + input + ", over " + peer,
        medians.meanSpeedUp(peer, input),
        Bound.LEAST,
        least);
  }

  private static Target speedUp(Medians medians, Contestant peer, Work work, int least) {
    return new Target(work + ", over " + peer, medians.speedUp(peer, work), Bound.LEAST, least);
  }

  private static Target neverSlower(Medians medians) {
    List<Double> ratios =
        medians.ours().stream()
            .flatMap(work -> medians.speedUp(Contestant.SPARK, work).stream())
            .sorted()
            .toList();
    return new Target(
        "the worst of the " + ratios.size() + " compared, over Spark",
        ratios.stream().findFirst(),
        Bound.LEAST,
        1);
  }

  private static Target growth(Medians medians, Query query) {
    return new Target(
        query + ", capped, as a multiple of its time from parquet",
        medians.growth(query),
        Bound.MOST,
        12);
  }
}
