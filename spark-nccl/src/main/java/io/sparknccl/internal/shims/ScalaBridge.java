package io.sparknccl.internal.shims;

import static java.util.Objects.requireNonNull;

import io.sparknccl.CollectiveException;
import java.io.Serializable;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.TaskContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.plans.QueryPlan;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import scala.collection.immutable.Nil$;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;
import scala.runtime.AbstractFunction1;

/** Calls into Spark's Scala API in ways that link on both Scala 2.12 and 2.13. */
public final class ScalaBridge {
  /** What a task does with a partition. */
  public interface PartitionFunction<A, B> extends Serializable {
    Iterator<B> apply(Iterator<A> input) throws Exception;
  }

  interface Reflection {
    Object run() throws ReflectiveOperationException;
  }

  /** The class of a Seq in this Spark's signatures. */
  static final Class<?> SEQ =
      (Class<?>) reflect(() -> QueryPlan.class.getMethod("output").getReturnType());

  private ScalaBridge() {}

  public static <T> ClassTag<T> tag(Class<T> type) {
    return ClassTag$.MODULE$.apply(type);
  }

  public static <A, B> RDD<B> mapPartitions(
      RDD<A> rdd, Class<B> type, PartitionFunction<A, B> function) {
    return rdd.mapPartitions(new Adapter<>(function), false, tag(type));
  }

  public static <A, B> RDD<B> mapInBarrier(
      RDD<A> rdd, Class<B> type, PartitionFunction<A, B> function) {
    return rdd.barrier().mapPartitions(new Adapter<>(function), false, tag(type));
  }

  @SuppressWarnings("unchecked") // Nil is a list of any type.
  public static <T> scala.collection.immutable.List<T> list(List<T> elements) {
    scala.collection.immutable.List<T> list =
        (scala.collection.immutable.List<T>) (Object) Nil$.MODULE$;
    for (int i = elements.size() - 1; i >= 0; i--) {
      list = new scala.collection.immutable.$colon$colon<>(elements.get(i), list);
    }
    return list;
  }

  /** Calls a method that returns a Seq, whose class, and so whose signature, differs by version. */
  public static <T> List<T> callForSeq(Object target, String method, Class<T> elementType) {
    scala.collection.Iterable<?> values =
        (scala.collection.Iterable<?>) call(target, method, List.of());
    List<T> list = new ArrayList<>();
    toJava(values.iterator()).forEachRemaining(value -> list.add(elementType.cast(value)));
    return list;
  }

  public static Object call(
      Object target, String method, List<Class<?>> types, Object... arguments) {
    return reflect(
        () ->
            target
                .getClass()
                .getMethod(method, types.toArray(Class<?>[]::new))
                .invoke(target, arguments));
  }

  /** Runs a step, and throws what the method that it calls throws. */
  static Object reflect(Reflection step) {
    try {
      return step.run();
    } catch (InvocationTargetException e) {
      throw rethrow(requireNonNull(e.getCause()));
    } catch (ReflectiveOperationException e) {
      throw new CollectiveException("Cannot run on this version of Spark: " + e, e);
    }
  }

  /** Copies a plan's node with one argument replaced. Its other arguments differ by version. */
  static <T extends TreeNode<T>> T withArgument(T node, int index, Object value) {
    Object[] arguments = new Object[node.productArity()];
    Arrays.setAll(arguments, node::productElement);
    arguments[index] = value;
    return node.makeCopy(arguments);
  }

  public static <T> Iterator<T> toJava(scala.collection.Iterator<T> source) {
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return source.hasNext();
      }

      @Override
      public T next() {
        return source.next();
      }
    };
  }

  public static <T> scala.collection.Iterator<T> toScala(Iterator<T> source) {
    return scala.collection.JavaConverters.asScalaIterator(source);
  }

  /** Throws a checked exception as Scala does, so that Spark reports the user's own. */
  @SuppressWarnings("unchecked")
  public static <E extends Throwable> RuntimeException rethrow(Throwable error) throws E {
    throw (E) error;
  }

  /**
   * Some of Spark's sources, such as a range, never look for a kill once a row is wanted. Spark's
   * own InterruptibleIterator would add a call for each row that cannot be inlined.
   */
  private record Killable<T>(TaskContext task, scala.collection.Iterator<T> source)
      implements Iterator<T> {
    @Override
    public boolean hasNext() {
      task.killTaskIfInterrupted();
      return source.hasNext();
    }

    @Override
    public T next() {
      return source.next();
    }
  }

  private static final class Adapter<A, B>
      extends AbstractFunction1<scala.collection.Iterator<A>, scala.collection.Iterator<B>>
      implements Serializable {
    private static final long serialVersionUID = 1;

    private final PartitionFunction<A, B> function;

    Adapter(PartitionFunction<A, B> function) {
      this.function = function;
    }

    @Override
    public scala.collection.Iterator<B> apply(scala.collection.Iterator<A> input) {
      try {
        return toScala(function.apply(new Killable<>(TaskContext.get(), input)));
      } catch (Exception e) {
        throw rethrow(e);
      }
    }
  }
}
