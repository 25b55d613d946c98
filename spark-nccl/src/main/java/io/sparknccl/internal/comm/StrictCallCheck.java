package io.sparknccl.internal.comm;

import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * Strict mode's check before a launch: the ranks exchange their call hashes, in steps that are the
 * same whatever the calls are. So a call that differs never touches its buffers, at the price of a
 * round trip.
 */
final class StrictCallCheck {
  private StrictCallCheck() {}

  /**
   * @param launcher performs steps on arrays, and waits for them
   */
  static void run(Launch launch, Consumer<List<Step>> launcher) {
    launch.collectiveHash().ifPresent(hash -> compareAll(hash, launcher));
    List<Step> transfers = launch.steps().stream().filter(Step::isTransfer).toList();
    long[] tags = transfers.stream().mapToLong(Step::tag).toArray();
    TypedBuffer all = TypedBuffer.wrap(tags, ElementType.INT64);
    List<Step> steps = new ArrayList<>();
    for (Step transfer : transfers) {
      TypedBuffer tag = all.slice(steps.size(), 1);
      steps.add(
          transfer.kind() == Step.Kind.SEND
              ? Step.send(tag, transfer.peer())
              : Step.receive(tag, transfer.peer()));
    }
    if (!steps.isEmpty()) {
      launcher.accept(steps);
    }
    for (int i = 0; i < tags.length; i++) {
      if (tags[i] != transfers.get(i).tag()) {
        throw new FailureException(
            Failure.Kind.MISMATCH, "rank " + transfers.get(i).peer() + " made a different call");
      }
    }
  }

  private static void compareAll(long hash, Consumer<List<Step>> launcher) {
    // The largest complement is that of the least hash.
    long[] extremes = {hash, ~hash};
    TypedBuffer buffer = TypedBuffer.wrap(extremes, ElementType.INT64);
    launcher.accept(
        List.of(Step.reducing(Step.Kind.ALL_REDUCE, buffer, buffer.region(), ReduceOp.MAX, 0)));
    if (extremes[0] != ~extremes[1]) {
      throw new FailureException(
          Failure.Kind.MISMATCH,
          "another rank made a different call, or grouped its calls differently");
    }
  }
}
