package io.sparknccl.internal.ml;

import io.sparknccl.Communicator;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.data.Share;
import io.sparknccl.internal.ml.gpu.GpuSamples;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Messages;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * The memory that a fit needs, which ranks check together before any of them uploads.
 *
 * @param shares each rank's rows
 * @param largestPartition in bytes; a partition is never split
 * @param outputs as {@link Trainer#outputs}
 * @param limit on each rank's memory, or 0 for none
 */
record MemoryPlan(List<Share> shares, long largestPartition, int outputs, long limit)
    implements Serializable {
  /** Every rank calls it. All throw if any is short. */
  void check(Communicator comm, SampleMemory memory) {
    Optional<String> shortage = shortage(comm, memory);
    if (shortage.isPresent()) {
      throw new FailureException(Failure.Kind.REFUSED, shortage.get());
    }
  }

  /** Every rank calls it. All get the explanation if any is short. */
  Optional<String> shortage(Communicator comm, SampleMemory memory) {
    long available = memory.available();
    long[] room = comm.allGather(new long[] {limit > 0 ? Math.min(limit, available) : available});
    for (int rank = 0; rank < room.length; rank++) {
      long need = shares.get(rank).bytes() + working(shares.get(rank));
      if (need > room[rank]) {
        return Optional.of(explain(rank, need, room, memory.name()));
      }
    }
    return Optional.empty();
  }

  private String explain(int rank, long need, long[] room, String memory) {
    long total = shares.stream().mapToLong(Share::bytes).sum();
    String problem =
        "Cannot fit: rank %d needs %s of %s and has %s. The rows take %s in all."
            .formatted(
                rank, Messages.size(need), memory, Messages.size(room[rank]), Messages.size(total));
    long least = Arrays.stream(room).min().orElseThrow();
    if (least <= model()) {
      return problem
          + " The model alone needs "
          + Messages.size(model())
          + " on each rank, so more ranks would not help.";
    }
    // Assignment lets a rank have a tenth more than an equal share.
    Share own = shares.get(rank);
    double perByte = 1.1 * (need - model()) / own.bytes();
    long ranks = Math.max(room.length, (long) Math.ceil(total * perByte / (least - model())));
    String split =
        largestPartition > total / ranks / 10
            ? ", and repartition the input into " + ranks + " equal parts"
            : "";
    return problem
        + " Use "
        + Messages.count(ranks, "rank")
        + " with that much memory each"
        + split
        + ".";
  }

  /** Coefficients, their gradient, and the features' moments. */
  private long model() {
    return 8L * (shares.get(0).features() + 1) * (3L * outputs + Samples.MOMENTS + 1);
  }

  private long working(Share share) {
    return model()
        + 12 * share.rows()
        + 8 * Math.min(GpuSamples.CHUNK_DOUBLES, share.rows() * (outputs + 2));
  }
}
