package io.sparknccl.bench.groupby;

import static org.apache.spark.sql.functions.col;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Spark's answers. Each is kept among its table's files, where Spark ignores it and where writing
 * the table again deletes it.
 */
final class Answers {
  private Answers() {}

  static Trial trial(GroupByData data, Work work) throws IOException {
    Query query = work.query();
    Path files = data.files(query.table);
    boolean linked = work.input() == Input.CAPPED;
    int copies = linked ? Input.COPIES : 1;
    Path kept = files.resolve("_%s-%08x-x%d.json".formatted(query, query.sql.hashCode(), copies));
    if (!Files.exists(kept)) {
      SparkSession session = data.spark().newSession();
      SparkPeer.tune(session);
      session.read().parquet(files.toString()).createOrReplaceTempView(query.table.view());
      Dataset<Row> answer = linked ? multiplied(query.on(session), copies) : query.on(session);
      Path partial = Path.of(kept + ".partial");
      Files.move(Files.writeString(partial, Json.write(Digest.of(answer))), kept);
    }
    return new Trial(
        work,
        (linked ? data.linked(query.table, copies) : files).toString(),
        Json.read(Files.readString(kept), Digest.class));
  }

  /** What a query of one key and then sums gives for that many copies of its rows. */
  private static Dataset<Row> multiplied(Dataset<Row> sums, int copies) {
    String[] names = sums.columns();
    return sums.select(
        IntStream.range(0, names.length)
            .mapToObj(i -> i == 0 ? col(names[i]) : col(names[i]).multiply(copies).as(names[i]))
            .toArray(Column[]::new));
  }
}
