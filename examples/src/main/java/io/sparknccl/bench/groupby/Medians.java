package io.sparknccl.bench.groupby;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;

/** Each contestant's best median for each work, and the ratios between them. */
final class Medians {
  private record Key(Contestant contestant, Work work) {}

  private final Map<Key, Double> millis = new HashMap<>();

  void add(Contestant contestant, Work work, double median) {
    millis.merge(new Key(contestant, work), median, Math::min);
  }

  /** The works for which we have a time, in order. */
  List<Work> ours() {
    return millis.keySet().stream()
        .filter(key -> key.contestant() == Contestant.OURS)
        .map(Key::work)
        .sorted()
        .toList();
  }

  Optional<Double> of(Contestant contestant, Work work) {
    return Optional.ofNullable(millis.get(new Key(contestant, work)));
  }

  /** The peer's time that is set against ours. It has none unless all its inputs were timed. */
  Optional<Double> against(Contestant peer, Work ours) {
    return all(ours.ofPeers(), work -> of(peer, work)).map(times -> times.min().orElseThrow());
  }

  /** How many times faster we are. */
  Optional<Double> speedUp(Contestant peer, Work work) {
    return ratio(against(peer, work), of(Contestant.OURS, work));
  }

  /** The geometric mean of the speed-ups of q1 to q7, if there are all seven. */
  Optional<Double> meanSpeedUp(Contestant peer, Input input) {
    List<Work> works =
        Stream.of(Query.Q1, Query.Q2, Query.Q3, Query.Q4, Query.Q5, Query.Q6, Query.Q7)
            .map(query -> new Work(query, input))
            .toList();
    return all(works, work -> speedUp(peer, work))
        .map(ratios -> Math.exp(ratios.map(Math::log).average().orElseThrow()));
  }

  /** Our time for the linked files through the capped pool, over that for the plain files. */
  Optional<Double> growth(Query query) {
    return ratio(
        of(Contestant.OURS, new Work(query, Input.CAPPED)),
        of(Contestant.OURS, new Work(query, Input.PARQUET)));
  }

  private static Optional<Double> ratio(Optional<Double> above, Optional<Double> below) {
    return above.flatMap(a -> below.map(b -> a / b));
  }

  private static Optional<DoubleStream> all(
      List<Work> works, Function<Work, Optional<Double>> figure) {
    double[] found =
        works.stream().map(figure).flatMap(Optional::stream).mapToDouble(d -> d).toArray();
    return found.length == 0 || found.length < works.size()
        ? Optional.empty()
        : Optional.of(Arrays.stream(found));
  }
}
