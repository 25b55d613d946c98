package io.sparknccl.bench;

import io.sparknccl.Batch;
import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.examples.RankTimer;
import io.sparknccl.nccl.Nccl;
import io.sparknccl.spark.RankContext;
import io.sparknccl.spark.RankFunction;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;

/** The part of {@code bench collectives} that runs on the ranks. Rank 0 returns the figures. */
record Sweep(
    List<BenchedCollective> collectives,
    List<Long> sizes,
    ElementType type,
    boolean inPlace,
    double seconds)
    implements RankFunction {
  static final String REGISTER = "register";
  static final StructType SCHEMA =
      StructType.fromDDL(
          "collective string, size long, count long, type string, time_us double, algbw double, busbw double, wrong long");

  private static final int PIECE = 1 << 20;
  private static final long[] REGISTERED_SIZES = {4 << 10, 1 << 20, 64 << 20};

  @Override
  public Batch apply(RankContext rank) {
    Communicator comm = rank.communicator();
    List<Row> rows = new ArrayList<>();
    for (BenchedCollective collective : collectives) {
      sizes.forEach(size -> rows.add(measure(comm, collective, size)));
    }
    if (comm.backend().equals("nccl")) {
      Arrays.stream(REGISTERED_SIZES).forEach(size -> rows.add(measureRegistration(comm, size)));
    }
    return Batch.fromRows(SCHEMA, comm.rank() == 0 ? rows : List.of());
  }

  private Row measure(Communicator comm, BenchedCollective collective, long size) {
    int ranks = comm.size();
    int parts = collective.divides() ? ranks : 1;
    long part = Math.max(1, size / type.bytes() / parts);
    try (Buffer first = comm.allocate(type, part * parts);
        Buffer second = comm.allocate(type, inPlace ? 0 : part * parts)) {
      Buffer target = inPlace ? first : second;
      Buffer send =
          collective == BenchedCollective.ALL_GATHER
              ? first.slice(comm.rank() * part, part)
              : first;
      Buffer receive =
          collective == BenchedCollective.REDUCE_SCATTER
              ? target.slice(comm.rank() * part, part)
              : target;
      fill(send, i -> BenchedCollective.input(comm.rank(), i));
      collective.call(comm, send, receive);
      boolean receives = collective != BenchedCollective.REDUCE || comm.rank() == 0;
      long[] wrong = {
        receives ? countWrong(receive, i -> collective.expected(comm.rank(), ranks, part, i)) : 0
      };
      comm.allReduce(wrong, ReduceOp.SUM);

      double micros = RankTimer.median(comm, seconds, () -> collective.call(comm, send, receive));
      long bytes = part * parts * type.bytes();
      double gigabytesPerSecond = bytes / micros / 1e3;
      return RowFactory.create(
          name(collective),
          bytes,
          part,
          name(type),
          micros,
          gigabytesPerSecond,
          gigabytesPerSecond * collective.busFactor(ranks),
          wrong[0]);
    }
  }

  private Row measureRegistration(Communicator comm, long size) {
    try (Buffer buffer = comm.allocate(type, size / type.bytes())) {
      double micros =
          RankTimer.median(comm, seconds / 10, () -> Nccl.register(comm, buffer).close());
      return RowFactory.create(
          REGISTER, size, buffer.count(), name(type), micros, null, null, null);
    }
  }

  private void fill(Buffer buffer, java.util.function.LongToDoubleFunction value) {
    for (long at = 0; at < buffer.count(); at += PIECE) {
      Buffer piece = buffer.slice(at, Math.min(PIECE, buffer.count() - at));
      double[] values = LongStream.range(at, at + piece.count()).mapToDouble(value).toArray();
      if (type == ElementType.FLOAT64) {
        piece.copyFrom(values);
      } else {
        float[] floats = new float[values.length];
        IntStream.range(0, floats.length).forEach(i -> floats[i] = (float) values[i]);
        piece.copyFrom(floats);
      }
    }
  }

  private long countWrong(Buffer buffer, java.util.function.LongToDoubleFunction expected) {
    long wrong = 0;
    for (long at = 0; at < buffer.count(); at += PIECE) {
      Buffer piece = buffer.slice(at, Math.min(PIECE, buffer.count() - at));
      double[] values = new double[(int) piece.count()];
      if (type == ElementType.FLOAT64) {
        piece.copyTo(values);
      } else {
        float[] floats = new float[values.length];
        piece.copyTo(floats);
        Arrays.setAll(values, i -> floats[i]);
      }
      for (int i = 0; i < values.length; i++) {
        wrong += values[i] == expected.applyAsDouble(at + i) ? 0 : 1;
      }
    }
    return wrong;
  }

  private static String name(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT);
  }
}
