package io.sparknccl.internal.ml.data;

import java.io.Serializable;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.sql.functions;
import org.jspecify.annotations.Nullable;

/**
 * Puts each row in a fold. A model is trained without one fold, and scored on it.
 *
 * @param column that has the folds, or null to draw them from each row's position in the input
 * @param trainRatio above 0 for one split, where fold 0 is held out and fold 1 has this share of
 *     the rows
 */
public record Folds(@Nullable String column, int count, long seed, double trainRatio)
    implements Serializable {
  /** In place of a fold, for a model that is trained on all rows. */
  public static final int NONE = -1;

  private static final int BUCKETS = 1_000_000_000;

  /** The seed of Spark's xxhash64. */
  private static final long HASH_SEED = 42;

  /** The folds that are held out in turn. */
  public List<Integer> heldOut() {
    return IntStream.range(0, trainRatio > 0 ? 1 : count).boxed().toList();
  }

  /** The same folds, which a column has. */
  public Folds in(String name) {
    return new Folds(name, count, seed, trainRatio);
  }

  /** Each row's fold, as Spark computes it. */
  public Column expression() {
    if (column != null) {
      return functions.col(column);
    }
    Column bucket =
        functions.pmod(
            functions.xxhash64(functions.lit(seed), functions.monotonically_increasing_id()),
            functions.lit(BUCKETS));
    return (trainRatio > 0 ? bucket.lt(trainRatio * BUCKETS) : bucket.mod(count)).cast("int");
  }

  /** The drawn fold of a partition's row. */
  public int draw(int partition, long row) {
    int bucket =
        Math.floorMod(
            XXH64.hashLong(((long) partition << 33) + row, XXH64.hashLong(seed, HASH_SEED)),
            BUCKETS);
    return trainRatio > 0 ? (bucket < trainRatio * BUCKETS ? 1 : 0) : bucket % count;
  }
}
