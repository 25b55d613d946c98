package io.sparknccl.internal.stage.driver;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rendezvous.Messages;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.executor.BackendProvider;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.scheduler.cluster.CoarseGrainedSchedulerBackend;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What the driver can tell about the executors, and waits for them. */
public final class Cluster {
  private static final Logger LOG = LoggerFactory.getLogger(Cluster.class);
  private static final Pattern LOCAL_CLUSTER =
      Pattern.compile("local-cluster\\[\\s*(\\d+)\\s*,\\s*(\\d+)\\s*,\\s*(\\d+)\\s*]");
  private static final String EXECUTOR_GPUS = "spark.executor.resource.gpu.amount";
  private static final List<String> ENCRYPTION =
      List.of(
          "spark.network.crypto.enabled",
          "spark.authenticate.enableSaslEncryption",
          "spark.ssl.rpc.enabled");

  /** How long a default rank count waits for more executors, where their number is known. */
  private static final Duration FOR_THE_REST = Duration.ofSeconds(30);

  /** The same where it is not, counted from the latest to register. */
  private static final Duration FOR_ANOTHER = Duration.ofSeconds(3);

  private final SparkContext context;
  private final SparkConf conf;
  private final @Nullable DynamicAllocation dynamic;

  public Cluster(SparkContext context) {
    this.context = context;
    this.conf = context.getConf();
    this.dynamic = DynamicAllocation.of(context);
  }

  /** Why ranks cannot run here, and the setting that would let them. */
  public record Obstacle(String problem, String setting) {}

  public Optional<Obstacle> obstacle(Settings settings) {
    return ENCRYPTION.stream()
        .filter(key -> conf.getBoolean(key, false) && !settings.network().allowUnencrypted())
        .findFirst()
        .map(
            key ->
                new Obstacle(
                    "Cannot honour "
                        + key
                        + ": collectives cross the network unencrypted, and you must accept that first.",
                    Settings.ALLOW_UNENCRYPTED + "=true"));
  }

  /** Throws if there is an obstacle. */
  Cluster checked(Settings settings) {
    obstacle(settings)
        .ifPresent(
            found -> {
              throw new CollectiveException(found.problem() + " Set " + found.setting() + ".");
            });
    return this;
  }

  /** Whether Spark adds and releases executors. It then refuses barrier stages. */
  public boolean isDynamic() {
    return dynamic != null;
  }

  public boolean isLocal() {
    return context.isLocal();
  }

  public boolean schedulesGpus() {
    return !isLocal() && conf.getDouble(EXECUTOR_GPUS, 0) > 0;
  }

  /** Returns a warning if ranks cannot use all the GPUs that Spark has granted. */
  public Optional<String> idleGpus(BackendProvider backend) {
    long gpus = Math.round(conf.getDouble(EXECUTOR_GPUS, 0));
    return !backend.needsGpu() || isLocal() || gpus < 2
        ? Optional.empty()
        : Optional.of(
            "Each executor has %d GPUs and ranks use one, since cuDF serves one GPU in each process. Set %s=1, and run %d times as many executors with that much less of the cores and memory each."
                .formatted(gpus, EXECUTOR_GPUS, gpus));
  }

  /** The address that the rendezvous binds to. In local mode no other machine needs to reach it. */
  InetSocketAddress bindAddress(int port) {
    return isLocal()
        ? new InetSocketAddress(InetAddress.getLoopbackAddress(), port)
        : new InetSocketAddress(conf.get("spark.driver.bindAddress", driverHost()), port);
  }

  /** The name by which tasks reach that address. */
  String reachableHost() {
    return isLocal() ? InetAddress.getLoopbackAddress().getHostAddress() : driverHost();
  }

  /**
   * Returns the cores of which each rank may use its share where its task cannot ask for them, or
   * 0.
   *
   * @param busy whether the ranks work long enough to want an executor's cores
   */
  int coresOfRank(int ranks, boolean busy) {
    if (isLocal()) {
      return context.maxNumConcurrentTasks(
              context.resourceProfileManager().defaultResourceProfile())
          / ranks;
    }
    return dynamic != null && busy
        ? TaskProfiles.shareOfCores(conf.getInt("spark.executor.cores", 0), ranks, executors())
        : 0;
  }

