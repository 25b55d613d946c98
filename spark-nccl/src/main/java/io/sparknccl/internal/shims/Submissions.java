package io.sparknccl.internal.shims;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.apache.spark.FutureAction;
import org.apache.spark.JobArtifactSet;
import org.apache.spark.SimpleFutureAction;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.DAGScheduler;
import org.apache.spark.scheduler.JobSubmitted;
import org.apache.spark.scheduler.JobWaiter;
import org.apache.spark.util.Utils;
import scala.Function0;
import scala.Function1;
import scala.Function2;
import scala.runtime.AbstractFunction1;
import scala.runtime.AbstractFunction2;
import scala.runtime.BoxedUnit;

/** Starts Spark jobs without waiting for them. */
public final class Submissions {
  private Submissions() {}

  /**
   * Starts a job with no task, which takes no slot and ends only when it is cancelled. Spark's own
   * methods would end it at once, so this hands it straight to the scheduler.
   */
  public static Future<?> submitEndless(SparkContext context) {
    return new SubmittedJob<>(context, () -> endless(context));
  }

  private static FutureAction<BoxedUnit> endless(SparkContext context) {
    DAGScheduler scheduler = context.dagScheduler();
    int id = scheduler.nextJobId().getAndIncrement();
    JobWaiter<Object> waiter = new JobWaiter<>(scheduler, id, 1, (index, result) -> BoxedUnit.UNIT);
    scheduler
        .eventProcessLoop()
        .post(
            new JobSubmitted(
                id,
                context.emptyRDD(ScalaBridge.tag(Object.class)),
                new Idle(),
                new int[0],
                context.getCallSite(),
                waiter,
                JobArtifactSet.emptyJobArtifactSet(),
                Utils.cloneProperties(context.getLocalProperties())));
    return new SimpleFutureAction<>(waiter, () -> BoxedUnit.UNIT);
  }

  /**
   * As Spark's {@code collectAsync}, whose function is a Scala lambda. Spark parses the class file
   * around such a lambda for every job, which takes milliseconds.
   */
  public static Future<List<byte[]>> collectAsync(RDD<byte[]> rdd) {
    return new SubmittedJob<>(rdd.sparkContext(), () -> collect(rdd));
  }

  private static FutureAction<List<byte[]>> collect(RDD<byte[]> rdd) {
    byte[][][] results = new byte[rdd.getNumPartitions()][][];
    Function2<Object, Object, BoxedUnit> onResult =
        (index, result) -> {
          results[(Integer) index] = (byte[][]) result;
          return BoxedUnit.UNIT;
        };
    Function0<List<byte[]>> atEnd = () -> Arrays.stream(results).flatMap(Arrays::stream).toList();
    @SuppressWarnings("unchecked")
    FutureAction<List<byte[]>> job =
        (FutureAction<List<byte[]>>)
            ScalaBridge.call(
                rdd.sparkContext(),
                "submitJob",
                List.of(
                    RDD.class, Function1.class, ScalaBridge.SEQ, Function2.class, Function0.class),
                rdd,
                new ToArray(),
                ScalaBridge.list(IntStream.range(0, results.length).boxed().toList()),
                onResult,
                atEnd);
    return job;
  }

  private static final class ToArray
      extends AbstractFunction1<scala.collection.Iterator<byte[]>, byte[][]>
      implements Serializable {
    private static final long serialVersionUID = 1L;

    @Override
    public byte[][] apply(scala.collection.Iterator<byte[]> partition) {
      List<byte[]> all = new ArrayList<>();
      ScalaBridge.toJava(partition).forEachRemaining(all::add);
      return all.toArray(byte[][]::new);
    }
  }

  private static final class Idle
      extends AbstractFunction2<TaskContext, scala.collection.Iterator<?>, Object>
      implements Serializable {
    private static final long serialVersionUID = 1L;

    @Override
    public Object apply(TaskContext task, scala.collection.Iterator<?> partition) {
      return 0;
    }
  }
}
