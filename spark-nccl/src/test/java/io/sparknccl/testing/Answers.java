package io.sparknccl.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import java.util.Arrays;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Compares the result of an aggregate query with Spark's. */
public final class Answers {
  /** Spark's own variance of values near a million has errors of nearly this size. */
  private static final double TOLERANCE = 1e-7;

  private Answers() {}

  /**
   * The same names, types, nullability and rows, in any order. Columns named {@code key…} tell the
   * rows apart, and must be equal exactly.
   */
  public static void assertSame(Dataset<Row> ours, Dataset<Row> sparks, String query) {
    assertThat(ours.schema()).as(query).isEqualTo(sparks.schema());
    Map<String, Row> actual = byKey(ours);
    Map<String, Row> expected = byKey(sparks);
    assertThat(actual.size()).as("the groups of %s", query).isEqualTo(expected.size());
    expected.forEach(
        (key, row) -> {
          if (!isClose(actual.get(key), row)) {
            fail("%s gave%n%s and not%n%s", query, Rows.text(actual.get(key)), Rows.text(row));
          }
        });
  }

  private static Map<String, Row> byKey(Dataset<Row> result) {
    String[] names = result.columns();
    int[] keys = IntStream.range(0, names.length).filter(i -> names[i].startsWith("key")).toArray();
    return result.collectAsList().stream()
        .collect(
            Collectors.toMap(
                row -> Arrays.stream(keys).mapToObj(i -> Rows.text(row.get(i))).toList().toString(),
                row -> row));
  }

  private static boolean isClose(Object ours, Object sparks) {
    if (ours instanceof Row a && sparks instanceof Row b) {
      return IntStream.range(0, b.size()).allMatch(i -> isClose(a.get(i), b.get(i)));
    } else if ((sparks instanceof Double || sparks instanceof Float)
        && ours instanceof Number number) {
      double a = number.doubleValue();
      double b = ((Number) sparks).doubleValue();
      return Double.isFinite(b)
          ? Math.abs(a - b) <= TOLERANCE * Math.max(1, Math.abs(b))
          : Double.compare(a, b) == 0;
    }
    return Rows.text(ours).equals(Rows.text(sparks));
  }
}
