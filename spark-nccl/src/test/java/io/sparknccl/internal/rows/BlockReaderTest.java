package io.sparknccl.internal.rows;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.Iterator;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;

class BlockReaderTest {
  @Test
  void aLongArrayIsNotCopied() {
    long[] values = LongStream.range(0, 3_000_000).toArray();
    Layout layout = Layout.of(StructType.fromDDL("v array<long>"));
    byte[] block = BlockWriter.block(layout, List.of(row(new long[] {7}), row(values)));
    Iterator<InternalRow> rows = BlockReader.rows(layout, List.of(block).iterator());
    assertThat(rows.next().getArray(0).toLongArray()).containsExactly(7);

    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    long before = threads.getCurrentThreadAllocatedBytes();
    ArrayData read = rows.next().getArray(0);
    assertThat(threads.getCurrentThreadAllocatedBytes() - before).isLessThan(4_000_000);
    assertThat(read.toLongArray()).isEqualTo(values);
  }

  private static InternalRow row(long[] values) {
    return new GenericInternalRow(new Object[] {UnsafeArrayData.fromPrimitiveArray(values)});
  }
}
