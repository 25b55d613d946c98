package io.sparknccl.cli.input;

import java.math.BigDecimal;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NumericType;
import org.jspecify.annotations.Nullable;

/** What the text of a cell is, and so what type a column of such cells has. */
enum CsvCell {
  MISSING("(?i)|NA|#?N/A|null|None|\\\\N", DataTypes.StringType),
  WHOLE("[-+]?\\d{1,18}", DataTypes.LongType),
  LONG_WHOLE("[-+]?\\d{1,38}", DataTypes.createDecimalType(38, 0)),
  REAL("(?i)[-+]?((\\d+\\.?\\d*|\\.\\d+)(e[-+]?\\d+)?|inf|infinity|nan)", DataTypes.DoubleType),
  BOOLEAN("(?i)true|false", DataTypes.BooleanType),
  DATE("\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\\d|3[01])", DataTypes.DateType),
  /** Such as 1,234.50, $3, 5% or (12): meant as a number, but which is not certain. */
  FORMATTED(
      "(?!\\d+\\.\\d\\d?\\.\\d+$)[-+\u2212('\\p{Sc}\\h]*[.,]?\\d[\\d.,'\u2019\\h]*([eE][-+]?\\d+)?[-)%\\p{Sc}\\h]*",
      DataTypes.StringType),
  TEXT("(?s).*", DataTypes.StringType);

  private static final List<CsvCell> ALL = List.of(values());

  private final Pattern pattern;

  @SuppressWarnings("ImmutableEnumChecker") // Spark's types are immutable.
  private final DataType type;

  CsvCell(String pattern, DataType type) {
    this.pattern = Pattern.compile(pattern);
    this.type = type;
  }

  static CsvCell of(String text) {
    return ALL.stream()
        .filter(kind -> kind.pattern.matcher(text).matches())
        .findFirst()
        .orElseThrow();
  }

  DataType type() {
    return type;
  }

  boolean isNumber() {
    return type instanceof NumericType;
  }

  /** Converts a cell of a column of this kind. */
  @Nullable Object parse(String text) {
    if (MISSING.pattern.matcher(text).matches()) {
      return null;
    }
    return switch (this) {
      case WHOLE -> Long.valueOf(text);
      case LONG_WHOLE -> new BigDecimal(text);
      case REAL ->
          Double.valueOf(
              text.replaceFirst("(?i)inf(inity)?", "Infinity").replaceFirst("(?i)nan", "NaN"));
      case BOOLEAN -> Boolean.valueOf(text);
      case DATE -> date(text);
      default -> text;
    };
  }

  private static LocalDate date(String text) {
    try {
      return LocalDate.parse(text);
    } catch (DateTimeException e) {
      throw new InputException("Cannot read the date " + text + ": there is no such day.");
    }
  }
}
