package io.sparknccl.internal.comm;

import io.sparknccl.internal.rendezvous.CallLog;
import io.sparknccl.internal.rendezvous.Scope;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Enters one communicator's calls in the rank's log, and tags their steps with the hashes. */
final class CallRecorder {
  private final CallLog log;
  private final String name;
  private final int rank;
  private final int[] roundRanks;
  private final CallLog.Track collectives;

  /**
   * @param roundRanks for each rank of this communicator, its rank in the round
   */
  private CallRecorder(CallLog log, String name, int rank, int[] roundRanks) {
    this.log = log;
    this.name = name;
    this.rank = rank;
    this.roundRanks = roundRanks;
    this.collectives = log.track(Scope.collectives(name));
  }

  static CallRecorder ofRound(CallLog log, int rank, int size) {
    return new CallRecorder(log, "", rank, IntStream.range(0, size).toArray());
  }

  /** Returns the recorder of a sub-communicator that has the given ranks of this one. */
  CallRecorder child(String suffix, List<Integer> members) {
    String childName = name.isEmpty() ? suffix : name + "/" + suffix;
    int[] childRanks = members.stream().mapToInt(member -> roundRanks[member]).toArray();
    CallRecorder child = new CallRecorder(log, childName, members.indexOf(rank), childRanks);
    // This is how the driver learns who belongs.
    child.collectives.record(CallSignature.of("split"));
    return child;
  }

  int rank() {
    return rank;
  }

  int size() {
    return roundRanks.length;
  }

  /**
   * Records the calls, and returns their launch.
   *
   * @throws IllegalArgumentException before recording anything, if transfers to self do not pair up
   */
  Launch record(List<CallPlan> plans) {
    List<Step> steps = copiesToSelf(plans);
    Supplier<String> description = null;
    OptionalLong last = OptionalLong.empty();
    for (CallPlan plan : plans) {
      CallSignature collective = plan.collective();
      long hash = collective == null ? 0 : collectives.record(collective);
      last = collective == null ? last : OptionalLong.of(hash);
      if (collective != null && description == null) {
        description = describe(collectives, collective);
      }
      for (Step step : plan.steps()) {
        if (!step.isTransfer()) {
          steps.add(step.withTag(hash));
        } else if (step.peer() != rank) {
          CallLog.Track track = track(step);
          CallSignature transfer = signature(step);
          steps.add(step.withTag(track.record(transfer)));
          description = description == null ? describe(track, transfer) : description;
        }
      }
    }

    return new Launch(steps, description == null ? () -> "a local copy" : description, last);
  }

  private CallLog.Track track(Step transfer) {
    int self = roundRanks[rank];
    int peer = roundRanks[transfer.peer()];
    boolean sending = transfer.kind() == Step.Kind.SEND;
    return log.track(new Scope(name, sending ? self : peer, sending ? peer : self));
  }

  private static CallSignature signature(Step transfer) {
    String call = transfer.kind() == Step.Kind.SEND ? CallSignature.SEND : CallSignature.RECEIVE;
    return CallSignature.of(call, transfer.type(), transfer.count());
  }

  private static Supplier<String> describe(CallLog.Track track, CallSignature signature) {
    long number = track.count();
    return () -> track.scope().name(number) + ", " + signature.describe();
  }

  private List<Step> copiesToSelf(List<CallPlan> plans) {
    List<Step> sends = new ArrayList<>();
    List<Step> receives = new ArrayList<>();
    for (CallPlan plan : plans) {
      for (Step step : plan.steps()) {
        if (step.isTransfer() && step.peer() == rank) {
          (step.kind() == Step.Kind.SEND ? sends : receives).add(step);
        }
      }
    }
    List<Step> copies = new ArrayList<>();
    for (int i = 0; i < Math.max(sends.size(), receives.size()); i++) {
      if (sends.size() != receives.size() || !pairUp(sends.get(i), receives.get(i))) {
        throw new IllegalArgumentException(
            "Invalid transfer from rank %d to itself: it needs a send and a receive of one type and count, in one group, that do not overlap."
                .formatted(rank));
      }
      Step send = sends.get(i);
      if (!send.from().coincides(receives.get(i).to())) {
        copies.add(
            Step.moving(Step.Kind.COPY, send.from(), receives.get(i).to(), send.type(), rank));
      }
    }
    return copies;
  }

  private static boolean pairUp(Step send, Step receive) {
    return send.type() == receive.type()
        && send.count() == receive.count()
        && (send.from().coincides(receive.to()) || !send.from().overlaps(receive.to()));
  }
}
