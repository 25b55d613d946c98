package io.sparknccl.internal.table.parquet;

import java.io.EOFException;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.Set;
import java.util.zip.CRC32;
import org.apache.hadoop.fs.ChecksumException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.jspecify.annotations.Nullable;

/**
 * Reads a file of Hadoop's local file system, and checks it against its {@code .crc} file as Hadoop
 * does. Hadoop's own stream copies every byte four times, which limits the whole call.
 */
final class LocalRangeReader implements RangeReader {
  /** Hive's jars put the second in the place of the first. A subclass may read in its own way. */
  private static final Set<String> SYSTEMS =
      Set.of(LocalFileSystem.class.getName(), "org.apache.hadoop.hive.ql.io.ProxyLocalFileSystem");

  /** A checksum file starts with "crc\0" and the bytes that each sum covers. */
  private static final int MAGIC = 0x63726300;

  private static final int HEADER_BYTES = 8;
  private static final int CHUNK_BYTES = 512;
  private static final ThreadLocal<ByteBuffer> STEP =
      ThreadLocal.withInitial(() -> ByteBuffer.allocateDirect(STEP_BYTES));

  private final FileChannel data;
  private final @Nullable FileChannel sums;

  private LocalRangeReader(FileChannel data, @Nullable FileChannel sums) {
    this.data = data;
    this.sums = sums;
  }

  /** Returns null for a file that only Hadoop's own stream can read. */
  static @Nullable LocalRangeReader open(FileSystem system, Path path) throws IOException {
    if (!(system instanceof LocalFileSystem local)
        || !SYSTEMS.contains(system.getClass().getName())) {
      return null;
    }
    File checksums = local.pathToFile(local.getChecksumFile(path));
    FileChannel sums = checksums.exists() ? FileChannel.open(checksums.toPath()) : null;
    LocalRangeReader reader = null;
    try {
      if (sums == null || hasUsualHeader(sums)) {
        reader = new LocalRangeReader(FileChannel.open(local.pathToFile(path).toPath()), sums);
      }
      return reader;
    } finally {
      if (reader == null && sums != null) {
        sums.close();
      }
    }
  }

  @Override
  public void read(long position, ByteBuffer target) throws IOException {
    if (sums == null) {
      fill(data, position, target);
      return;
    }
    long end = position + target.remaining();
    long first = position / CHUNK_BYTES;
    long last = (end + CHUNK_BYTES - 1) / CHUNK_BYTES;
    ByteBuffer expected = ByteBuffer.allocate((int) (last - first) * Integer.BYTES);
    fill(sums, HEADER_BYTES + first * Integer.BYTES, expected);
    expected.flip();
    long size = data.size();
    long stop = Math.min(size, last * CHUNK_BYTES);
    CRC32 sum = new CRC32();
    for (long at = first * CHUNK_BYTES; at < stop; at += STEP_BYTES) {
      int length = (int) Math.min(STEP_BYTES, stop - at);
      ByteBuffer step = STEP.get().clear().limit(length);
      fill(data, at, step);
      for (int chunk = 0; chunk < length; chunk += CHUNK_BYTES) {
        sum.reset();
        sum.update(step.limit(Math.min(length, chunk + CHUNK_BYTES)).position(chunk));
        if ((int) sum.getValue() != expected.getInt()) {
          throw new ChecksumException("its checksum is wrong at byte " + (at + chunk), at + chunk);
        }
      }
      target.put(
          step.limit((int) Math.min(length, end - at)).position((int) Math.max(0, position - at)));
    }
    if (target.hasRemaining()) {
      throw new EOFException("it ends at byte " + size);
    }
  }

  @Override
  public void close() throws IOException {
    try (data) {
      if (sums != null) {
        sums.close();
      }
    }
  }

  private static boolean hasUsualHeader(FileChannel sums) throws IOException {
    ByteBuffer header = ByteBuffer.allocate(HEADER_BYTES);
    return sums.read(header, 0) == HEADER_BYTES
        && header.getInt(0) == MAGIC
        && header.getInt(Integer.BYTES) == CHUNK_BYTES;
  }

  private static void fill(FileChannel file, long position, ByteBuffer target) throws IOException {
    for (long at = position; target.hasRemaining(); ) {
      int read = file.read(target, at);
      if (read < 0) {
        throw new EOFException("it ends at byte " + at);
      }
      at += read;
    }
  }
}
