package io.sparknccl.cli.input;

import io.sparknccl.cli.input.FileOptions.Format;
import java.io.BufferedReader;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.SerializableConfiguration;

/** Finds a user's files, tells their format, and reads them. */
public final class InputFiles {
  private static final Pattern LIBSVM_LINE =
      Pattern.compile("[-+.\\deE]+\\s+\\d+:[-+.\\deE]+(\\s.*)?");

  private InputFiles() {}

  /**
   * Reads a file or a folder.
   *
   * @param name taken literally, never as a pattern
   * @param wanted the columns that will be used, or none for all that hold numbers
   */
  public static Dataset<Row> read(
      SparkSession spark, String name, FileOptions options, List<String> wanted)
      throws IOException {
    Configuration conf = spark.sparkContext().hadoopConfiguration();
    Path path = path(name);
    FileSystem system = path.getFileSystem(conf);
    if (!system.exists(path)) {
      throw new InputException("Cannot read " + name + ": there is no such file or folder.");
    }
    List<InputFile> files = new ArrayList<>();
    list(system, system.getFileStatus(path), new SerializableConfiguration(conf), files);
    if (files.isEmpty()) {
      throw new InputException("Cannot read " + name + ": it is empty.");
    }
    String literal = system.makeQualified(path).toString().replaceAll("[\\\\{}\\[\\]*?]", "\\\\$0");
    return switch (options.format == null ? detect(files.get(0)) : options.format) {
      case PARQUET -> spark.read().parquet(literal);
      case LIBSVM -> LibsvmTable.read(spark, files);
      case CSV -> CsvTable.read(spark, files, options, wanted);
    };
  }

  /** Takes a name as a URL if it looks like one, and otherwise as it stands. */
  public static Path path(String name) {
    return name.contains(":/")
        ? new Path(name)
        : new Path(null, null, name.startsWith("/") ? name : "./" + name);
  }

  private static void list(
      FileSystem system, FileStatus status, SerializableConfiguration conf, List<InputFile> files)
      throws IOException {
    if (status.isDirectory()) {
      // As in Spark, these names are for markers and checksums.
      FileStatus[] children =
          system.listStatus(status.getPath(), child -> !child.getName().matches("[._][^=]*"));
      Arrays.sort(children);
      for (FileStatus child : children) {
        list(system, child, conf, files);
      }
    } else if (status.getLen() > 0) {
      files.add(new InputFile(status.getPath().toUri(), conf));
    }
  }

  private static Format detect(InputFile file) throws IOException {
    String start = new String(file.head(), java.nio.charset.StandardCharsets.ISO_8859_1);
    if (start.startsWith("PAR1") && start.indexOf(0x15) == 4) {
      return Format.PARQUET;
    }
    if (start.startsWith("PK\3\4") || start.startsWith("\u00d0\u00cf\u0011\u00e0")) {
      throw new InputException(
          "Cannot read " + file.name() + ": it is a workbook or an archive. Save the data as CSV.");
    }
    try (BufferedReader text = file.text()) {
      boolean sparse =
          text.lines().limit(100).anyMatch(line -> LIBSVM_LINE.matcher(line.strip()).matches());
      return sparse ? Format.LIBSVM : Format.CSV;
    }
  }
}
