package io.sparknccl.internal.rendezvous;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What the driver knows of one rank in one round. Guarded by the round's lock. */
final class Participant {
  private static final int SHOWN_CALLS = 3;

  final Member member;
  final Consumer<Message> outbox;
  Message.@Nullable Ready ready;
  @Nullable ByteBuffer offer;
  long lastHeard;
  boolean finished;
  boolean reportedFailure;
  boolean connected = true;

  private final Map<Scope, Deque<Call>> histories = new HashMap<>();

  private final Deque<Call> latest = new ArrayDeque<>();

  Participant(Member member, Consumer<Message> outbox) {
    this.member = member;
    this.outbox = outbox;
  }

  void remember(Call call) {
    Deque<Call> history = histories.computeIfAbsent(call.scope(), scope -> new ArrayDeque<>());
    history.addLast(call);
    if (history.size() > 2 * CallLog.HISTORY) {
      history.removeFirst();
    }
    latest.addLast(call);
    if (latest.size() > SHOWN_CALLS) {
      latest.removeFirst();
    }
  }

  /** The latest few calls, the newest last. */
  String lastCalls() {
    return latest.stream()
        .map(call -> call.scope().name(call.number()) + ", " + call.description())
        .collect(Collectors.joining("; "));
  }

  /** Whether this rank must make the calls of a scope. A split opens its scope with a call. */
  boolean belongsTo(Scope scope) {
    return scope.equals(Scope.ROUND)
        || scope.from() == member.rank()
        || scope.to() == member.rank()
        || histories.containsKey(scope);
  }

  long callCount(Scope scope) {
    Deque<Call> history = histories.get(scope);
    return history == null ? 0 : history.getLast().number();
  }

  Optional<Call> call(Scope scope, long number) {
    return Stream.ofNullable(histories.get(scope))
        .flatMap(Deque::stream)
        .filter(call -> call.number() == number)
        .findAny();
  }
}