  /** The longest that Spark holds a task back for the executor that it prefers. */
  Duration localityWait() {
    return Duration.ofMillis(3 * conf.getTimeAsMs("spark.locality.wait", "3s"));
  }

  /** How many executors can take a rank. */
  public int executors() {
    return activeExecutors().size();
  }

  public List<String> executorIds() {
    return isLocal()
        ? List.of("driver")
        : ScalaBridge.callForSeq(context, "getExecutorIds", String.class);
  }

  /** Returns those of some executors that have gone, unless Spark released them while idle. */
  List<String> lostOf(List<String> executors) {
    List<String> alive = context.isStopped() ? executors : executorIds();
    return executors.stream()
        .filter(id -> !alive.contains(id) && (dynamic == null || !dynamic.released(id)))
        .toList();
  }

  /**
   * Returns the number of executors, once they seem to have registered. Under dynamic allocation,
   * where there may be none for good, it is at least one.
   */
  public int defaultRanks(Duration timeout) {
    OptionalInt expected =
        dynamic == null ? expectedExecutors() : OptionalInt.of(dynamic.initialExecutors());
    Duration patience = expected.isPresent() ? FOR_THE_REST : FOR_ANOTHER;
    long start = System.nanoTime();
    int count = executors();
    long changed =
        start - TimeUnit.MILLISECONDS.toNanos(System.currentTimeMillis() - context.startTime());
    // In an application that has run for a while, the executors are all there.
    changed = Math.min(start, changed + FOR_THE_REST.toNanos());
    try (CancellableWait wait = new CancellableWait(context, "executors")) {
      while (count < expected.orElse(Integer.MAX_VALUE)
          && ((count == 0 && dynamic == null) || System.nanoTime() - changed < patience.toNanos())
          && System.nanoTime() - start < timeout.toNanos()) {
        wait.pause();
        int now = executors();
        changed = now == count ? changed : System.nanoTime();
        count = now;
      }
    }
    if (count == 0 && dynamic == null) {
      throw new CollectiveException(
          "Cannot start: no executor registered within " + Messages.time(timeout) + ".");
    }
    return Math.max(1, count);
  }

  /**
   * Waits until the cluster is large enough, and returns how many ranks an executor can take. Spark
   * itself would say that it is not only after ten minutes.
   *
   * @param profile of the rank tasks; null for the default
   */
  public int awaitSlots(
      int ranks, @Nullable ResourceProfile profile, BackendProvider backend, Duration timeout) {
    boolean gpu = backend.needsGpu();
    long start = System.nanoTime();
    boolean announced = false;
    Demand demand = null;
    try (CancellableWait wait = new CancellableWait(context, "executors")) {
      while (true) {
        List<String> active = activeExecutors();
        int executors = active.size();
        int slots = slots(profile, backend);
        if (slots >= ranks) {
          return Math.max(1, slots / Math.max(1, executors));
        }
        String has = Messages.count(slots, gpu ? "GPU slot" : "slot");
        // These masters will never grow, though one replaces an executor that it has lost.
        boolean complete =
            isLocal()
                || (LOCAL_CLUSTER.matcher(context.master()).matches()
                    && executors == expectedExecutors().orElse(0)
                    && active.equals(activeExecutors()));
        if (dynamic != null && !complete) {
          int tasks = dynamic.tasksFor(dynamic.executorsFor(ranks, gpu, executors));
          demand = demand == null ? Demand.start(context) : demand;
          demand.keep(tasks);
        }
        if (complete || System.nanoTime() - start > timeout.toNanos()) {
          throw new CollectiveException(
              "Cannot start %s: %s has %s. %s"
                  .formatted(
                      Messages.count(ranks, "rank"),
                      isLocal() ? context.master() : "the cluster",
                      has,
                      remedy(ranks, slots, gpu)));
        }
        if (!announced && System.nanoTime() - start > FOR_ANOTHER.toNanos()) {
          LOG.warn(
              "Waiting up to {} for executors: {}, but the cluster has {}",
              Messages.time(timeout),
              Messages.count(ranks, "rank"),
              has);
          announced = true;
        }
        wait.pause();
      }
    } finally {
      if (demand != null) {
        demand.close();
      }
    }
  }

