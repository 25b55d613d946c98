package io.sparknccl.internal.rendezvous;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.rendezvous.Failure.Kind;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One attempt at one call, as the driver sees it: the ranks arrive, get ready, may exchange bytes,
 * and finish. It ends in a commit or in a failure that every rank is told. Thread-safe.
 */
public final class Round {
  /** Loading native libraries is slow and is nobody's fault, so it has its own allowance. */
  static final Duration LOADING_ALLOWANCE = Duration.ofMinutes(2);

  private static final Duration SUSPICIOUS_SILENCE = Duration.ofSeconds(2);

  private static final int LISTED_PARTIES = 16;

  /** Where the ranks that are ahead wait for the others. */
  private enum Gate {
    ARRIVAL("start"),
    READINESS("load its libraries"),
    EXCHANGE("connect or report its progress"),
    FINISH("finish");

    private final String verb;

    Gate(String verb) {
      this.verb = verb;
    }
  }

  private final long id;
  private final int size;
  private final Duration timeout;
  private final RosterCheck rosterCheck;
  private final LongSupplier nanoClock;
  private final Runnable dismissBystanders;
  private final TreeMap<Integer, Participant> ranks = new TreeMap<>();
  private final CallAudit audit = new CallAudit(ranks.values());

  private Consumer<String> notes = text -> {};
  private Consumer<String> warnings = text -> {};
  private @Nullable Gate gate = Gate.ARRIVAL;
  private long gateOpened;
  private int throughGate;
  private boolean refusedAtRoster;
  private boolean built;
  private boolean committed;
  private @Nullable Failure failure;

  Round(
      long id,
      int size,
      Duration timeout,
      RosterCheck rosterCheck,
      LongSupplier nanoClock,
      Runnable dismissBystanders) {
    this.id = id;
    this.size = size;
    this.timeout = timeout;
    this.rosterCheck = rosterCheck;
    this.nanoClock = nanoClock;
    this.dismissBystanders = dismissBystanders;
    this.gateOpened = nanoClock.getAsLong();
  }

  /** What ranks quote to join. It also names the communicator that the round builds, if any. */
  public long id() {
    return id;
  }

  /** Hands the ranks' notes to a listener, on the server's thread. */
  public synchronized void onNote(Consumer<String> listener) {
    notes = listener;
  }

  /** The same for their warnings. */
  public synchronized void onWarning(Consumer<String> listener) {
    warnings = listener;
  }

  /** Whether the ranks were told to build a new communicator. */
  public synchronized boolean builtCommunicator() {
    return built;
  }

  /** Whether the roster's check objected, so that no rank began its work. */
  public synchronized boolean isRefusedAtRoster() {
    return refusedAtRoster;
  }

  public synchronized boolean isCommitted() {
    return committed;
  }

  /** The ranks that have arrived, in rank order. */
  public synchronized List<Member> members() {
    return ranks.values().stream().map(rank -> rank.member).toList();
  }

  /** The ranks that hung up without a word. */
  public synchronized List<Member> vanished() {
    return matching(rank -> !rank.connected && !rank.reportedFailure);
  }

  /** The best explanation so far of why the round failed. It improves as ranks report. */
  public synchronized Optional<Failure> failure() {
    if (audit.foundMismatch()) {
      return Optional.of(audit.explain());
    }
    return Optional.ofNullable(failure);
  }

  /** Says what each rank last called, as far as the driver has heard, or nothing if none called. */
  public synchronized Optional<String> lastCalls() {
    Map<String, List<Member>> parties = new LinkedHashMap<>();
    ranks
        .values()
        .forEach(
            rank ->
                parties
                    .computeIfAbsent(rank.lastCalls(), key -> new ArrayList<>())
                    .add(rank.member));
    if (parties.keySet().stream().allMatch(String::isEmpty)) {
      return Optional.empty();
    }
    return Optional.of(
        parties.entrySet().stream()
            .limit(LISTED_PARTIES)
            .map(
                party ->
                    "  "
                        + Messages.ranks(party.getValue())
                        + ": "
                        + (party.getKey().isEmpty() ? "none" : party.getKey()))
            .collect(Collectors.joining("\n", "Last calls:\n", "")));
  }

  /** Whether a rank that should be sending heartbeats has not for a while. */
  synchronized boolean isSilent(Participant rank) {
    return !committed && nanoClock.getAsLong() - rank.lastHeard > SUSPICIOUS_SILENCE.toNanos();
  }

  /** Fails the round, unless it has already failed or committed, and tells every rank. */
  public synchronized void fail(Failure cause) {
    if (committed) {
      return;
    }
    if (failure == null) {
      failure = cause;
      broadcast(new Message.Failed(cause));
    } else if (cause.outranks(failure)) {
      failure = cause;
    }
  }

  /** Admits a rank. Returns null, having told it why, if it has no place here. */
  synchronized @Nullable Participant arrive(Message.Arrive arrival, Consumer<Message> outbox) {
    int rank = arrival.member().rank();
    boolean expected = arrival.round() == id && rank >= 0 && rank < size;
    if (!expected || ranks.containsKey(rank) || failure != null) {
      String reason = "Cannot join: the driver does not expect rank " + rank + " of this attempt.";
      Failure refusal = new Failure(Kind.CANCELLED, Failure.NO_RANK, reason);
      outbox.accept(new Message.Failed(expected && failure != null ? failure : refusal));
      return null;
    }
    Participant participant = new Participant(arrival.member(), outbox);
    participant.lastHeard = nanoClock.getAsLong();
    ranks.put(rank, participant);
    if (ranks.size() == size) {
      gate = Gate.READINESS;
      gateOpened = participant.lastHeard;
    }
    return participant;
  }

