package io.sparknccl.internal.table.parquet;

import java.nio.ByteBuffer;
import java.io.IOException;
import org.jspecify.annotations.Nullable;
import java.util.Set;

import java.io.EOFException;
import java.io.File;
import java.nio.channels.FileChannel;
import java.util.zip.CRC32;
import org.apache.hadoop.fs.ChecksumException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Reads a file of Hadoop's local file system, and checks it against its {@code .crc} file as Hadoop
 * does. Hadoop's own stream copies every byte four times, which limits the whole call.
 */
final class LocalRangeReader implements RangeReader {
  /** Hive's jars put the second in the place of the first. A subclass may read in its own way. */
  private static final Set<String> SYSTEMS = Set.of(LocalFileSystem.class.getName(), "org.apache.hadoop.hive.ql.io.ProxyLocalFileSystem");

  /** A checksum file starts with "crc\0" and the bytes that each sum covers. */
  private static final int MAGIC = 0x63726300;

  private static final int HEADER_BYTES = 8;
  private static final int CHUNK_BYTES = 512;
  private static final ThreadLocal<ByteBuffer> STEP = ThreadLocal.withInitial(() -> ByteBuffer.allocateDirect(STEP_BYTES));

  private final FileChannel data;
  private final @Nullable FileChannel sums;
  private final long size;

  LocalRangeReader(LocalFileSystem system, Path path) throws IOException {
    File checksums = system.pathToFile(system.getChecksumFile(path));
    this.data = FileChannel.open(system.pathToFile(path).toPath());
    this.size = data.size();
    this.sums = checksums.exists() && !Boolean.getBoolean("tune.nocrc") ? FileChannel.open(checksums.toPath()) : null;
  }

  static boolean serves(FileSystem system) {
    return system instanceof LocalFileSystem && SYSTEMS.contains(system.getClass().getName());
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
      target.put(step.limit((int) Math.min(length, end - at)).position((int) Math.max(0, position - at)));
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
