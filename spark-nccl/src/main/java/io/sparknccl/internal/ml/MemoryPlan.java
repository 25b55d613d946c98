package io.sparknccl.internal.ml;

import io.sparknccl.Communicator;
import io.sparknccl.internal.ml.algorithms.Trainer;
import io.sparknccl.internal.ml.data.Samples;
import io.sparknccl.internal.ml.data.Share;
import io.sparknccl.internal.ml.gpu.GpuSamples;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.stage.executor.RankInput;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * The memory that a fit needs, which ranks check together before any of them uploads.
 *
 * @param shares each rank's rows
 * @param largestPartition in bytes; a partition is never split
 * @param limit on each rank's memory, or 0 for none
 */
record MemoryPlan(List<Share> shares, long largestPartition, Trainer<?> trainer, long limit)
    implements Serializable {
  /** Assignment lets a rank have a tenth more than an equal share. */
  private static final double SLACK = 1.1;

  /** Every rank calls it. All leave the optimiser on the heap if the GPUs hold only the rest. */
  SampleMemory place(RankInput rank) {
    SampleMemory memory = SampleMemory.of(rank.backend());
    SampleMemory rowsOnly = new SampleMemory.Gpu(false);
    Communicator comm = rank.communicator();
    if (optimizer(memory) == 0
        || shortage(comm, memory).isEmpty()
        || shortage(comm, rowsOnly).isPresent()) {
      return memory;
    }
    if (comm.rank() == 0) {
      rank.log()
          .accept(
              "The optimiser runs on the CPU, which is slower: the GPU has no room for its %s."
                  .formatted(Messages.size(optimizer(memory))));
    }
    return rowsOnly;
  }

  /** Every rank calls it. It checks the heap and reserves it, for rows that are on the GPU. */
  void claimHeap(RankInput rank, SampleMemory memory) {
    checkHeap(rank, memory);
    reserveHeap(rank, memory, 0);
  }

  /** Every rank calls it. It throws where the ranks in a process need more than its heap. */
  void checkHeap(RankInput rank, SampleMemory memory) {
    long need = heapOfProcess(rank, memory);
    if (need > Heap.usable()) {
      throw new FailureException(Failure.Kind.REFUSED, explainHeap(rank.residents(), need, memory));
    }
  }

  /** Has Spark make room for training, and for the bytes of rows that it does not store here. */
  void reserveHeap(RankInput rank, SampleMemory memory, long fetched) {
    Heap.reserve(fetched + heapOfTraining(rank.communicator().rank(), memory));
  }

  /**
   * Every rank calls it. All throw if any is short of the back end's memory, or passes the limit.
   */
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
      long need =
          shares.get(rank).bytes()
              + working(shares.get(rank))
              + (rank == 0 ? optimizer(memory) : 0);
      if (need > room[rank]) {
        return Optional.of(explain(rank, need, room, memory));
      }
    }
    return Optional.empty();
  }

  private String explain(int rank, long need, long[] room, SampleMemory memory) {
    long model = model() + optimizer(memory);
    long total = shares.stream().mapToLong(Share::bytes).sum();
    String problem =
        "Cannot fit %s: rank %d needs %s of %s and has %s. The rows take %s in all."
            .formatted(
                trainer.describe(features()),
                rank,
                Messages.size(need),
                memory.name(),
                Messages.size(room[rank]),
                Messages.size(total));
    long least = Arrays.stream(room).min().orElseThrow();
    if (least <= model) {
      return problem
          + " The model alone needs "
          + Messages.size(model)
          + " on a rank, so more ranks would not help.";
    }

    Share own = shares.get(rank);
    double perByte = SLACK * (need - model() - (rank == 0 ? optimizer(memory) : 0)) / own.bytes();
    long ranks = Math.max(room.length, (long) Math.ceil(total * perByte / (least - model)));

    return problem
        + " Use "
        + Messages.count(ranks, "rank")
        + " with that much memory each"
        + split(ranks)
        + ".";
  }

  private String explainHeap(List<Integer> residents, long need, SampleMemory memory) {
    long rows =
        shares.stream()
            .mapToLong(share -> memory.heapBytes(share) + share.rows() * trainer.rowBytes())
            .sum();
    long model = heapOfModel(true, memory);
    String problem =
        "Cannot fit %s: %s %s. The rows and the work on them take %s in all, and the model with its optimiser %s on rank 0. "
            .formatted(
                trainer.describe(features()),
                residents.size() == 1
                    ? "rank " + residents.get(0) + " needs"
                    : "ranks " + Messages.list(residents) + " together need",
                Heap.shortfall(need),
                Messages.size(rows),
                Messages.size(model));
    if (Heap.isDrivers() || model >= Heap.usable()) {
      return problem + "More ranks would not help, so raise " + Heap.setting() + ".";
    }
    long ranks = Math.max(shares.size(), (long) Math.ceil(SLACK * rows / (Heap.usable() - model)));
    return "%sRaise %s, or use %s, each on an executor of its own%s."
        .formatted(problem, Heap.setting(), Messages.count(ranks, "rank"), split(ranks));
  }

  private String split(long ranks) {
    return largestPartition > shares.stream().mapToLong(Share::bytes).sum() / ranks / 10
        ? ", and repartition the input into " + ranks + " equal parts"
        : "";
  }

  /**
   * Returns the heap that a rank may take beyond the plan's. Spark's stored blocks keep the rest.
   */
  long spareHeap(RankInput rank, SampleMemory memory) {
    return Math.max(0, Heap.usable() - heapOfProcess(rank, memory)) / 4 / rank.residents().size();
  }

  private long heapOfProcess(RankInput rank, SampleMemory memory) {
    return rank.sharedNeed(r -> memory.heapBytes(shares.get(r)) + heapOfTraining(r, memory));
  }

  private long heapOfTraining(int rank, SampleMemory memory) {
    return heapOfModel(rank == 0, memory) + shares.get(rank).rows() * trainer.rowBytes();
  }

  private long heapOfModel(boolean leads, SampleMemory memory) {
    long own =
        Math.max(
            trainer.heapBytes(features(), false),
            trainer.heapBytes(features(), leads) - optimizer(memory));
    return own + memory.passBytes(features(), trainer.outputs());
  }

  /** The optimiser's vectors that are in the back end's memory, and not on the heap. */
  long optimizer(SampleMemory memory) {
    long coefficients = (features() + 1L) * trainer.outputs();
    return memory.holdsOptimizer(coefficients) ? 8 * coefficients * trainer.vectors() : 0;
  }

  private int features() {
    return shares.get(0).features();
  }

  /** Coefficients, their gradient, and the features' moments. */
  private long model() {
    return 8L * (features() + 1) * (3L * trainer.outputs() + Samples.MOMENTS + 1);
  }

  private long working(Share share) {
    // Floats are widened a chunk at a time, in memory of their own. A search has each row's fold.
    long widened = share.valueBytes() == Float.BYTES ? features() : 0;
    return model()
        + (trainer.models() > 1 ? 20 : 12) * share.rows()
        + 8 * Math.min(GpuSamples.CHUNK_DOUBLES, share.rows() * (trainer.outputs() + 2L))
        + 8 * Math.min(GpuSamples.CHUNK_DOUBLES, share.rows() * widened);
  }
}