  synchronized void receive(Participant from, Message message) {
    from.lastHeard = nanoClock.getAsLong();
    if (message instanceof Message.Heartbeat heartbeat) {
      heartbeat.calls().forEach(from::remember);
      heartbeat.calls().forEach(audit::observe);
    } else if (message instanceof Message.Note note) {
      (note.warning() ? warnings : notes).accept(note.text());
    } else if (message instanceof Message.Failed failed) {
      from.reportedFailure = true;
      fail(attribute(failed.failure(), from));
    } else if (message instanceof Message.Finished && !from.finished) {
      from.finished = true;
      audit.observeFinish(from);
      if (pass(Gate.FINISH) && !audit.foundMismatch()) {
        committed = true;
        broadcast(new Message.Commit());
      }
    } else if (message instanceof Message.Ready ready && from.ready == null) {
      from.ready = ready;
      if (pass(Gate.READINESS)) {
        start();
      }
    } else if (message instanceof Message.Offer offer && from.offer == null) {
      from.offer = offer.bytes();
      if (pass(Gate.EXCHANGE)) {
        shareOffers();
      }
    }
    if (failure == null && audit.foundMismatch()) {
      fail(audit.explain());
    }
  }

  synchronized void disconnected(Participant rank) {
    rank.connected = false;
    if (!rank.reportedFailure) {
      String message = "Cannot finish: " + rank.member + " was lost.";
      fail(new Failure(Kind.LOST, rank.member.rank(), message));
    }
  }

  /** Fails the round if someone has waited too long. */
  synchronized void checkDeadlines() {
    if (committed || failure != null) {
      return;
    }
    List<Member> silent = silentFor(timeout);
    Duration limit = gate == Gate.READINESS ? timeout.plus(LOADING_ALLOWANCE) : timeout;
    if (!silent.isEmpty()) {
      timeOut("Cannot finish: " + Messages.ranks(silent) + " did not respond", timeout);
    } else if (gate != null && nanoClock.getAsLong() - gateOpened > limit.toNanos()) {
      String hint = gate == Gate.ARRIVAL ? " (other jobs may hold the slots)" : "";
      timeOut("Cannot finish: " + behind(gate) + " did not " + gate.verb + hint, limit);
    }
  }

  /** Counts a rank at a gate, and returns whether it was the last and the round goes on. */
  private boolean pass(Gate reached) {
    if (gate == null) {
      gate = reached;
      gateOpened = nanoClock.getAsLong();
    }
    if (++throughGate < size) {
      return false;
    }
    gate = null;
    throughGate = 0;
    return failure == null;
  }

  private void start() {
    Map<Member, Map<String, String>> roster = new LinkedHashMap<>();
    Set<Long> held = new HashSet<>();
    for (Participant rank : ranks.values()) {
      Message.Ready ready = requireNonNull(rank.ready);
      roster.put(rank.member, ready.facts());
      held.add(ready.communicator());
    }
    Optional<String> objection = rosterCheck.objection(roster);
    if (objection.isPresent()) {
      refusedAtRoster = true;
      fail(new Failure(Kind.REFUSED, Failure.NO_RANK, objection.get()));
      return;
    }
    built = held.size() > 1 || held.contains(0L);
    dismissBystanders.run();
    broadcast(new Message.Start(built ? id : held.iterator().next()));
  }

  private void shareOffers() {
    List<ByteBuffer> offers = new ArrayList<>();
    for (Participant rank : ranks.values()) {
      offers.add(requireNonNull(rank.offer));
      rank.offer = null;
    }
    broadcast(new Message.Offers(offers));
  }

  /** Adds to a timeout whom the rank was waiting for, which only the driver can tell. */
  private Failure attribute(Failure reported, Participant reporter) {
    String message = reported.message();
    if (reported.kind() == Kind.TIMEOUT) {
      List<Member> silent = silentFor(SUSPICIOUS_SILENCE);
      List<Member> late = audit.behind(reporter);
      String finding = message.split("\n", 2)[0];
      if (!silent.isEmpty()) {
        message = finding + " No response from " + Messages.ranks(silent) + ".";
      } else if (!late.isEmpty()) {
        message = finding + " It was never called by " + Messages.ranks(late) + ".";
      }
    }
    return new Failure(reported.kind(), reporter.member.rank(), message);
  }

  private String behind(Gate waiting) {
    return switch (waiting) {
      case ARRIVAL -> {
        List<Integer> absent =
            IntStream.range(0, size).filter(rank -> !ranks.containsKey(rank)).boxed().toList();
        yield (absent.size() == 1 ? "rank " : "ranks ") + Messages.list(absent);
      }
      case READINESS -> Messages.ranks(matching(rank -> rank.ready == null));
      case EXCHANGE -> Messages.ranks(matching(rank -> rank.offer == null));
      case FINISH -> Messages.ranks(matching(rank -> !rank.finished));
    };
  }

  private List<Member> silentFor(Duration time) {
    long now = nanoClock.getAsLong();
    return matching(rank -> now - rank.lastHeard > time.toNanos());
  }

  private List<Member> matching(Predicate<Participant> test) {
    return ranks.values().stream().filter(test).map(rank -> rank.member).toList();
  }

  private void timeOut(String what, Duration limit) {
    fail(
        new Failure(Kind.TIMEOUT, Failure.NO_RANK, what + " within " + Messages.time(limit) + "."));
  }

  private void broadcast(Message message) {
    ranks.values().stream().filter(r -> r.connected).forEach(r -> r.outbox.accept(message));
  }
}
