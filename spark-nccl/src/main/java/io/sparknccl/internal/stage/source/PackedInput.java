package io.sparknccl.internal.stage.source;

import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.stage.storage.Manifest;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.stage.storage.Stored;
import java.io.Serializable;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;

/**
 * The packed partitions, as the ranks find them.
 *
 * @param nanos how long packing took
 */
public record PackedInput<T, S extends PieceSummary>(
    PieceSummary.Maker<T, S> maker, Stored<T> stored, List<Manifest<S>> manifests, long nanos)
    implements Serializable {

  /**
   * Returns the pieces of some partitions. Each is checked against its summary: a pack task that
   * ran twice on an input that is not deterministic may have stored other rows than it reported.
   */
  public Iterator<T> read(List<Integer> partitions) {
    Iterator<Integer> remaining =
        partitions.stream().filter(p -> !manifests.get(p).pieces().isEmpty()).iterator();
    return new Iterator<>() {
      private Iterator<T> pieces = Collections.emptyIterator();
      private List<S> summaries = List.of();
      private int partition;
      private int index;

      @Override
      public boolean hasNext() {
        return index < summaries.size() || remaining.hasNext();
      }

      @Override
      public T next() {
        if (index == summaries.size()) {
          partition = remaining.next();
          summaries = manifests.get(partition).pieces();
          pieces = stored.read(partition).orElse(Collections.emptyIterator());
          index = 0;
        }
        T piece = pieces.hasNext() ? pieces.next() : null;
        if (piece == null
            || !maker.summarize(piece, index).equals(summaries.get(index))
            || (++index == summaries.size() && pieces.hasNext())) {
          throw new FailureException(
              Failure.Kind.LOST,
              "partition %d of the input, packed on executor %s, is gone"
                  .formatted(partition, manifests.get(partition).place().executor()));
        }
        return piece;
      }
    };
  }
}
