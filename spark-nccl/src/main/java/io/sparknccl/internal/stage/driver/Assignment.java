package io.sparknccl.internal.stage.driver;

import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Manifest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Which rank gets each partition, and on which executor each rank would best run. Spark may place
 * ranks elsewhere; that costs time and nothing else.
 *
 * @param owners each partition's rank
 */
@SuppressWarnings("ArrayRecordComponent") // Assignments are never compared.
record Assignment(int[] owners, List<Optional<ExecutorLocation>> homes) {
  /** Fetching this much takes less time than building a new communicator. */
  private static final long CHEAP_TO_MOVE = 16L << 20;

  /** How far past an equal share a rank may go to keep a partition local. */
  private static final double SLACK = 1.1;

  /**
   * @param perExecutor how many ranks fit on one executor
   * @param warm where each rank holds a communicator, or an empty list
   */
  static Assignment make(
      List<? extends Manifest<?>> partitions,
      int ranks,
      int perExecutor,
      List<ExecutorLocation> warm,
      boolean balance) {
    long[] bytes = partitions.stream().mapToLong(Manifest::bytes).toArray();
    long total = Arrays.stream(bytes).sum();
    boolean oneEach = balance && partitions.size() == ranks;
    List<Optional<ExecutorLocation>> homes;
    if (!warm.isEmpty() && total <= CHEAP_TO_MOVE) {
      homes = warm.stream().map(Optional::of).toList();
    } else if (oneEach) {
      Map<ExecutorLocation, Integer> taken = new HashMap<>();
      homes =
          partitions.stream()
              .map(
                  p ->
                      Optional.of(p.place())
                          .filter(at -> taken.merge(at, 1, Integer::sum) <= perExecutor))
              .toList();
    } else {
      homes = homes(partitions, ranks, perExecutor, warm);
    }
    if (oneEach) {
      return new Assignment(IntStream.range(0, ranks).toArray(), homes);
    }
    double limit = balance ? SLACK * total / ranks : Double.POSITIVE_INFINITY;
    return new Assignment(owners(partitions, bytes, homes, limit), homes);
  }

  /**
   * For partitions that only their holder can read, with one rank on an executor. Returns nothing
   * if that cannot be.
   *
   * @param inOrder whether partition i must go to rank i, if there are as many
   */
  static Optional<Assignment> atHolders(
      List<? extends Manifest<?>> partitions,
      int ranks,
      List<ExecutorLocation> warm,
      boolean inOrder) {
    Assignment assignment;
    if (inOrder && partitions.size() == ranks) {
      assignment = make(partitions, ranks, 1, List.of(), true);
    } else {
      List<Optional<ExecutorLocation>> homes = homes(partitions, ranks, 1, warm);
      long[] bytes = partitions.stream().mapToLong(Manifest::bytes).toArray();
      assignment =
          new Assignment(owners(partitions, bytes, homes, Double.POSITIVE_INFINITY), homes);
    }
    return Optional.of(assignment)
        .filter(
            own ->
                IntStream.range(0, partitions.size())
                    .allMatch(
                        p ->
                            own.homes
                                .get(own.owners[p])
                                .equals(Optional.of(partitions.get(p).place()))));
  }

  /** For partitions that any executor reads equally fast. */
  static Assignment balanced(long[] bytes, int ranks, List<ExecutorLocation> warm) {
    List<Optional<ExecutorLocation>> homes =
        warm.isEmpty()
            ? Collections.nCopies(ranks, Optional.empty())
            : warm.stream().map(Optional::of).toList();
    int[] owners = IntStream.range(0, bytes.length).toArray();
    if (bytes.length != ranks) {
      fillGaps(largestFirst(bytes), bytes, new long[ranks], owners);
    }
    return new Assignment(owners, homes);
  }

  /** Returns a home for each rank among those executors, no two the same, as far as they go. */
  List<Optional<ExecutorLocation>> apart(List<ExecutorLocation> executors) {
    List<ExecutorLocation> free = new ArrayList<>(executors);
    List<Optional<ExecutorLocation>> kept = new ArrayList<>();
    homes.forEach(home -> kept.add(home.filter(free::remove)));
    return filled(kept, free);
  }

