package io.sparknccl.internal.rows;

/**
 * The sizes at which a partition's blocks end. G1 gives a large array whole regions of the heap,
 * which Spark does not count, so an array can take twice its size. One of just under a power of two
 * wastes nothing. The last block can have any size, so blocks start small and grow with the
 * partition, which keeps the last one a small part of it.
 */
public final class BlockSizes {
  /** A quarter of the region that G1 chooses for this heap. */
  private static final long LEAST =
      Math.max(1 << 20, Long.highestOneBit(Runtime.getRuntime().maxMemory() / 1024 - 1)) / 4;

  private final int most;
  private long seen;

  /**
   * @param most a power of two
   */
  public BlockSizes(int most) {
    this.most = most;
  }

  /** Counts a row. */
  public void add(long rowBytes) {
    seen += rowBytes;
    if (rowBytes > LEAST) {
      growBeyond(rowBytes);
    }
  }

  /** Lets blocks be at least eight times this size at once, so that it wastes little of them. */
  void growBeyond(long bytes) {
    seen = Math.max(seen, 64 * bytes);
  }

  /** The power of two that the current block should stay under. */
  public int limit() {
    return limit(seen, most);
  }

  /** The same, for all blocks of a table whose size is known. */
  public static int limit(long tableBytes, int most) {
    return (int) Math.min(most, Math.max(LEAST, Long.highestOneBit(tableBytes / 4)));
  }

  /** A sixteenth of the limit is for what the count misses, such as padding. */
  static boolean fit(long bytes, int limit) {
    return bytes <= limit / 16 * 15L;
  }

  /** How many of some rows make a block: all if they fit, and else few enough for uneven ones. */
  public static int rowsOfBlock(int rows, long bytes, int limit) {
    return fit(bytes, limit) ? rows : (int) Math.max(1, limit / 8 * 7L * rows / bytes);
  }
}
