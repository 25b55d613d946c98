package io.sparknccl.cli.input;

import java.io.Serializable;
import java.util.Collections;
import java.util.EnumMap;
import java.util.Set;
import java.util.regex.Pattern;

/** The kinds of cell seen in one column, with the first example of each. */
final class CsvColumn implements Serializable {
  private static final long serialVersionUID = 1;
  private static final Pattern GROUPED_BY_POINTS = Pattern.compile("[-+]?[1-9]\\d{0,2}\\.\\d{3}");

  private final EnumMap<CsvCell, String> examples = new EnumMap<>(CsvCell.class);
  private boolean pointIsSurelyDecimal;

  /**
   * @param text the cell with a point as its decimal mark
   * @param original as the file has it
   */
  void add(String text, String original, CsvRecords.Line line) {
    CsvCell kind = CsvCell.of(text);
    if (kind != CsvCell.MISSING) {
      examples.computeIfAbsent(kind, k -> "\"" + original + "\" on " + line.where());
    }
    pointIsSurelyDecimal |= kind == CsvCell.REAL && !GROUPED_BY_POINTS.matcher(text).matches();
  }

  CsvColumn plus(CsvColumn other) {
    other.examples.forEach(examples::putIfAbsent);
    pointIsSurelyDecimal |= other.pointIsSurelyDecimal;
    return this;
  }

  /** The kind that holds all the column's cells. */
  CsvCell kind() {
    Set<CsvCell> kinds = examples.keySet();
    if (kinds.isEmpty()) {
      return CsvCell.WHOLE;
    }
    return kinds.size() == 1 || kinds.stream().allMatch(CsvCell::isNumber)
        ? Collections.max(kinds)
        : CsvCell.TEXT;
  }

  boolean isEmpty() {
    return examples.isEmpty();
  }

  /**
   * Refuses a column that is partly numbers: leaving it out, or its odd cells, would hide an error.
   *
   * @param pointMayGroup whether 1.234 could mean 1234 in this file
   */
  void checkUsable(String name, boolean pointMayGroup) {
    String problem = null;
    boolean hasNumbers = examples.keySet().stream().anyMatch(CsvCell::isNumber);
    if (examples.containsKey(CsvCell.FORMATTED) && (hasNumbers || examples.size() == 1)) {
      problem =
          examples.get(CsvCell.FORMATTED)
              + " is not a plain number. Give --decimal-mark if it has another, and save numbers without thousands separators or symbols";
    } else if (hasNumbers && !kind().isNumber()) {
      problem =
          "it has numbers, but also "
              + examples.get(Collections.max(examples.keySet()))
              + ". Correct that, or use --skip-lines if it is the header";
    } else if (pointMayGroup && kind() == CsvCell.REAL && !pointIsSurelyDecimal) {
      problem =
          "the point in "
              + examples.get(CsvCell.REAL)
              + " may mark decimals or thousands. Give --decimal-mark point, or remove the separators";
    }
    if (problem != null) {
      throw new InputException(
          "Cannot read column "
              + name
              + ": "
              + problem
              + ". To leave the column out, name the others in --columns.");
    }
  }
}
