package io.sparknccl.cli.input;

import io.sparknccl.cli.input.CsvRecords.Line;
import io.sparknccl.cli.input.FileOptions.DecimalMark;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * Reads CSV files as people save them. Spark's own source makes a column text if one cell is odd
 * and pads or cuts rows that do not fit, and either would give a wrong total without a word.
 *
 * @param first the cells of the first record, which is the header if there is one
 */
record CsvTable(
    char delimiter, int skipLines, boolean hasHeader, boolean decimalComma, List<String> first)
    implements Serializable {
  private static final Pattern TOTAL = Pattern.compile("(?i)(grand |sub)?(totals?|sum):?");

  /**
   * @param wanted the columns that will be used, or none for all that hold numbers
   */
  static Dataset<Row> read(
      SparkSession spark, List<InputFile> files, FileOptions options, List<String> wanted)
      throws IOException {
    CsvTable table = inspect(files.get(0), options);
    JavaRDD<InputFile> sources =
        JavaSparkContext.fromSparkContext(spark.sparkContext()).parallelize(files, files.size());
    List<CsvColumn> columns = sources.map(table::survey).reduce(CsvTable::merge);

    StructType schema = new StructType();
    List<Integer> kept = new ArrayList<>();
    for (int i = 0; i < columns.size(); i++) {
      String given = table.hasHeader ? table.first.get(i) : "";
      // Spreadsheets save such columns beside the data.
      if (given.isEmpty() && columns.get(i).isEmpty()) {
        continue;
      }
      boolean taken = Arrays.stream(schema.fieldNames()).anyMatch(given::equalsIgnoreCase);
      String name = given.isEmpty() || taken ? given + "_c" + i : given;
      if (wanted.isEmpty()
          || wanted.stream().anyMatch(w -> w.replace("`", "").equalsIgnoreCase(name))) {
        columns.get(i).checkUsable(name, table.delimiter == ';' && options.decimalMark == null);
      }
      schema = schema.add(name, columns.get(i).kind().type());
      kept.add(i);
    }
    List<CsvCell> kinds = columns.stream().map(CsvColumn::kind).toList();
    // Spark's converter takes the dates of java.time only under this setting.
    spark.conf().set("spark.sql.datetime.java8API.enabled", "true");
    return spark.createDataFrame(
        sources.flatMap(
            file -> table.lines(file).map(line -> table.row(line, kept, kinds)).iterator()),
        schema);
  }

  private static CsvTable inspect(InputFile file, FileOptions options) throws IOException {
    Optional<Character> hint = CsvRecords.hintedDelimiter(file);
    int skip = Math.max(options.skipLines, hint.isPresent() ? 1 : 0);
    Character given = options.delimiter == null ? hint.orElse(null) : options.delimiter;
    char delimiter = given == null ? CsvRecords.guessDelimiter(file, skip) : given;
    try (BufferedReader text = file.text()) {
      CsvRecords records = new CsvRecords(file.name(), text, delimiter, skip);
      if (!records.hasNext()) {
        throw new InputException("Cannot read " + file.name() + ": it has no rows.");
      }
      Line first = records.next();
      Optional<String> number =
          first.cells().stream()
              .filter(
                  cell -> cell.matches(".*\\d.*") && CsvCell.of(cell.replace(',', '.')).isNumber())
              .findFirst();
      if (options.header == null && number.isPresent()) {
        throw new InputException(
            "Cannot tell whether %s names the columns: it has the number %s. Give --header or --no-header."
                .formatted(first.where(), number.get()));
      }
      return new CsvTable(
          delimiter,
          skip,
          !Boolean.FALSE.equals(options.header),
          options.decimalMark == DecimalMark.COMMA,
          first.cells());
    }
  }

  /** Returns a file's data records, in a task. Files that were joined repeat their header. */
  private Stream<Line> lines(InputFile file) throws IOException {
    CsvRecords records = new CsvRecords(file.name(), file.textForTask(), delimiter, skipLines);
    if (hasHeader && records.hasNext() && !records.next().cells().equals(first)) {
      throw new InputException(
          "Cannot read " + file.name() + ": its header differs from the first file's.");
    }
    return Stream.generate(() -> records)
        .takeWhile(Iterator::hasNext)
        .map(Iterator::next)
        .filter(line -> !hasHeader || !line.cells().equals(first));
  }

  private List<CsvColumn> survey(InputFile file) throws IOException {
    List<CsvColumn> columns =
        Stream.generate(CsvColumn::new).limit(first.size()).collect(Collectors.toList());
    Line last = null;
    for (Iterator<Line> lines = lines(file).iterator(); lines.hasNext(); ) {
      last = lines.next();
      checkWidth(last);
      for (int i = 0; i < columns.size(); i++) {
        columns.get(i).add(cell(last, i), last.cells().get(i), last);
      }
    }
    if (last != null
        && TOTAL
            .matcher(
                last.cells().stream().filter(cell -> !cell.isEmpty()).findFirst().orElseThrow())
            .matches()) {
      throw new InputException(
          "Cannot read "
              + last.where()
              + ": it looks like a row of totals, which would be counted again. Remove it.");
    }
    return columns;
  }

  private void checkWidth(Line line) {
    List<String> cells = line.cells();
    if (cells.size() < first.size()
        || !cells.stream().skip(first.size()).allMatch(String::isEmpty)) {
      throw new InputException(
          "Cannot read %s: it has %d cells, but the first row has %d. Correct it, or use --skip-lines if a title stands above the header, or --delimiter."
              .formatted(line.where(), cells.size(), first.size()));
    }
  }

  private Row row(Line line, List<Integer> kept, List<CsvCell> kinds) {
    return RowFactory.create(kept.stream().map(i -> kinds.get(i).parse(cell(line, i))).toArray());
  }

  /**
   * Swaps the marks, so that under a decimal comma a point is as suspect as a comma otherwise is.
   */
  private String cell(Line line, int column) {
    String text = line.cells().get(column);
    return decimalComma ? text.replace('.', '\0').replace(',', '.').replace('\0', ',') : text;
  }

  private static List<CsvColumn> merge(List<CsvColumn> columns, List<CsvColumn> others) {
    return IntStream.range(0, columns.size())
        .mapToObj(i -> columns.get(i).plus(others.get(i)))
        .collect(Collectors.toList());
  }
}
