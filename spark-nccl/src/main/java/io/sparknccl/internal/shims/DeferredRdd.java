package io.sparknccl.internal.shims;

import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.Dependency;
import org.apache.spark.OneToOneDependency;
import org.apache.spark.Partition;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import scala.collection.Iterator;
import scala.collection.immutable.Seq;

/**
 * Stands for an RDD that is made when the first job needs it. Spark asks for an RDD's dependencies
 * once, on the thread that submits that job, so making it may run jobs too.
 */
@SuppressWarnings({"rawtypes", "unchecked"}) // Scala's generic bridges.
public final class DeferredRdd<T> extends RDD<T> {
  private static final long serialVersionUID = 1;

  private final transient Supplier<RDD<T>> maker;

  public DeferredRdd(SparkContext context, Class<T> type, Supplier<RDD<T>> maker) {
    super(context.emptyRDD(ScalaBridge.tag(type)), ScalaBridge.tag(type));
    this.maker = maker;
  }

  @Override
  public Seq<Dependency<?>> getDependencies() {
    return ScalaBridge.list(List.of(new OneToOneDependency<>(maker.get())));
  }

  @Override
  public Partition[] getPartitions() {
    return firstParent(elementClassTag()).partitions();
  }

  @Override
  public Iterator<T> compute(Partition partition, TaskContext task) {
    return firstParent(elementClassTag()).iterator(partition, task);
  }
}
