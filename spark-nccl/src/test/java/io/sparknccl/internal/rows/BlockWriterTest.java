package io.sparknccl.internal.rows;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BlockWriterTest {
  /** On a heap of 8 GB, G1 gives an array of just over 4 MiB twice that. */
  @ParameterizedTest
  @ValueSource(ints = {0, 13, 8000, 100_000, 1_000_000})
  void blocksStayJustUnderAPowerOfTwoAndGrowToFourMebibytes(int width) {
    byte[] data = new byte[width];
    List<byte[]> blocks =
        blocks(
            "id int, data binary",
            40_000_000 / (width + 8),
            i -> new Object[] {i % 3 == 0 ? null : i, data});
    assertThat(blocks.subList(0, blocks.size() - 1))
        .hasSizeGreaterThan(2)
        .allMatch(block -> block.length + 16 > 1.4 * Integer.highestOneBit(block.length + 16));
    assertThat(blocks.get(blocks.size() - 2).length).isBetween(3_000_000, 4 << 20);
  }

  @Test
  void nullMasksCountTowardsTheLimit() {
    Object[] flags = new Object[1000];
    Arrays.fill(flags, 1, flags.length, true);
    List<byte[]> blocks =
        blocks("flags array<boolean>", 30_000, i -> new Object[] {new GenericArrayData(flags)});
    assertThat(blocks.subList(0, blocks.size() - 1))
        .hasSizeGreaterThan(2)
        .allMatch(block -> block.length > 1.7 * Integer.highestOneBit(block.length));
  }

  /** Two rows of just under a third of a limit would leave the rest of it empty. */
  @Test
  void largeRowsFillTheirBlocks() {
    List<byte[]> blocks = blocks("data binary", 20, i -> new Object[] {new byte[660_000]});
    assertThat(blocks.get(0).length).isBetween(3_200_000, 4 << 20);
  }

  @Test
  void theColumnsPaddingStaysASmallPartOfAWideTable() {
    Object[] values = new Object[5000];
    Arrays.fill(values, 1.5);
    String fields =
        IntStream.range(0, 5000).mapToObj(i -> "c" + i + ": double").collect(joining(","));
    List<byte[]> blocks =
        blocks(
            "wide struct<" + fields + ">", 100, i -> new Object[] {new GenericInternalRow(values)});
    assertThat(blocks.stream().mapToInt(block -> block.length).sum()).isLessThan(4_800_000);
  }

  private static List<byte[]> blocks(String columns, int rows, IntFunction<Object[]> values) {
    List<byte[]> blocks = new ArrayList<>();
    BlockWriter.blocks(
            Layout.of(StructType.fromDDL(columns)),
            IntStream.range(0, rows)
                .<InternalRow>mapToObj(i -> new GenericInternalRow(values.apply(i)))
                .iterator())
        .forEachRemaining(blocks::add);
    return blocks;
  }
}
