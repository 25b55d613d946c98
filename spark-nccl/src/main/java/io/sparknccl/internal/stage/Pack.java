package io.sparknccl.internal.stage;

import static java.util.Objects.requireNonNull;

import io.sparknccl.CollectiveException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.rdd.RDD;

/** The ordinary stage that packs a call's input on every core. Closing it frees the pieces. */
final class Pack<T> implements AutoCloseable {
  private final Program<T> program;
  private final RDD<T> pieces;
  private final TaskProfiles profiles;

  Pack(RDD<T> pieces, Program<T> program, TaskProfiles profiles) {
    this.program = program;
    this.profiles = profiles;
    this.pieces = pieces;
    pieces.setName("spark-nccl " + program.name() + " input");
  }

  PackedInput<T> run() {
    long start = System.nanoTime();
    String description = Jobs.describe(pieces.sparkContext(), program.name() + ": pack");
    JavaFutureAction<List<byte[]>> job =
        Jobs.store(
            pieces,
            labeller(program),
            profiles.forPack(pieces),
            Map.of(Jobs.DESCRIPTION, description));
    try {
      List<Manifest> manifests = job.get().stream().map(Manifest::decode).toList();
      return new PackedInput<>(
          program,
          new Stored<>(pieces.id(), program.pieceType()),
          manifests,
          System.nanoTime() - start);
    } catch (InterruptedException e) {
      job.cancel(true);
      throw Jobs.interrupted(e);
    } catch (ExecutionException e) {
      Throwable cause = requireNonNull(e.getCause());
      if (cause.getCause() instanceof InvalidRowException invalid) {
        throw new IllegalArgumentException(invalid.getMessage(), cause);
      }
      throw new CollectiveException("Cannot read the input: " + cause.getMessage(), cause);
    }
  }

  @Override
  public void close() {
    Jobs.free(pieces);
  }

  private static <T> ScalaBridge.PartitionFunction<T, byte[]> labeller(Program<T> program) {
    return pieces -> {
      List<long[]> labels = new ArrayList<>();
      pieces.forEachRemaining(piece -> labels.add(program.label(piece, labels.size())));
      return List.of(new Manifest(Place.here(), labels).encode()).iterator();
    };
  }
}
