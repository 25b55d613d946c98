package io.sparknccl.internal.tcp;

/** The working memory that all of a stream's collectives share. */
final class Scratch {
  /** Small enough to stay in cache between the socket and the arithmetic. */
  static final int SEGMENT_BYTES = 256 << 10;

  private final HostMemory memory = new HostMemory(2L * SEGMENT_BYTES);
  final HostView incoming = memory.view(0);
  final HostView partial = memory.view(SEGMENT_BYTES);
  final Adder adder = new Adder();

  /** The length of the segment that starts at {@code at}, in a range that stops at {@code end}. */
  static int segment(long at, long end) {
    return (int) Math.max(0, Math.min(SEGMENT_BYTES, end - at));
  }

  void close() {
    memory.close();
  }
}
