package io.sparknccl.testing;

import io.sparknccl.internal.rendezvous.Daemons;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Observation;
import org.apache.spark.sql.Row;

/** Rows as text that is equal exactly when their values are. */
public final class Rows {
  private Rows() {}

  public static List<String> of(Dataset<Row> frame) {
    return frame.collectAsList().stream().map(Rows::text).toList();
  }

  /** The rows of each partition. */
  public static List<List<String>> byPartition(Dataset<Row> frame) {
    return frame
        .javaRDD()
        .mapPartitions(
            rows -> {
              List<String> texts = new ArrayList<>();
              rows.forEachRemaining(row -> texts.add(text(row)));
              return List.of(texts).iterator();
            })
        .collect();
  }

  public static String text(Object value) {
    if (value instanceof Row row) {
      return IntStream.range(0, row.size())
          .mapToObj(i -> text(row.get(i)))
          .collect(Collectors.joining(",", "(", ")"));
    } else if (value instanceof scala.collection.Iterable<?> values) {
      List<String> texts = new ArrayList<>();
      for (scala.collection.Iterator<?> all = values.iterator(); all.hasNext(); ) {
        texts.add(text(all.next()));
      }
      return texts.toString();
    } else if (value instanceof scala.Tuple2<?, ?> entry) {
      return text(entry._1()) + "=" + text(entry._2());
    } else if (value instanceof byte[] bytes) {
      return "0x" + HexFormat.of().formatHex(bytes);
    }
    return value instanceof String ? "'" + value + "'" : String.valueOf(value);
  }

  /** Waits for an observation, but not for good. */
  public static Map<String, Object> observed(Observation observation) throws Exception {
    FutureTask<Map<String, Object>> metrics = new FutureTask<>(observation::getAsJava);
    Daemons.start("observer", metrics);
    return metrics.get(20, TimeUnit.SECONDS);
  }
}
