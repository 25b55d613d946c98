package io.sparknccl.bench.groupby;

import static org.apache.spark.sql.functions.col;

import java.util.Locale;
import org.apache.spark.ml.stat.Summarizer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The aggregates of db-benchmark, whose q8 is a window; two of TPC-H; and a mean of vectors. */
enum Query {
  Q1(Table.X, "select id1, sum(v1) as v1 from x group by id1"),
  Q2(Table.X, "select id1, id2, sum(v1) as v1 from x group by id1, id2"),
  Q3(Table.X, "select id3, sum(v1) as v1, avg(v3) as v3 from x group by id3"),
  Q4(Table.X, "select id4, avg(v1) as v1, avg(v2) as v2, avg(v3) as v3 from x group by id4"),
  Q5(Table.X, "select id6, sum(v1) as v1, sum(v2) as v2, sum(v3) as v3 from x group by id6"),
  Q6(
      Table.X,
      "select id4, id5, median(v3) as median_v3, stddev(v3) as sd_v3 from x group by id4, id5"),
  Q7(Table.X, "select id3, max(v1) - min(v2) as range_v1_v2 from x group by id3"),
  Q9(Table.X, "select id2, id4, pow(corr(v1, v2), 2) as r2 from x group by id2, id4"),
  Q10(
      Table.X,
      """
      select id1, id2, id3, id4, id5, id6, sum(v3) as v3, count(*) as count
      from x group by id1, id2, id3, id4, id5, id6
      """),
  TPCH1(
      Table.LINEITEM,
      """
      select l_returnflag, l_linestatus,
        sum(l_quantity) as sum_qty,
        sum(l_extendedprice) as sum_base_price,
        sum(l_extendedprice * (1 - l_discount)) as sum_disc_price,
        sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) as sum_charge,
        avg(l_quantity) as avg_qty,
        avg(l_extendedprice) as avg_price,
        avg(l_discount) as avg_disc,
        count(*) as count_order
      from lineitem
      where l_shipdate <= date '1998-12-01' - interval '90' day
      group by l_returnflag, l_linestatus
      order by l_returnflag, l_linestatus
      """),
  TPCH6(
      Table.LINEITEM,
      """
      select sum(l_extendedprice * l_discount) as revenue
      from lineitem
      where l_shipdate >= date '1994-01-01' and l_shipdate < date '1994-01-01' + interval '1' year
        and l_discount between 0.06 - 0.01 and 0.06 + 0.01 and l_quantity < 24
      """),
  VECTORS(Table.VECTORS, "select key, features from vectors");

  final Table table;

  /** Spark and DuckDB read the same text. For the vectors, it gives the rows to be reduced. */
  final String sql;

  Query(Table table, String sql) {
    this.table = table;
    this.sql = sql;
  }

  /** As Spark runs it, on the session's view of the table. */
  Dataset<Row> on(SparkSession session) {
    Dataset<Row> rows = session.sql(sql);
    return this == VECTORS
        ? rows.groupBy("key").agg(Summarizer.mean(col("features")).as("features"))
        : rows;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
