package io.sparknccl.internal.stage.driver;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Manifest;
import io.sparknccl.internal.stage.storage.PieceSummary;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class AssignmentTest {
  private static final long LARGE = 100L << 20;
  private static final ExecutorLocation A = new ExecutorLocation("a", "h");
  private static final ExecutorLocation B = new ExecutorLocation("b", "h");

  @Test
  void partitionsStayOnTheirExecutors() {
    Assignment assignment = Assignment.make(on(LARGE, A, B, B, A), 2, 1, List.of(B, A), true);
    assertThat(assignment.homes()).containsExactly(Optional.of(B), Optional.of(A));
    assertThat(assignment.owners()).containsExactly(1, 0, 0, 1);
  }

  @Test
  void oneExecutorsPartitionsMoveOnlyForBalance() {
    List<Manifest<PieceSummary.Size>> partitions = on(LARGE, A, A, A, A);
    Assignment balanced = Assignment.make(partitions, 2, 1, List.of(), true);
    assertThat(balanced.homes()).containsExactly(Optional.of(A), Optional.empty());
    assertThat(balanced.partitionsOf(1)).hasSize(2);
    assertThat(Assignment.make(partitions, 2, 1, List.of(), false).owners()).containsOnly(0);
  }

  @Test
  void warmRanksMoveToTheirPartitionOnlyIfItIsLarge() {
    assertThat(Assignment.make(on(100, A, B), 2, 1, List.of(B, A), true).homes())
        .containsExactly(Optional.of(B), Optional.of(A));
    Assignment large = Assignment.make(on(LARGE, A, B), 2, 1, List.of(B, A), true);
    assertThat(large.homes()).containsExactly(Optional.of(A), Optional.of(B));
    assertThat(large.owners()).containsExactly(0, 1);
  }

  @Test
  void noExecutorIsOverbookedAndNoRankOverloaded() {
    Random random = new Random(3);
    for (int trial = 0; trial < 500; trial++) {
      int ranks = random.nextInt(1, 8);
      int perExecutor = random.nextInt(1, 3);
      List<Manifest<PieceSummary.Size>> partitions =
          Stream.generate(
                  () ->
                      on(random.nextLong(LARGE), new ExecutorLocation("e" + random.nextInt(5), "h"))
                          .get(0))
              .limit(random.nextInt(40))
              .toList();
      Assignment assignment = Assignment.make(partitions, ranks, perExecutor, List.of(), true);
      List<ExecutorLocation> homes = assignment.homes().stream().flatMap(Optional::stream).toList();
      assertThat(homes).allMatch(home -> Collections.frequency(homes, home) <= perExecutor);
      long share = partitions.stream().mapToLong(Manifest::bytes).sum() / ranks;
      for (int rank = 0; rank < ranks; rank++) {
        assertThat(
                assignment.partitionsOf(rank).stream()
                    .mapToLong(p -> partitions.get(p).bytes())
                    .sum())
            .isLessThanOrEqualTo(share * 11 / 10 + LARGE);
      }
    }
  }

  @Test
  void ranksAreKeptApartOnTheExecutorsThatAreThere() {
    ExecutorLocation gone = new ExecutorLocation("gone", "h");
    for (ExecutorLocation second : List.of(B, gone)) {
      Assignment assignment = Assignment.balanced(new long[0], 2, List.of(B, second));
      assertThat(assignment.apart(List.of(A, B))).containsExactly(Optional.of(B), Optional.of(A));
    }
  }

  @Test
  void partitionsThatCannotMoveGetRanksOnTheirHolders() {
    Assignment uneven =
        Assignment.atHolders(on(1, A, A, A, B), 2, List.of(B, A), true).orElseThrow();
    assertThat(uneven.owners()).containsExactly(1, 1, 1, 0);
    assertThat(Assignment.atHolders(on(1, A, A), 2, List.of(), false)).isPresent();
    assertThat(Assignment.atHolders(on(1, A, A), 2, List.of(), true)).isEmpty();
    assertThat(Assignment.atHolders(on(1, A, B), 1, List.of(), false)).isEmpty();
  }

  private static List<Manifest<PieceSummary.Size>> on(long bytes, ExecutorLocation... places) {
    return Arrays.stream(places)
        .map(place -> new Manifest<>(place, 0, List.of(new PieceSummary.Size(bytes))))
        .toList();
  }
}
