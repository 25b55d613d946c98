package io.sparknccl.internal.rendezvous;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Compares the ranks' calls as their heartbeats come in. Hashes are running ones, so two ranks that
 * agree at one number agree on everything before it.
 */
final class CallAudit {
  private static final int REMEMBERED_HASHES = 1024;

  private final Collection<Participant> ranks;
  private final Map<Scope, Ledger> ledgers = new HashMap<>();
  private @Nullable Ledger mismatched;

  /**
   * @param ranks a live view of the round's ranks
   */
  CallAudit(Collection<Participant> ranks) {
    this.ranks = ranks;
  }

  void observe(Call call) {
    Ledger ledger = ledgers.get(call.scope());
    if (ledger == null) {
      ledger = new Ledger(call.scope());
      ledgers.put(call.scope(), ledger);
      ranks.stream().filter(rank -> rank.finished).forEach(ledger::observeFinish);
    }
    ledger.observe(call);
  }

  void observeFinish(Participant rank) {
    ledgers.values().forEach(ledger -> ledger.observeFinish(rank));
  }

  boolean foundMismatch() {
    return mismatched != null;
  }

  /** Says who did what at the first call known to differ, the smallest party first. */
  Failure explain() {
    Ledger ledger = requireNonNull(mismatched);
    Scope scope = ledger.scope;
    long number = ledger.firstDifference;
    Map<String, List<Member>> parties = new LinkedHashMap<>();
    for (Participant rank : ranks) {
      Optional<String> deed = rank.call(scope, number).map(call -> "called " + call.description());
      if (rank.finished && rank.belongsTo(scope) && rank.callCount(scope) < number) {
        deed = Optional.of("returned after " + Messages.count(rank.callCount(scope), scope.noun()));
      }
      deed.ifPresent(d -> parties.computeIfAbsent(d, k -> new ArrayList<>()).add(rank.member));
    }
    List<String> accounts =
        parties.entrySet().stream()
            .sorted(Comparator.comparingInt(party -> party.getValue().size()))
            .map(party -> Messages.ranks(party.getValue()) + " " + party.getKey())
            .toList();
    String account =
        accounts.size() < 2
            ? "the ranks' calls differ, in it or before it, in a way that the history cannot show"
            : accounts.get(0) + " but " + Messages.list(accounts.subList(1, accounts.size()));
    String message = "Cannot finish " + scope.name(number) + ": " + account + ".";
    return new Failure(Failure.Kind.MISMATCH, Failure.NO_RANK, message);
  }

  /** The ranks that have not made some call that {@code waiting} has made. */
  List<Member> behind(Participant waiting) {
    List<Scope> scopes = ledgers.keySet().stream().filter(waiting::belongsTo).toList();
    return ranks.stream()
        .filter(
            rank ->
                scopes.stream()
                    .anyMatch(s -> rank.belongsTo(s) && rank.callCount(s) < waiting.callCount(s)))
        .map(rank -> rank.member)
        .toList();
  }

  /** The evidence about one scope. */
  private final class Ledger {
    private final Scope scope;
    private final TreeMap<Long, Long> firstHashes = new TreeMap<>();
    private long mostCalls;
    private long fewestAtFinish = Long.MAX_VALUE;
    private long firstDifference = Long.MAX_VALUE;

    Ledger(Scope scope) {
      this.scope = scope;
    }

    void observe(Call call) {
      Long first = firstHashes.putIfAbsent(call.number(), call.hash());
      if (first != null && first != call.hash()) {
        differ(call.number());
      }
      // The highest number stays, so every rank's last call is compared.
      if (firstHashes.size() > REMEMBERED_HASHES) {
        firstHashes.pollFirstEntry();
      }
      mostCalls = Math.max(mostCalls, call.number());
      compareCounts();
    }

    void observeFinish(Participant rank) {
      if (rank.belongsTo(scope)) {
        fewestAtFinish = Math.min(fewestAtFinish, rank.callCount(scope));
        compareCounts();
      }
    }

    private void compareCounts() {
      if (fewestAtFinish < mostCalls) {
        differ(fewestAtFinish + 1);
      }
    }

    private void differ(long number) {
      firstDifference = Math.min(firstDifference, number);
      // A collective that differs also upsets the transfers that it is made of: name the former.
      if (mismatched == null || (mismatched.scope.isTransfer() && !scope.isTransfer())) {
        mismatched = this;
      }
    }
  }
}
