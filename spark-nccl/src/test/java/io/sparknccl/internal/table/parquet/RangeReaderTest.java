package io.sparknccl.internal.table.parquet;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.EOFException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.ChecksumException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RangeReaderTest {
  private final byte[] bytes = new byte[300_001];

  @TempDir java.nio.file.Path folder;

  @ParameterizedTest
  @CsvSource({"512,true,LocalRangeReader", "512,false,LocalRangeReader", "1024,true,Streamed"})
  void anyRangeIsTheFilesAndItsEndIsAnError(int chunk, boolean sums, String kind)
      throws IOException {
    FileSystem system = written(chunk, sums);
    try (RangeReader reader = RangeReader.open(system, path())) {
      assertThat(reader.getClass().getSimpleName()).isEqualTo(kind);
      int[] edges = {0, 1, 511, 512, 513, RangeReader.STEP_BYTES, 299_999, bytes.length};
      for (int from : edges) {
        for (int to : Arrays.stream(edges).filter(edge -> edge > from).toArray()) {
          ByteBuffer target = ByteBuffer.allocateDirect(to - from);
          reader.read(from, target);
          assertThat(target.flip()).isEqualTo(ByteBuffer.wrap(bytes, from, to - from));
        }
      }
      assertThatThrownBy(() -> reader.read(bytes.length - 1, ByteBuffer.allocateDirect(2)))
          .isInstanceOf(EOFException.class);
    }
  }

  @Test
  void aChangedBitIsFound() throws IOException {
    FileSystem system = written(512, true);
    bytes[bytes.length - 1] ^= 1;
    Files.write(folder.resolve("file"), bytes);
    try (RangeReader reader = RangeReader.open(system, path())) {
      assertThatThrownBy(() -> reader.read(7, ByteBuffer.allocateDirect(bytes.length - 8)))
          .isInstanceOf(ChecksumException.class);
    }
  }

  private FileSystem written(int chunk, boolean sums) throws IOException {
    new Random(1).nextBytes(bytes);
    Configuration settings = new Configuration();
    settings.setInt("file.bytes-per-checksum", chunk);
    LocalFileSystem system = FileSystem.newInstanceLocal(settings);
    try (OutputStream out = (sums ? system : system.getRaw()).create(path())) {
      out.write(bytes);
    }
    return system;
  }

  private Path path() {
    return new Path(folder.resolve("file").toUri());
  }
}
