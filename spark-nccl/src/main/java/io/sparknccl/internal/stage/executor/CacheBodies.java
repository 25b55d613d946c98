package io.sparknccl.internal.stage.executor;

import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.stage.source.CacheSource;
import io.sparknccl.internal.stage.storage.PieceSummary;
import io.sparknccl.internal.stage.storage.Stored;
import io.sparknccl.internal.table.Chunks;
import io.sparknccl.internal.table.TableDownload;
import io.sparknccl.internal.table.TableStore;
import java.util.Collections;
import java.util.stream.IntStream;

/** What ranks run to fill a cached table. None has a result. */
public final class CacheBodies {
  private CacheBodies() {}

  public static PieceSummary.Maker<byte[], PieceSummary.Size> size() {
    return (block, index) -> new PieceSummary.Size(block.length);
  }

  /** For ranks that read the host's copy when they need it. */
  public static RankWork nothing() {
    return rank -> Collections.emptyIterator();
  }

  /** For ranks whose source is the table itself, which keeps what it uploads. */
  public static RankBody<Chunks> upload() {
    return (rank, chunks) -> {
      try {
        chunks.load();
      } catch (SourceDeclined tooFull) {
        rank.log().accept("cache: part of the table stays on the host. " + tooFull.reason());
      }
      return Collections.emptyIterator();
    };
  }

  /**
   * For ranks that decode files, keep the tables, and store the host's copy.
   *
   * @param owners each partition's rank
   */
  public static RankBody<Chunks> store(CacheSource table, int[] owners) {
    return (rank, chunks) -> {
      int own = rank.communicator().rank();
      try (TableDownload download = new TableDownload(table.layout(), rank.threads())) {
        TableStore.fill(
            chunks,
            IntStream.range(0, owners.length).filter(p -> owners[p] == own).boxed().toList(),
            table.lease(),
            download,
            (partition, blocks) -> table.blocks().write(partition, Stored.padded(blocks)));
      }
      return Collections.emptyIterator();
    };
  }
}
