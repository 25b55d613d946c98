package io.sparknccl.cli;

import static io.sparknccl.cli.input.Columns.holdsNumbers;
import static io.sparknccl.cli.input.Columns.quote;
import static io.sparknccl.cli.input.Columns.resolve;

import io.sparknccl.ReduceOp;
import io.sparknccl.cli.input.FileOptions;
import io.sparknccl.cli.input.InputException;
import io.sparknccl.cli.input.InputFiles;
import io.sparknccl.spark.SparkCollectives;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "reduce",
    sortOptions = false,
    description = "All-reduce the columns of a file, and check the result against Spark's own.")
final class ReduceCommand extends GroupCommand {
  @Parameters(
      paramLabel = "FILE",
      description = "A Parquet, CSV or LIBSVM file, or a folder of them.")
  String file = "";

  @Option(
      names = "--op",
      paramLabel = "NAME",
      description = "sum (default), prod, min, max or avg.")
  ReduceOp op = ReduceOp.SUM;

  @Option(
      names = "--columns",
      paramLabel = "NAME",
      split = ",",
      description = "Default: all numbers, arrays of numbers and vectors.")
  List<String> columns = new ArrayList<>();

  @Option(
      names = "--by",
      paramLabel = "NAME",
      split = ",",
      description = "Reduce the rows of each value of these columns separately.")
  List<String> by = new ArrayList<>();

  @Option(names = "--full", description = "Print all keys, and long arrays and vectors in full.")
  boolean full;

  @Option(names = "--no-check", description = "Do not compute Spark's own answer.")
  boolean unchecked;

  @Mixin FileOptions format = new FileOptions();

  @Override
  protected int run(SparkSession spark, SparkCollectives group, PrintWriter out)
      throws IOException {
    Dataset<Row> all = InputFiles.read(spark, file, format, columns);
    List<String> keys = by.stream().map(key -> resolve(all, key)).toList();
    List<String> others =
        Arrays.stream(all.columns())
            .filter(name -> keys.stream().noneMatch(quote(name)::equalsIgnoreCase))
            .toList();
    List<String> chosen =
        columns.isEmpty()
            ? reducible(all, others)
            : columns.stream().map(c -> resolve(all, c)).toList();
    Dataset<Row> result = group.reduceByKey(all, keys, op, chosen.toArray(String[]::new));
    out.printf("%s with %s, from %s:%n", op, group, ResultPrinter.source(group));
    int keyCount = select(all, keys).schema().size();
    if (keys.isEmpty()) {
      ResultPrinter.print(result.first(), full, out);
    } else {
      ResultPrinter.printByKey(result, keyCount, full, out);
    }
    List<String> skipped = others.stream().filter(name -> !chosen.contains(quote(name))).toList();
    if (columns.isEmpty() && !skipped.isEmpty()) {
      out.println("Not numbers, so left out: " + String.join(", ", skipped) + ".");
    }
    if (!unchecked) {
      Dataset<Row> input = select(all, Stream.concat(keys.stream(), chosen.stream()).toList());
      if (keys.isEmpty()) {
        SparkAnswer.check(input, op, result.first());
      } else {
        SparkAnswer.checkByKey(input, keyCount, op, result);
      }
      out.println("This matches Spark's own answer.");
    }
    return 0;
  }

  private static Dataset<Row> select(Dataset<Row> all, List<String> names) {
    return all.select(names.stream().map(functions::col).toArray(Column[]::new));
  }

  private List<String> reducible(Dataset<Row> all, List<String> candidates) {
    List<String> names =
        Arrays.stream(all.schema().fields())
            .filter(f -> candidates.contains(f.name()) && holdsNumbers(f.dataType()))
            .map(f -> quote(f.name()))
            .toList();
    if (names.isEmpty()) {
      throw new InputException(
          "Cannot reduce "
              + file
              + (by.isEmpty() ? ": none of its columns" : ": beside the keys, none of its columns")
              + " holds numbers. They are "
              + all.schema().simpleString()
              + ".");
    }
    return names;
  }
}
