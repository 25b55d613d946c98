package io.sparknccl.internal.shims;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.FutureAction;
import org.apache.spark.JavaFutureActionWrapper;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.rdd.RDD;
import scala.Function0;
import scala.Function1;
import scala.Function2;
import scala.runtime.AbstractFunction1;
import scala.runtime.BoxedUnit;

/** Starts Spark jobs without waiting for them. */
public final class Submissions {
  private Submissions() {}

  /** Starts a job whose tasks do nothing, one for each of the given partitions. */
  public static FutureAction<?> submitIdle(RDD<Object> rdd, List<Object> partitions) {
    return submit(
        rdd, new Idle(), partitions, (index, result) -> BoxedUnit.UNIT, () -> BoxedUnit.UNIT);
  }

  /**
   * As Spark's {@code collectAsync}, whose function is a Scala lambda. Spark parses the class file
   * around such a lambda for every job, which takes milliseconds.
   */
  public static JavaFutureAction<List<byte[]>> collectAsync(RDD<byte[]> rdd) {
    byte[][][] results = new byte[rdd.getNumPartitions()][][];
    FutureAction<List<byte[]>> job =
        submit(
            rdd,
            new ToArray(),
            IntStream.range(0, results.length).<Object>mapToObj(index -> index).toList(),
            (index, result) -> {
              results[(Integer) index] = (byte[][]) result;
              return BoxedUnit.UNIT;
            },
            () -> Arrays.stream(results).flatMap(Arrays::stream).toList());
    return new JavaFutureActionWrapper<>(job, all -> all);
  }

  @SuppressWarnings("unchecked")
  private static <R> FutureAction<R> submit(
      RDD<?> rdd,
      Function1<?, ?> task,
      List<Object> partitions,
      Function2<Object, Object, BoxedUnit> onResult,
      Function0<R> atEnd) {
    return (FutureAction<R>)
        ScalaBridge.call(
            rdd.sparkContext(),
            "submitJob",
            List.of(RDD.class, Function1.class, ScalaBridge.SEQ, Function2.class, Function0.class),
            rdd,
            task,
            ScalaBridge.list(partitions),
            onResult,
            atEnd);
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

  private static final class Idle extends AbstractFunction1<Object, Object>
      implements Serializable {
    private static final long serialVersionUID = 1L;

    @Override
    public Object apply(Object partition) {
      return 0;
    }
  }
}
