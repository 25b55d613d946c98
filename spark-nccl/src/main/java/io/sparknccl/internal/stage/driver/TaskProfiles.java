package io.sparknccl.internal.stage.driver;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.shims.Accelerator;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.executor.BackendProvider;
import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.spark.Dependency;
import org.apache.spark.NarrowDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.resource.ResourceProfileBuilder;
import org.apache.spark.resource.TaskResourceRequests;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The resources that the two stages ask for. With a GPU for each task an executor runs one task at
 * a time, so packing asks for no GPU, unless the input may need it, and uses every core, and a rank
 * asks for the whole executor. Null stands for Spark's default, where that is right or nothing else
 * is supported.
 */
public final class TaskProfiles {
  private static final Logger LOG = LoggerFactory.getLogger(TaskProfiles.class);
  private static final String TASK_GPUS = "spark.task.resource.gpu.amount";

  private final @Nullable ResourceProfile pack;
  private final @Nullable ResourceProfile gpuRank;
  private final int executorCores;
  private final double taskCpus;
  private final WeakReference<SparkContext> context;
  private final Map<Integer, Optional<ResourceProfile>> byCores = new HashMap<>();

  /** Spark keeps every profile for good, so make one of these for each context. */
  TaskProfiles(SparkContext context) {
    SparkConf conf = context.getConf();
    this.context = new WeakReference<>(context);
    this.taskCpus = conf.getDouble("spark.task.cpus", 1);
    this.executorCores = conf.getInt("spark.executor.cores", (int) Math.ceil(taskCpus));
    // The RAPIDS Accelerator reads the input on the GPU.
    boolean freesGpu = conf.contains(TASK_GPUS) && !Accelerator.isIn(context);
    // Only newer versions of Spark allow a fraction of a core, and have a shorter way to ask for
    // it.
    this.pack =
        freesGpu ? register(context, new TaskResourceRequests().resource("cpus", taskCpus)) : null;

    TaskResourceRequests rank = new TaskResourceRequests().cpus(executorCores);
    if (conf.contains("spark.executor.resource.gpu.amount")) {
      this.gpuRank = register(context, rank.resource("gpu", 1));
    } else {
      this.gpuRank = null;
    }
  }

  /** Spark refuses a stage with two profiles, so an input that has its own keeps it. */
  @Nullable ResourceProfile forPack(RDD<?> input) {
    return pack == null || hasProfile(input, new HashSet<>()) ? null : pack;
  }

  public @Nullable ResourceProfile forRanks(BackendProvider backend) {
    return backend.needsGpu() ? gpuRank : null;
  }

  /** For ranks that work long enough on the CPU, if that is where they work, to want its cores. */
  @Nullable ResourceProfile forBusyRanks(BackendProvider backend, int ranks, int executors) {
    return backend.needsGpu() ? gpuRank : forSharingCores(ranks, executors);
  }

  /** The cores of each rank on the executor that has the most ranks. */
  static int shareOfCores(int executorCores, int ranks, int executors) {
    return executorCores / ((ranks - 1) / Math.max(1, executors) + 1);
  }

  /** For TCP ranks that divide their executors' cores among them. */
  private synchronized @Nullable ResourceProfile forSharingCores(int ranks, int executors) {
    int cores = shareOfCores(executorCores, ranks, executors);
    if (cores <= taskCpus) {
      return null;
    }
    return byCores
        .computeIfAbsent(
            cores,
            key ->
                Optional.ofNullable(
                    register(
                        requireNonNull(context.get()), new TaskResourceRequests().cpus(cores))))
        .orElse(null);
  }

  private static boolean hasProfile(RDD<?> rdd, Set<Integer> seen) {
    return seen.add(rdd.id())
        && (rdd.getResourceProfile() != null
            || ScalaBridge.callForSeq(rdd, "dependencies", Dependency.class).stream()
                .anyMatch(d -> d instanceof NarrowDependency && hasProfile(d.rdd(), seen)));
  }

  private static @Nullable ResourceProfile register(
      SparkContext context, TaskResourceRequests requests) {
    // Under dynamic allocation each profile gets executors of its own.
    if (context.isLocal() || DynamicAllocation.isOn(context)) {
      return null;
    }
    try {
      ResourceProfile profile = new ResourceProfileBuilder().require(requests).build();
      context.resourceProfileManager().addResourceProfile(profile);
      return profile;
    } catch (Exception e) {
      LOG.info("Tasks keep their default resources: {}", e.getMessage());
      return null;
    }
  }
}
