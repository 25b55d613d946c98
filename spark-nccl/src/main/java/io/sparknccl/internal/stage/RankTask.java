package io.sparknccl.internal.stage;

import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.Phase;
import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.comm.Seat;
import io.sparknccl.internal.comm.Versions;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.nccl.NcclBackend;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.tcp.TcpBackend;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceInformation;

/** One task of the barrier stage: it joins, runs the rank's body, and waits for the commit. */
record RankTask<T>(
    Invitation invitation,
    long round,
    PackedInput<T> input,
    List<List<Integer>> partitionsByRank,
    Program.RankBody<T> body,
    Readings readings)
    implements ScalaBridge.PartitionFunction<Object, byte[]> {
  private static final Duration KILL_PATIENCE = Duration.ofSeconds(3);

  @Override
  public Iterator<byte[]> apply(Iterator<Object> nothing) throws Exception {
    long start = System.nanoTime();
    BarrierTaskContext task = BarrierTaskContext.get();
    if (task.getTaskInfos().length != invitation.ranks()) {
      throw new CollectiveException("Cannot start: Spark launched only some of the ranks.");
    }
    int rank = task.partitionId();
    Place place = Place.here();
    Member member = new Member(rank, place.executor(), place.host());
    Seat.Turn turn =
        Seats.occupy(invitation, rank)
            .arrive(
                round,
                member,
                invitation.settings().timeout(),
                invitation.settings().strict(),
                task::isInterrupted);
    // A listener also hears of what fails while Spark is pulling the result.
    task.addTaskFailureListener(
        (context, error) -> {
          turn.fail(error).ifPresent(first -> yieldToCulprit(first, rank, task));
        });
    Communicator communicator = join(turn, task, place);
    turn.meter().add(Phase.JOIN, start, 0);
    Iterator<T> pieces = input.read(partitionsByRank.get(rank));
    return thenFinish(
        body.run(new RankInput<>(communicator, pieces, threads(task), turn.meter(), turn::note)),
        () -> {
          long busy = System.nanoTime() - start;
          turn.finish();
          readings.report(rank, busy, turn.meter());
        });
  }

  private Communicator join(Seat.Turn turn, BarrierTaskContext task, Place place)
      throws IOException {
    if (Versions.differ(invitation.version(), Versions.LIBRARY)) {
      throw new FailureException(
          Failure.Kind.REFUSED,
          "Cannot start: the driver has spark-nccl %s, but executor %s has %s. Remove the other copy from its class path."
              .formatted(invitation.version(), place.executor(), Versions.LIBRARY));
    }
    int size = invitation.ranks();
    if (!invitation.nccl()) {
      String host = isLocal() ? InetAddress.getLoopbackAddress().getHostAddress() : place.host();
      Settings.Network network = invitation.settings().network();
      Backend tcp =
          new TcpBackend(
              new InetSocketAddress(bindAddress(host), network.rankPort()),
              network.portRetries(),
              host,
              invitation.settings().tcp());
      return turn.join(size, tcp, Map.of(), null, () -> {});
    }
    ResourceInformation gpus = task.resourcesJMap().get("gpu");
    NcclBackend nccl =
        GpuStack.withCudf(gpus == null ? List.of() : List.of(gpus.addresses()), isLocal());
    Backend.Connector withDriversId =
        UniqueIds.read(task).map(id -> nccl.connector(task.partitionId(), size, id)).orElse(null);
    return turn.join(size, nccl, Map.of(), withDriversId, () -> {});
  }

  private boolean isLocal() {
    return invitation.localCores() > 0;
  }

  private int threads(TaskContext task) {
    int asked = invitation.settings().threads();
    return asked > 0 ? asked : Math.max(task.cpus(), invitation.localCores() / invitation.ranks());
  }

  /** Spark's address for this executor, or every address where that one is a forwarded one. */
  private static InetAddress bindAddress(String host) throws IOException {
    InetAddress address = InetAddress.getByName(host);
    boolean own = address.isLoopbackAddress() || NetworkInterface.getByInetAddress(address) != null;
    return own ? address : new InetSocketAddress(0).getAddress();
  }

  /** The result ends, and so can be stored, only once all ranks have finished and agree. */
  private static Iterator<byte[]> thenFinish(Iterator<byte[]> blocks, Runnable finish) {
    return new Iterator<>() {
      private boolean finished;

      @Override
      public boolean hasNext() {
        if (!finished && !blocks.hasNext()) {
          finish.run();
          finished = true;
        }
        return !finished;
      }

      @Override
      public byte[] next() {
        return blocks.next();
      }
    };
  }

  /**
   * Spark keeps the exception of the first task that fails and kills the rest. So a rank that
   * failed because another threw waits to be killed, and the driver gets the one that matters.
   */
  private static void yieldToCulprit(Failure first, int rank, TaskContext task) {
    long start = System.nanoTime();
    while (first.kind() == Failure.Kind.RANK
        && first.rank() != rank
        && !task.isInterrupted()
        && System.nanoTime() - start < KILL_PATIENCE.toNanos()) {
      LockSupport.parkNanos(5_000_000);
    }
  }
}
