package io.sparknccl.cli.input;

import static java.util.Objects.requireNonNull;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.csv.CSVFormat;
import org.apache.commons.csv.CSVParser;
import org.apache.commons.csv.CSVRecord;
import org.jspecify.annotations.Nullable;

/** The records of a CSV file that are not blank, with their cells stripped. */
final class CsvRecords implements Iterator<CsvRecords.Line> {
  private static final Pattern DELIMITER_HINT = Pattern.compile("\"?sep=(.)\"?\\s*");
  private static final Pattern PADDING = Pattern.compile("^[\\h\\s\\uFEFF]+|[\\h\\s]+$");
  private static final int SAMPLED = 50;

  /**
   * @param number of the line on which the record ends, from 1
   */
  record Line(String file, long number, List<String> cells) {
    String where() {
      return "line " + number + " of " + file;
    }
  }

  private final String file;
  private final int skipped;
  private final CSVParser parser;
  private final Iterator<CSVRecord> records;
  private @Nullable Line ahead;

  CsvRecords(String file, BufferedReader text, char delimiter, int skipLines) throws IOException {
    this.file = file;
    this.skipped = skipLines;
    for (int i = 0; i < skipLines; i++) {
      text.readLine();
    }
    this.parser =
        CSVFormat.DEFAULT
            .builder()
            .setDelimiter(delimiter)
            .setIgnoreSurroundingSpaces(true)
            .build()
            .parse(text);
    this.records = parser.iterator();
  }

  /** Returns the delimiter in Excel's "sep=;" line, if the file starts with one. */
  static Optional<Character> hintedDelimiter(InputFile file) throws IOException {
    try (BufferedReader text = file.text()) {
      Matcher hint = DELIMITER_HINT.matcher(String.valueOf(text.readLine()));
      return hint.matches() ? Optional.of(hint.group(1).charAt(0)) : Optional.empty();
    }
  }

  /** Returns the delimiter that splits the first record, and the most others into as many cells. */
  static char guessDelimiter(InputFile file, int skipLines) throws IOException {
    char best = ',';
    long bestScore = 0;
    // A comma inside cells is far likelier than the others, so it loses ties.
    for (char candidate : new char[] {'\t', ';', '|', ','}) {
      List<Integer> widths = new ArrayList<>();
      try (BufferedReader text = file.text()) {
        CsvRecords records = new CsvRecords(file.name(), text, candidate, skipLines);
        while (widths.size() < SAMPLED && records.hasNext()) {
          widths.add(records.next().cells().size());
        }
      } catch (InputException wrongQuoting) {
        // What was read until then is the evidence.
      }
      long score =
          widths.stream().filter(width -> width > 1 && width.equals(widths.get(0))).count();
      if (score > bestScore) {
        best = candidate;
        bestScore = score;
      }
    }
    return best;
  }

  @Override
  public boolean hasNext() {
    long before = parser.getCurrentLineNumber();
    try {
      while (ahead == null && records.hasNext()) {
        List<String> cells =
            records.next().stream().map(cell -> PADDING.matcher(cell).replaceAll("")).toList();
        if (!cells.stream().allMatch(String::isEmpty)) {
          ahead = new Line(file, skipped + parser.getCurrentLineNumber(), cells);
        }
      }
    } catch (UncheckedIOException e) {
      throw new InputException(
          "Cannot read %s after line %d; check its quotes: %s"
              .formatted(file, skipped + before, requireNonNull(e.getCause()).getMessage()));
    }
    return ahead != null;
  }

  @Override
  public Line next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    Line line = requireNonNull(ahead);
    ahead = null;
    return line;
  }
}
