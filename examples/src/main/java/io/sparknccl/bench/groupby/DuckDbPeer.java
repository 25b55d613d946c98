package io.sparknccl.bench.groupby;

import io.sparknccl.bench.Benchmark.Times;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Properties;
import java.util.function.Consumer;
import org.apache.commons.io.FileUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;

/** Times DuckDB on the Parquet files, in this process, through the JDBC driver in a jar. */
record DuckDbPeer(Path jar, SparkSession spark, Repeats repeats) {
  void run(List<Trial> trials, Consumer<Outcome> report) throws IOException {
    Path scratch = Files.createTempDirectory("spark-nccl-bench");
    try (URLClassLoader loader = new URLClassLoader(new URL[] {jar.toUri().toURL()});
        Connection connection = driver(loader).connect("jdbc:duckdb:", new Properties());
        Statement duck = connection.createStatement()) {
      duck.execute("set autoinstall_known_extensions = false");
      duck.execute("set preserve_insertion_order = false");
      duck.execute("set parquet_metadata_cache = true");
      duck.execute("set temp_directory = " + quoted(scratch.resolve("spill")));
      String version = connection.getMetaData().getDatabaseProductVersion();
      for (Trial trial : trials) {
        report.accept(
            Outcome.of(Contestant.DUCKDB, trial.work(), () -> time(duck, version, trial, scratch)));
      }
    } catch (ReflectiveOperationException | SQLException e) {
      throw new IllegalStateException("Cannot use DuckDB from " + jar + ": " + e, e);
    } finally {
      FileUtils.deleteDirectory(scratch.toFile());
    }
  }

  private Times time(Statement duck, String version, Trial trial, Path scratch)
      throws SQLException {
    Query query = trial.query();
    duck.execute(
        "create or replace view %s as select * from read_parquet(%s)"
            .formatted(query.table.view(), quoted(Path.of(trial.path(), "*.parquet"))));
    Path result = scratch.resolve(query.toString());
    duck.execute(
        "copy (%s) to %s (format parquet, per_thread_output)".formatted(query.sql, quoted(result)));
    trial.answer().check(inSparksTypes(result, trial.answer()));
    return repeats.time(
        version,
        () -> execute(duck, "create temporary table result as " + query.sql),
        created -> execute(duck, "drop table result"));
  }

  /** DuckDB writes a sum of ints, and gives a mean of decimals, as a double. */
  private Dataset<Row> inSparksTypes(Path result, Digest answer) {
    return spark
        .read()
        .parquet(result.toString())
        .select(functions.struct("*").cast(answer.schema()).as("row"))
        .select("row.*");
  }

  private static Driver driver(ClassLoader loader) throws ReflectiveOperationException {
    return loader
        .loadClass("org.duckdb.DuckDBDriver")
        .asSubclass(Driver.class)
        .getConstructor()
        .newInstance();
  }

  private static boolean execute(Statement duck, String sql) {
    try {
      return duck.execute(sql);
    } catch (SQLException e) {
      throw new IllegalStateException(e.getMessage(), e);
    }
  }

  private static String quoted(Path path) {
    return "'" + path.toString().replace("'", "''") + "'";
  }
}
