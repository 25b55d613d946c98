package io.sparknccl.internal.comm;

/** A range of bytes in some memory. */
public record Region(Memory memory, long offset, long bytes) {
  public Region slice(long from, long length) {
    return new Region(memory, offset + from, length);
  }

  /** Copies to the start of a region in any kind of memory, through the heap. */
  public void copyTo(Region target) {
    byte[] part = new byte[(int) Math.min(bytes, 1 << 20)];
    for (long at = 0; at < bytes; at += part.length) {
      int length = (int) Math.min(part.length, bytes - at);
      memory.copyTo(offset + at, part, 0, length);
      target.memory.copyFrom(target.offset + at, part, 0, length);
    }
  }

  /** Whether both are the very same bytes. */
  public boolean coincides(Region other) {
    return sharesSpace(other) && start() == other.start() && bytes == other.bytes;
  }

  boolean overlaps(Region other) {
    return sharesSpace(other)
        && Math.max(start(), other.start())
            < Math.min(start() + bytes, other.start() + other.bytes);
  }

  private boolean sharesSpace(Region other) {
    return memory.space().equals(other.memory.space());
  }

  private long start() {
    return memory.origin() + offset;
  }
}