  /** Each rank's partitions. */
  List<List<Integer>> shares() {
    return IntStream.range(0, homes.size()).mapToObj(this::partitionsOf).toList();
  }

  /** The bytes of each rank's partitions. */
  List<Long> bytesOf(List<? extends Manifest<?>> partitions) {
    long[] bytes = new long[homes.size()];
    for (int p = 0; p < owners.length; p++) {
      bytes[owners[p]] += partitions.get(p).bytes();
    }
    return Arrays.stream(bytes).boxed().toList();
  }

  List<Integer> partitionsOf(int rank) {
    return IntStream.range(0, owners.length).filter(p -> owners[p] == rank).boxed().toList();
  }

  /** Spreads the ranks over the executors that hold the most, moving as few warm ones as it can. */
  private static List<Optional<ExecutorLocation>> homes(
      List<? extends Manifest<?>> partitions,
      int ranks,
      int perExecutor,
      List<ExecutorLocation> warm) {
    Map<ExecutorLocation, Long> held = new LinkedHashMap<>();
    partitions.forEach(p -> held.merge(p.place(), p.bytes(), Long::sum));
    warm.forEach(place -> held.putIfAbsent(place, 0L));
    List<ExecutorLocation> holders =
        held.entrySet().stream()
            .sorted(Map.Entry.<ExecutorLocation, Long>comparingByValue().reversed())
            .map(Map.Entry::getKey)
            .toList();
    List<ExecutorLocation> free = new ArrayList<>();
    for (int i = 0; i < Math.min(ranks, (long) holders.size() * perExecutor); i++) {
      free.add(holders.get(i % holders.size()));
    }
    List<Optional<ExecutorLocation>> homes = new ArrayList<>();
    for (int rank = 0; rank < ranks; rank++) {
      boolean stays = !warm.isEmpty() && free.remove(warm.get(rank));
      homes.add(stays ? Optional.of(warm.get(rank)) : Optional.empty());
    }
    return filled(homes, free);
  }

  private static List<Optional<ExecutorLocation>> filled(
      List<Optional<ExecutorLocation>> homes, List<ExecutorLocation> free) {
    homes.replaceAll(
        home -> home.isPresent() || free.isEmpty() ? home : Optional.of(free.remove(0)));
    return homes;
  }

  /** Largest first: partitions stay at home while there is room, and the rest fill the gaps. */
  private static int[] owners(
      List<? extends Manifest<?>> partitions,
      long[] bytes,
      List<Optional<ExecutorLocation>> homes,
      double limit) {
    int[] owners = new int[bytes.length];
    long[] loads = new long[homes.size()];
    Comparator<Integer> byLoad = Comparator.comparingLong(rank -> loads[rank]);
    List<Integer> ranks = IntStream.range(0, homes.size()).boxed().toList();
    Map<Optional<ExecutorLocation>, List<Integer>> residents =
        ranks.stream().collect(Collectors.groupingBy(homes::get));

    List<Integer> homeless = new ArrayList<>();
    for (int partition : largestFirst(bytes)) {
      Optional<Integer> local =
          residents.getOrDefault(Optional.of(partitions.get(partition).place()), List.of()).stream()
              .min(byLoad)
              .filter(rank -> loads[rank] == 0 || loads[rank] + bytes[partition] <= limit);
      if (local.isPresent()) {
        owners[partition] = local.get();
        loads[local.get()] += bytes[partition];
      } else {
        homeless.add(partition);
      }
    }
    fillGaps(homeless, bytes, loads, owners);
    return owners;
  }

  private static List<Integer> largestFirst(long[] bytes) {
    return IntStream.range(0, bytes.length)
        .boxed()
        .sorted(Comparator.comparingLong(p -> -bytes[p]))
        .toList();
  }

  /** Gives each partition to the rank that has least. */
  private static void fillGaps(List<Integer> partitions, long[] bytes, long[] loads, int[] owners) {
    List<Integer> ranks = IntStream.range(0, loads.length).boxed().toList();
    for (int partition : partitions) {
      owners[partition] = Collections.min(ranks, Comparator.comparingLong(rank -> loads[rank]));
      loads[owners[partition]] += bytes[partition];
    }
  }
}
