package io.sparknccl.bench.groupby;

import java.util.List;
import java.util.Locale;

/** How a query gets its rows. */
enum Input {
  PARQUET,

  /** Our {@code cache}, or a peer's {@code df.cache()}. */
  CACHE,

  /** The Parquet files, which Spark reads and packs for us. */
  ROWS,

  /** The Parquet files linked {@link #COPIES} times, through a pool of {@link #POOL_BYTES}. */
  CAPPED;

  static final int COPIES = 10;
  static final long POOL_BYTES = 8_000_000_000L;

  /** Rows takes few, many and all-different groups. Capped takes queries of one key and sums. */
  boolean takes(Query query) {
    return switch (this) {
      case PARQUET -> true;
      case CACHE -> query.table != Table.LINEITEM && query != Query.Q10;
      case ROWS -> query == Query.Q1 || query == Query.Q3 || query == Query.Q10;
      case CAPPED -> query == Query.Q1 || query == Query.Q5;
    };
  }

  /** The inputs of a peer, whose fastest is set against this one of ours. */
  List<Input> ofPeers() {
    return switch (this) {
      case PARQUET, ROWS -> List.of(PARQUET);
      case CACHE -> List.of(PARQUET, CACHE);
      case CAPPED -> List.of();
    };
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
