package io.sparknccl.internal.table.parquet;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Reads ranges of a file into native memory. One thread uses it. */
interface RangeReader extends Closeable {
  /** This much stays in a core's cache on its way to the target. */
  int STEP_BYTES = 128 << 10;

  static RangeReader open(FileSystem system, Path path) throws IOException {
    RangeReader local = LocalRangeReader.open(system, path);
    return local == null ? new Streamed(system.open(path)) : local;
  }

  /** Fills the target with the bytes from that position on. */
  void read(long position, ByteBuffer target) throws IOException;

  /** For any file system. */
  final class Streamed implements RangeReader {
    private final FSDataInputStream in;
    private final byte[] array = new byte[STEP_BYTES];

    Streamed(FSDataInputStream in) {
      this.in = in;
    }

    @Override
    public void read(long position, ByteBuffer target) throws IOException {
      if (in.getPos() != position) {
        in.seek(position);
      }
      while (target.hasRemaining()) {
        int length = Math.min(array.length, target.remaining());
        in.readFully(array, 0, length);
        target.put(array, 0, length);
      }
    }

    @Override
    public void close() throws IOException {
      in.close();
    }
  }
}
