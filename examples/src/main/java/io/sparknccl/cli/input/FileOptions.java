package io.sparknccl.cli.input;

import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that say how to read a file, where it cannot be told from the file. */
public final class FileOptions {
  enum Format {
    PARQUET,
    CSV,
    LIBSVM
  }

  enum DecimalMark {
    POINT,
    COMMA
  }

  @Option(
      names = "--format",
      paramLabel = "NAME",
      description = "parquet, csv or libsvm. Default: detected.")
  @Nullable Format format;

  @Option(
      names = "--delimiter",
      paramLabel = "CHAR",
      description = "CSV: default: detected among , ; | and tab.")
  @Nullable Character delimiter;

  @Option(
      names = "--decimal-mark",
      paramLabel = "NAME",
      description = "CSV: point (default) or comma.")
  @Nullable DecimalMark decimalMark;

  @Option(
      names = "--header",
      negatable = true,
      description = "CSV: whether the first row names the columns.")
  @Nullable Boolean header;

  @Option(
      names = "--skip-lines",
      paramLabel = "N",
      description = "CSV: lines to ignore at the top.")
  int skipLines;
}
