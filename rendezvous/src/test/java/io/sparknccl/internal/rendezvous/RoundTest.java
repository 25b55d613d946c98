package io.sparknccl.internal.rendezvous;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparknccl.internal.rendezvous.Failure.Kind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RoundTest {
  private static final Duration TIMEOUT = Duration.ofSeconds(5);

  private final AtomicLong clock = new AtomicLong();
  private final List<Message> toRankZero = new ArrayList<>();
  private final List<Participant> ranks = new ArrayList<>();
  private final List<CallLog> logs = new ArrayList<>();
  private RosterCheck roster = all -> Optional.empty();
  private final Round round =
      new Round(42, 4, TIMEOUT, all -> roster.objection(all), clock::get, () -> {});

  @Test
  void ranksThatAgreeCommit() {
    start(0, 0, 0, 0);
    for (int rank = 0; rank < 4; rank++) {
      assertThat(round.isCommitted()).isFalse();
      call(rank, "a", "b");
      finish(rank);
    }
    assertThat(toRankZero).containsExactly(new Message.Start(42), new Message.Commit());
  }

  @Test
  void aCommunicatorThatAllHoldIsReused() {
    start(7, 7, 7, 7);
    assertThat(toRankZero).containsExactly(new Message.Start(7));
    assertThat(round.builtCommunicator()).isFalse();
  }

  @Test
  void allRebuildIfOneHoldsAnother() {
    start(7, 7, 6, 7);
    assertThat(toRankZero).containsExactly(new Message.Start(42));
    assertThat(round.builtCommunicator()).isTrue();
  }

  @Test
  void anObjectionStopsTheRoundBeforeItStarts() {
    roster = all -> Optional.of("no");
    start(0, 0, 0, 0);
    assertThat(toRankZero).containsExactly(new Message.Failed(new Failure(Kind.REFUSED, -1, "no")));
  }

  @Test
  void absentRanksAreNamedAtTheDeadline() {
    arrive(0);
    arrive(2);
    pass(TIMEOUT);
    assertThat(round.failure()).isEmpty();
    pass(Duration.ofMillis(1));
    assertThat(message()).contains("ranks 1 and 3 did not start").contains("5 s");
  }

  @Test
  void loadingLibrariesDoesNotCountAgainstTheTimeout() {
    IntStream.range(0, 4).forEach(this::arrive);
    pass(Round.LOADING_ALLOWANCE);
    assertThat(round.failure()).isEmpty();
    pass(TIMEOUT.plusMillis(1));
    assertThat(message()).contains("did not load its libraries");
  }

  @Test
  void aSilentRankIsNamed() {
    start(0, 0, 0, 0);
    clock.addAndGet(TIMEOUT.plusMillis(1).toNanos());
    IntStream.of(0, 1, 3).forEach(rank -> call(rank));
    round.checkDeadlines();
    assertThat(message()).contains("rank 2 (executor e2, host h2) did not respond");
  }

  @Test
  void aTimeoutKeepsItsAdviceWhenAllMadeTheCall() {
    assertThat(timeOutAfterCallsBy(0, 1, 2, 3)).isEqualTo("Waited.\nAdvice.");
  }

  @Test
  void aTimeoutLosesItsAdviceToARankThatIsLate() {
    assertThat(timeOutAfterCallsBy(0, 1, 3))
        .isEqualTo("Waited. It was never called by rank 2 (executor e2, host h2).");
  }

  @Test
  void aMismatchShowsBothCallsAndOutranksWhatItCaused() {
    start(0, 0, 0, 0);
    round.receive(ranks.get(0), new Message.Failed(new Failure(Kind.RANK, 0, "effect")));
    IntStream.of(0, 1, 3).forEach(rank -> call(rank, "a", "x[128]"));
    call(2, "a", "x[96]");
    assertThat(message())
        .isEqualTo(
            "Cannot finish collective #2: rank 2 (executor e2, host h2) called x[96] but ranks 0, 1 and 3 called x[128].");
  }

  @Test
  void aMismatchOlderThanTheHistoryStillPreventsTheCommit() {
    start(0, 0, 0, 0);
    for (int rank = 0; rank < 4; rank++) {
      logs.get(rank).track(Scope.ROUND).record(Calls.of(rank == 1 ? "odd" : "usual"));
      call(rank, Collections.nCopies(5000, "same").toArray(String[]::new));
      finish(rank);
    }
    assertThat(round.isCommitted()).isFalse();
    assertThat(round.failure().orElseThrow().kind()).isEqualTo(Kind.MISMATCH);
  }

  @Test
  void returningEarlyIsAMismatch() {
    start(0, 0, 0, 0);
    finish(1);
    call(0, "a");
    assertThat(message()).contains("rank 1 (executor e1, host h1) returned after 0 collectives");
  }

  @Test
  void aSendThatNobodyReceivesIsAMismatch() {
    start(0, 0, 0, 0);
    finish(3);
    logs.get(0).track(new Scope("", 0, 3)).record(Calls.of("send()"));
    call(0);
    assertThat(message())
        .contains("transfer #1 from rank 0 to rank 3", "returned after 0 transfers");
  }

  @Test
  void aLostRankOutranksTheConnectionsThatItBroke() {
    start(0, 0, 0, 0);
    round.receive(ranks.get(0), new Message.Failed(new Failure(Kind.CONNECTION, 0, "broken")));
    round.disconnected(ranks.get(0));
    assertThat(message()).isEqualTo("broken");
    round.disconnected(ranks.get(3));
    assertThat(message()).contains("rank 3 (executor e3, host h3) was lost");
  }

  @Test
  void duplicateAndStaleRanksAreTurnedAwayWithoutHarm() {
    arrive(0);
    List<Message> answers = new ArrayList<>();
    assertThat(round.arrive(new Message.Arrive(42, member(0)), answers::add)).isNull();
    assertThat(round.arrive(new Message.Arrive(41, member(1)), answers::add)).isNull();
    assertThat(round.arrive(new Message.Arrive(42, member(4)), answers::add)).isNull();
    assertThat(answers).hasSize(3).allMatch(Message.Failed.class::isInstance);
    assertThat(round.failure()).isEmpty();
  }

  private String timeOutAfterCallsBy(int... callers) {
    start(0, 0, 0, 0);
    IntStream.of(callers).forEach(rank -> call(rank, "a"));
    round.receive(
        ranks.get(0), new Message.Failed(new Failure(Kind.TIMEOUT, 0, "Waited.\nAdvice.")));
    return message();
  }

  private static Member member(int rank) {
    return new Member(rank, "e" + rank, "h" + rank);
  }

  private void arrive(int rank) {
    ranks.add(
        round.arrive(new Message.Arrive(42, member(rank)), rank == 0 ? toRankZero::add : m -> {}));
    logs.add(new CallLog());
  }

  private void start(long... held) {
    for (int rank = 0; rank < held.length; rank++) {
      arrive(rank);
      round.receive(ranks.get(rank), new Message.Ready(held[rank], Map.of()));
    }
  }

  private void call(int rank, String... calls) {
    Arrays.stream(calls).map(Calls::of).forEach(logs.get(rank).track(Scope.ROUND)::record);
    round.receive(ranks.get(rank), new Message.Heartbeat(logs.get(rank).takeNews()));
  }

  private void finish(int rank) {
    round.receive(ranks.get(rank), new Message.Finished());
  }

  /** Lets time pass while all ranks send heartbeats. */
  private void pass(Duration time) {
    clock.addAndGet(time.toNanos());
    IntStream.range(0, ranks.size()).forEach(rank -> call(rank));
    round.checkDeadlines();
  }

  private String message() {
    return round.failure().orElseThrow().message();
  }
}