  /** Waits briefly for Spark to notice a loss, so that it gives no task to those executors. */
  void awaitRemoval(List<String> lost) {
    long start = System.nanoTime();
    try (CancellableWait wait = new CancellableWait(context, "executors")) {
      while (!isLocal()
          && !Collections.disjoint(executorIds(), lost)
          && System.nanoTime() - start < FOR_ANOTHER.toNanos()) {
        wait.pause();
      }
    }
  }

  /** Returns where the executors are. One that has just registered takes a moment to say. */
  public List<ExecutorLocation> awaitPlaces(Duration timeout) {
    long start = System.nanoTime();
    try (CancellableWait wait = new CancellableWait(context, "executors")) {
      while (true) {
        List<String> ids = activeExecutors();
        List<ExecutorLocation> places = new ArrayList<>();
        ScalaBridge.toJava(context.env().blockManager().master().getMemoryStatus().keysIterator())
            .forEachRemaining(id -> places.add(new ExecutorLocation(id.executorId(), id.host())));
        places.removeIf(place -> !ids.contains(place.executor()));
        if (places.size() == ids.size() || System.nanoTime() - start > timeout.toNanos()) {
          return places;
        }
        wait.pause();
      }
    }
  }

  /** How many ranks can run at once, busy slots included. */
  public int slots(@Nullable ResourceProfile profile, BackendProvider backend) {
    ResourceProfile actual =
        profile == null ? context.resourceProfileManager().defaultResourceProfile() : profile;
    return Math.min(
        context.maxNumConcurrentTasks(actual),
        backend.needsGpu() ? activeExecutors().size() : Integer.MAX_VALUE);
  }

  /**
   * Spark still lists an executor that it is removing, whose slots it no longer counts. One that it
   * has started for another resource profile takes no task of ours.
   */
  List<String> activeExecutors() {
    return context.schedulerBackend() instanceof CoarseGrainedSchedulerBackend scheduler
        ? executorIds().stream()
            .filter(
                id ->
                    scheduler.isExecutorActive(id)
                        && scheduler.getExecutorResourceProfileId(id)
                            == ResourceProfile.DEFAULT_RESOURCE_PROFILE_ID())
            .toList()
        : executorIds();
  }

  private String remedy(int ranks, int slots, boolean gpu) {
    if (!isLocal()) {
      return slots == 0 ? "Add executors." : "Use ranks(" + slots + ") or add executors.";
    }
    return "Use ranks("
        + slots
        + ") or "
        + (gpu ? "a cluster: cuDF serves one GPU in each process." : "local[" + ranks + "].");
  }

  private OptionalInt expectedExecutors() {
    Matcher localCluster = LOCAL_CLUSTER.matcher(context.master());
    if (isLocal() || localCluster.matches()) {
      return OptionalInt.of(isLocal() ? 1 : executorsOf(localCluster));
    }
    int count =
        context.master().startsWith("spark://")
            ? conf.getInt("spark.cores.max", 0)
                / conf.getInt("spark.executor.cores", Integer.MAX_VALUE)
            : conf.getInt("spark.executor.instances", 0);
    return count > 0 ? OptionalInt.of(count) : OptionalInt.empty();
  }

  /** A worker starts as many executors as it has cores, memory and GPUs for. */
  private int executorsOf(Matcher localCluster) {
    int workers = Integer.parseInt(localCluster.group(1));
    if (!conf.contains("spark.executor.cores")) {
      return workers;
    }
    int cores = conf.getInt("spark.executor.cores", 1);
    int each =
        Math.min(
            Integer.parseInt(localCluster.group(2)) / cores,
            Integer.parseInt(localCluster.group(3)) / context.executorMemory());
    if (schedulesGpus()) {
      each =
          Math.min(
              each,
              (int)
                  (conf.getDouble("spark.worker.resource.gpu.amount", 0)
                      / conf.getDouble(EXECUTOR_GPUS, 1)));
    }
    return Math.max(
        1, Math.min(workers * each, conf.getInt("spark.cores.max", Integer.MAX_VALUE) / cores));
  }

  private String driverHost() {
    return conf.get("spark.driver.host");
  }
}
