package io.sparknccl.internal.table.parquet;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.rows.SourceDeclined;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.fs.Path;
import org.apache.parquet.column.ColumnDescriptor;
import org.apache.parquet.column.Encoding;
import org.apache.parquet.column.statistics.Statistics;
import org.apache.parquet.format.Util;
import org.apache.parquet.format.converter.ParquetMetadataConverter;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.apache.parquet.hadoop.metadata.ColumnChunkMetaData;
import org.apache.parquet.hadoop.metadata.ColumnPath;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.apache.parquet.hadoop.metadata.FileMetaData;
import org.apache.parquet.hadoop.metadata.ParquetMetadata;
import org.apache.parquet.schema.MessageType;
import org.apache.parquet.schema.PrimitiveType;
import org.apache.parquet.schema.Type;

/**
 * A small Parquet file made of some row groups and columns of others, since cuDF can choose neither
 * row groups nor nested fields. It is the magic number, the ranges, and the tail.
 */
final class Excerpt {
  static final byte[] MAGIC = "PAR1".getBytes(StandardCharsets.US_ASCII);

  private static final Set<CompressionCodecName> CODECS =
      Set.of(
          CompressionCodecName.UNCOMPRESSED,
          CompressionCodecName.SNAPPY,
          CompressionCodecName.GZIP,
          CompressionCodecName.ZSTD,
          CompressionCodecName.LZ4_RAW);

  /** A guess: a dictionary hides how long its strings are. */
  private static final int STRING_BYTES = 32;

  /** Bytes of an original file, and their place in the excerpt. */
  record Range(Path file, long source, long target, long length) {}

  private final MessageType schema;
  private final List<BlockMetaData> rowGroups = new ArrayList<>();
  private final List<Range> ranges = new ArrayList<>();
  private long end = MAGIC.length;
  private long rows;
  private long uncompressedBytes;
  private long decodedBytes;
  private boolean divisible = true;

  Excerpt(MessageType schema) {
    this.schema = schema;
  }

  void add(Path file, BlockMetaData original) {
    Map<ColumnPath, ColumnChunkMetaData> byPath = chunksOf(original);
    BlockMetaData copy = new BlockMetaData();
    copy.setRowCount(original.getRowCount());
    for (ColumnDescriptor column : schema.getColumns()) {
      ColumnChunkMetaData chunk = requireNonNull(byPath.get(ColumnPath.get(column.getPath())));
      PrimitiveType type = column.getPrimitiveType();
      check(chunk, type.getPrimitiveTypeName());
      checkInheritedNulls(column, chunk);
      // With no offset for the dictionary, readers find it as the chunk's first page.
      copy.addColumn(
          ColumnChunkMetaData.get(
              chunk.getPath(),
              type,
              chunk.getCodec(),
              null,
              chunk.getEncodings(),
              Statistics.createStats(type),
              end,
              0,
              chunk.getValueCount(),
              chunk.getTotalSize(),
              chunk.getTotalUncompressedSize()));
      copy.setTotalByteSize(copy.getTotalByteSize() + chunk.getTotalUncompressedSize());
      addRange(file, chunk.getStartingPos(), chunk.getTotalSize());
      // Given a limit, cuDF 26.08 hangs or spoils the process on Zstandard pages of version 2.
      // The footer does not tell the version: some writers count those pages as version 1.
      divisible &= chunk.getCodec() != CompressionCodecName.ZSTD;
      uncompressedBytes += chunk.getTotalUncompressedSize();
      decodedBytes += decodedBytes(column, chunk, original.getRowCount());
    }
    rowGroups.add(copy);
    rows += original.getRowCount();
  }

  /** Whether it would still decode to one table of that size with another row group. */
  boolean hasRoomFor(BlockMetaData rowGroup, long tableLimit) {
    Map<ColumnPath, ColumnChunkMetaData> byPath = chunksOf(rowGroup);
    long bytes = decodedBytes;
    for (ColumnDescriptor column : schema.getColumns()) {
      ColumnChunkMetaData chunk = byPath.get(ColumnPath.get(column.getPath()));
      bytes += chunk == null ? 0 : decodedBytes(column, chunk, rowGroup.getRowCount());
    }
    return bytes <= tableLimit;
  }

  List<Range> ranges() {
    return ranges;
  }

  /** Where the ranges end and the tail starts. */
  long dataEnd() {
    return end;
  }

