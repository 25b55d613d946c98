package io.sparknccl.internal.table;

import static java.util.Objects.requireNonNull;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ContiguousTable;
import ai.rapids.cudf.Cuda;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import ai.rapids.cudf.Table;
import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.cuda.CudfMemory;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * One collective on tables. A table of any type travels as one device buffer, and host metadata
 * that says where its columns are. Its <i>header</i> gives the sizes of those two and then {@link
 * TableShape#sizes}, and goes ahead so that every rank can check and allocate.
 */
public final class TableExchange implements AutoCloseable {
  private static final int BYTE_COUNTS = 2;

  private final Communicator comm;
  private final Closer closer = new Closer();

  public TableExchange(Communicator comm) {
    this.comm = comm;
  }

  public Table broadcast(@Nullable Table table, int root) {
    if (comm.rank() == root && table == null) {
      throw new IllegalArgumentException("Invalid broadcast: the root has no table.");
    }
    Outgoing own = comm.rank() == root ? pack(requireNonNull(table)).get(0) : null;
    long[] header = own == null ? new long[BYTE_COUNTS] : Arrays.copyOf(own.header, BYTE_COUNTS);
    comm.broadcast(comm.wrap(header), root);
    Incoming buffer = new Incoming(header[0], header[1]);
    launch(() -> broadcast(own, buffer, root));
    return buffer.unpack();
  }

  /** Adds up tables of one size, whose columns have longs or doubles and no nulls. */
  public Table allSum(Table table) {
    int rows = (int) table.getRowCount();
    List<Runnable> calls = new ArrayList<>();
    List<ColumnVector> sums = new ArrayList<>();
    for (ColumnVector column : Tables.columns(table)) {
      ElementType type =
          column.getType().equals(DType.INT64) ? ElementType.INT64 : ElementType.FLOAT64;
      DeviceMemoryBuffer memory = closer.add(CudfMemory.allocate((long) rows * type.bytes()));
      Buffer send = DeviceBuffers.reading(column.getData(), type, rows);
      Buffer receive = closer.add(DeviceBuffers.writing(memory, type, rows));
      calls.add(() -> comm.allReduce(send, receive, ReduceOp.SUM));
      sums.add(Tables.column(column.getType(), rows, memory, closer));
    }
    launch(() -> calls.forEach(Runnable::run));
    return Tables.of(sums);
  }

  public Table allGather(Table table) {
    checkTypes(table);
    Outgoing own = pack(table).get(0);
    List<Incoming> buffers = announce(List.of(own), 0);
    launch(
        () -> {
          for (int root = 0; root < comm.size(); root++) {
            broadcast(own, buffers.get(root), root);
          }
        });
    return concatenate(buffers);
  }

  public Table allToAll(Table table, int[] starts) {
    boolean ascending = IntStream.range(1, starts.length).allMatch(i -> starts[i - 1] <= starts[i]);
    int size = comm.size();
    boolean onePerRank =
        starts.length == size || (starts.length == size + 1 && starts[size] == table.getRowCount());
    if (!onePerRank || starts[0] != 0 || !ascending || starts[size - 1] > table.getRowCount()) {
      throw new IllegalArgumentException(
          "Invalid allToAll: the starts %s do not divide %d rows among %d ranks."
              .formatted(Arrays.toString(starts), table.getRowCount(), comm.size()));
    }
    checkTypes(table);
    List<Outgoing> own = pack(table, Arrays.copyOfRange(starts, 1, size));
    List<Incoming> buffers = announce(own, comm.rank());
    launch(
        () -> {
          comm.allToAll(
              own.stream().map(p -> p.metadata).toList(),
              buffers.stream().map(p -> comm.wrap(p.metadata)).toList());
          comm.allToAll(
              own.stream().map(p -> p.data).toList(), buffers.stream().map(p -> p.data).toList());
        });
    return concatenate(buffers);
  }

  @Override
  public void close() {
    closer.close();
  }

  private void broadcast(@Nullable Outgoing own, Incoming buffer, int root) {
    comm.broadcast(own == null ? null : own.metadata, comm.wrap(buffer.metadata), root);
    comm.broadcast(own == null ? null : own.data, buffer.data, root);
  }

  private void launch(Runnable calls) {
    Cuda.DEFAULT_STREAM.sync();
    comm.group(calls);
  }

  private void checkTypes(Table table) {
    long[] hashes = comm.allGather(new long[] {TableShape.types(table)});
    for (int rank = 1; rank < hashes.length; rank++) {
      if (hashes[rank] != hashes[0]) {
        List<DType> own =
            IntStream.range(0, table.getNumberOfColumns())
                .mapToObj(i -> table.getColumn(i).getType())
                .toList();
        throw new IllegalArgumentException(
            "Invalid tables: ranks 0 and %d differ in their columns' types. Rank %d has %s."
                .formatted(rank, comm.rank(), own));
      }
    }
  }

  private List<Outgoing> pack(Table table, int... splits) {
    List<ContiguousTable> pieces =
        Arrays.stream(table.contiguousSplit(splits)).map(closer::add).toList();
    return pieces.stream().map(Outgoing::new).toList();
  }

  /**
   * Shares all headers, checks every result against cuDF's limits, and makes room for this rank's.
   *
   * @param own this rank's buffer for each result
   * @param result the one that this rank receives
   */
  private List<Incoming> announce(List<Outgoing> own, int result) {
    int width = own.get(0).header.length;
    long[] headers =
        comm.allGather(own.stream().flatMapToLong(p -> Arrays.stream(p.header)).toArray());
    int perRank = width * own.size();
    for (int at = 0; at < perRank; at++) {
      long total = 0;
      for (int rank = 0; rank < comm.size(); rank++) {
        total += headers[rank * perRank + at];
      }
      if (at % width >= BYTE_COUNTS && total >= Integer.MAX_VALUE) {
        throw new IllegalArgumentException(
            "Cannot join the ranks' tables: a column would have "
                + total
                + " rows, list elements or bytes of text, and cuDF's limit is 2^31-1. Move them in parts.");
      }
    }
    return IntStream.range(0, comm.size())
        .map(rank -> rank * perRank + result * width)
        .mapToObj(at -> new Incoming(headers[at], headers[at + 1]))
        .toList();
  }

  private Table concatenate(List<Incoming> buffers) {
    return buffers.size() == 1
        ? buffers.get(0).unpack()
        : Table.concatenate(
            buffers.stream().map(p -> closer.add(p.unpack())).toArray(Table[]::new));
  }

  private final class Outgoing {
    final Buffer metadata;
    final Buffer data;
    final long[] header;

    Outgoing(ContiguousTable piece) {
      ByteBuffer direct = piece.getMetadataDirectBuffer().duplicate();
      byte[] bytes = new byte[direct.remaining()];
      direct.get(bytes);
      this.metadata = comm.wrap(bytes);
      this.data =
          DeviceBuffers.reading(piece.getBuffer(), ElementType.INT8, piece.getBuffer().getLength());
      this.header =
          LongStream.concat(
                  LongStream.of(bytes.length, data.count()), TableShape.sizes(piece.getTable()))
              .toArray();
    }
  }

  private final class Incoming {
    final byte[] metadata;
    final DeviceMemoryBuffer memory;
    final Buffer data;

    Incoming(long metadataBytes, long dataBytes) {
      this.metadata = new byte[(int) metadataBytes];
      this.memory = closer.add(CudfMemory.allocate(dataBytes));
      this.data = closer.add(DeviceBuffers.writing(memory, ElementType.INT8, dataBytes));
    }

    Table unpack() {
      return Table.fromPackedTable(
          ByteBuffer.allocateDirect(metadata.length).put(metadata).flip(), memory);
    }
  }
}
