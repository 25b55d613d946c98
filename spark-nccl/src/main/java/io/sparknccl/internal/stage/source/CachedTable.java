package io.sparknccl.internal.stage.source;

import io.sparknccl.internal.rows.BlockReader;
import io.sparknccl.internal.rows.BlockWriter;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.rows.Layout;
import io.sparknccl.internal.shims.ScalaBridge;
import io.sparknccl.internal.stage.storage.ExecutorLocation;
import io.sparknccl.internal.stage.storage.Manifest;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.stage.storage.Stored;
import io.sparknccl.internal.table.Selection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.BlockManagerMaster;
import org.apache.spark.storage.RDDBlockId;
import org.apache.spark.storage.StorageLevel;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The driver's record of a cached table. Its rows are blocks of a persisted RDD, one for each of
 * the input's partitions, which Spark's own reads use too; GPUs keep copies of those. Once a loss
 * is noticed all blocks are dropped, so that no call mixes rows from before it with rows from after
 * it. Thread-safe.
 */
public final class CachedTable {
  private static final Set<CachedTable> OPEN = ConcurrentHashMap.newKeySet();

  private static final Map<Dataset<?>, CachedTable> BY_FRAME =
      Collections.synchronizedMap(new WeakHashMap<>());

  private final StructType schema;
  private final int ranks;
  private final RDD<byte[]> blocks;
  private final RDD<InternalRow> rows;
  private final Map<Integer, Placement> placements = new HashMap<>();
  private @Nullable List<Manifest<PieceSummary.Size>> manifests;
  private List<String> executors = List.of();
  private int generation;

  /**
   * Which rank read each partition in the latest call with some number of ranks, and where.
   *
   * @param owners each partition's rank
   */
  @SuppressWarnings("ArrayRecordComponent") // Placements are never compared.
  public record Placement(int[] owners, List<ExecutorLocation> places) {}

  /**
   * Reads nothing yet.
   *
   * @param ranks of the group that caches it
   */
  public CachedTable(RDD<InternalRow> input, StructType schema, int ranks) {
    Layout layout = Layout.of(schema);
    this.schema = schema;
    this.ranks = ranks;
    this.blocks =
        ScalaBridge.mapPartitions(
            input, byte[].class, Heap.guard(all -> Stored.padded(BlockWriter.blocks(layout, all))));
    this.rows =
        ScalaBridge.mapPartitions(
            blocks, InternalRow.class, all -> BlockReader.views(schema, Stored.unpadded(all)));
    blocks.setName("spark-nccl cached table").persist(StorageLevel.MEMORY_AND_DISK());
    OPEN.add(this);
  }

  /** Returns the table of the very DataFrame that {@link #toFrame} gave. */
  public static Optional<CachedTable> of(Dataset<?> frame) {
    return Optional.ofNullable(BY_FRAME.get(frame));
  }

  /** The open tables of a context. */
  public static List<CachedTable> all(SparkContext context) {
    return OPEN.stream().filter(table -> table.blocks.sparkContext().equals(context)).toList();
  }

  /** Returns the table as a DataFrame of its input's session. */
  public Dataset<Row> toFrame(Dataset<Row> input) {
    Dataset<Row> frame =
        input.sparkSession().baseRelationToDataFrame(new CachedRelation(this, input));
    BY_FRAME.put(frame, this);
    return frame;
  }

  public int ranks() {
    return ranks;
  }

  boolean isOpen() {
    return OPEN.contains(this);
  }

  RDD<InternalRow> rows() {
    return rows;
  }

  public RDD<byte[]> blocks() {
    return blocks;
  }

  /**
   * Returns the table as ranks read it.
   *
   * @param selection null for all rows and columns
   */
  public synchronized CacheSource source(@Nullable Selection selection) {
    return new CacheSource(
        new Stored<>(blocks.id(), byte[].class), generation, Layout.of(schema), selection);
  }

  /** Where each partition is and about how large, if all of them are known to be stored. */
  public synchronized Optional<List<Manifest<PieceSummary.Size>>> manifests() {
    return Optional.ofNullable(manifests);
  }

  public synchronized void loaded(List<Manifest<PieceSummary.Size>> stored) {
    manifests = stored;
  }

  public synchronized Optional<Placement> placement(int rankCount) {
    return Optional.ofNullable(placements.get(rankCount));
  }

  public synchronized void placed(Placement placement) {
    placements.put(placement.places().size(), placement);
  }

  /** Drops the rows if an executor has gone since the last time that it was told who is there. */
  public synchronized void checkExecutors(Supplier<List<String>> alive) {
    List<String> now = alive.get();
    if (!now.containsAll(executors)) {
      dropRows();
    }
    executors = now;
  }

  /** Whether Spark knows of a stored copy of every partition. */
  public boolean isWhole() {
    return blocks.sparkContext().isStopped()
        || IntStream.range(0, blocks.getNumPartitions())
            .allMatch(p -> master().contains(new RDDBlockId(blocks.id(), p)));
  }

  /** Has the next reader compute the whole table again. */
  public synchronized void dropRows() {
    manifests = null;
    placements.clear();
    generation++;
    remove(() -> master().removeRdd(blocks.id(), true));
  }

  /** Frees the rows for good. The table's DataFrame then reads its input each time. */
  public void close() {
    if (OPEN.remove(this)) {
      remove(() -> blocks.unpersist(true));
    }
  }

  private BlockManagerMaster master() {
    return blocks.sparkContext().env().blockManager().master();
  }

  private void remove(Runnable removal) {
    try {
      if (!blocks.sparkContext().isStopped()) {
        removal.run();
      }
    } catch (Exception e) {
      // Spark throws checked exceptions for an executor that is dying, and takes its blocks along.
      LoggerFactory.getLogger(CachedTable.class)
          .warn("Cannot free a cached table everywhere: {}", e.toString());
    }
  }
}