  long rows() {
    return rows;
  }

  /** The size of a table that cuDF should not pass, or 0 if it must or may decode all at once. */
  long tableLimit(long limit) {
    return divisible && decodedBytes > limit ? limit : 0;
  }

  /** About the most device memory that decoding takes, in tables of that size. */
  long peakBytes(long tableLimit) {
    return end
        + Math.max(
            end, uncompressedBytes + (tableLimit(tableLimit) == 0 ? decodedBytes : tableLimit));
  }

  /** The footer, its length and the magic number. */
  byte[] tail() throws IOException {
    ParquetMetadata footer =
        new ParquetMetadata(new FileMetaData(schema, Map.of(), "spark-nccl"), rowGroups);
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    Util.writeFileMetaData(new ParquetMetadataConverter().toParquetMetadata(1, footer), out);
    out.write(ByteBuffer.allocate(4).order(ByteOrder.LITTLE_ENDIAN).putInt(out.size()).array());
    out.write(MAGIC);
    return out.toByteArray();
  }

  private static void check(ColumnChunkMetaData chunk, PrimitiveType.PrimitiveTypeName physical) {
    if (!CODECS.contains(chunk.getCodec())) {
      throw new SourceDeclined("it is compressed with " + chunk.getCodec());
    }
    for (Encoding encoding : chunk.getEncodings()) {
      // Only some versions of Spark read the first, and cuDF takes the second for strings.
      if (encoding == Encoding.BYTE_STREAM_SPLIT
          || (encoding == Encoding.DELTA_BYTE_ARRAY
              && physical != PrimitiveType.PrimitiveTypeName.BINARY)) {
        throw new SourceDeclined(
            "`" + chunk.getPath().toDotString() + "` has the encoding " + encoding);
      }
    }
  }

  /** cuDF 26.08 reads memory that nobody wrote for a required string inside a null struct. */
  private void checkInheritedNulls(ColumnDescriptor column, ColumnChunkMetaData chunk) {
    if (column.getPrimitiveType().getPrimitiveTypeName()
        != PrimitiveType.PrimitiveTypeName.BINARY) {
      return;
    }
    String[] path = column.getPath();
    int depth = path.length;
    while (depth > 0
        && schema.getType(Arrays.copyOf(path, depth)).isRepetition(Type.Repetition.REQUIRED)) {
      depth--;
    }
    boolean inherits =
        depth > 0
            && depth < path.length
            && schema.getType(Arrays.copyOf(path, depth)).isRepetition(Type.Repetition.OPTIONAL);
    Statistics<?> counts = chunk.getStatistics();
    if (inherits && (counts == null || !counts.isNumNullsSet() || counts.getNumNulls() > 0)) {
      throw new SourceDeclined(
          "`"
              + chunk.getPath().toDotString()
              + "` is required, and inside a struct that may be null");
    }
  }

  private void addRange(Path file, long source, long length) {
    Range last = ranges.isEmpty() ? null : ranges.get(ranges.size() - 1);
    if (last != null && last.file().equals(file) && last.source() + last.length() == source) {
      ranges.set(
          ranges.size() - 1, new Range(file, last.source(), last.target(), last.length() + length));
    } else {
      ranges.add(new Range(file, source, end, length));
    }
    end += length;
  }

  private static Map<ColumnPath, ColumnChunkMetaData> chunksOf(BlockMetaData rowGroup) {
    Map<ColumnPath, ColumnChunkMetaData> byPath = new HashMap<>();
    rowGroup.getColumns().forEach(chunk -> byPath.put(chunk.getPath(), chunk));
    return byPath;
  }

  private static long decodedBytes(
      ColumnDescriptor column, ColumnChunkMetaData chunk, long groupRows) {
    PrimitiveType.PrimitiveTypeName physical = column.getPrimitiveType().getPrimitiveTypeName();
    int width =
        switch (physical) {
          case BOOLEAN -> 1;
          case INT32, FLOAT -> 4;
          case INT64, INT96, DOUBLE -> 8;
          case FIXED_LEN_BYTE_ARRAY -> 16;
          case BINARY -> STRING_BYTES;
        };
    return Math.max(width * chunk.getValueCount(), chunk.getTotalUncompressedSize())
        + Integer.BYTES * groupRows * column.getMaxRepetitionLevel();
  }
}
