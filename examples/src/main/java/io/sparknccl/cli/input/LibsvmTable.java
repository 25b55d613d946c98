package io.sparknccl.cli.input;

import java.io.BufferedReader;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * Reads LIBSVM files as Spark's own source does: a label, and a sparse vector as long as the
 * largest index. Unlike it, this takes any whitespace, byte-order marks and trailing comments, and
 * names the line of an error.
 */
final class LibsvmTable {
  private static final StructType SCHEMA =
      new StructType().add("label", "double").add("features", SQLDataTypes.VectorType());

  private LibsvmTable() {}

  static Dataset<Row> read(SparkSession spark, List<InputFile> files) {
    JavaRDD<Row> rows =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(files, files.size())
            .flatMap(LibsvmTable::rows);
    int length = rows.map(row -> row.<Vector>getAs(1).size()).fold(0, Math::max);
    return spark.createDataFrame(
        rows.map(
            row -> {
              org.apache.spark.ml.linalg.SparseVector own = row.getAs(1);
              return RowFactory.create(
                  row.get(0), Vectors.sparse(length, own.indices(), own.values()));
            }),
        SCHEMA);
  }

  private static Iterator<Row> rows(InputFile file) throws IOException {
    BufferedReader text = file.textForTask();
    long[] number = {0};
    return text.lines().flatMap(line -> parse(line, file, ++number[0]).stream()).iterator();
  }

  private static Optional<Row> parse(String line, InputFile file, long number) {
    String[] words = line.split("#", 2)[0].strip().split("\\s+", -1);
    if (words[0].isEmpty()) {
      return Optional.empty();
    }
    int[] indices = new int[words.length - 1];
    double[] values = new double[indices.length];
    int at = 0;
    try {
      double label = Double.parseDouble(words[0]);
      int last = 0;
      for (at = 1; at < words.length; at++) {
        int colon = words[at].indexOf(':');
        int index = Integer.parseInt(words[at].substring(0, Math.max(0, colon)));
        if (index <= last) {
          throw new NumberFormatException();
        }
        last = index;
        indices[at - 1] = index - 1;
        values[at - 1] = Double.parseDouble(words[at].substring(colon + 1));
      }
      return Optional.of(RowFactory.create(label, Vectors.sparse(last, indices, values)));
    } catch (NumberFormatException e) {
      throw new InputException(
          "Cannot read \"%s\" on line %d of %s: a LIBSVM line is a label, then index:value pairs whose indices ascend from 1."
              .formatted(words[at], number, file.name()));
    }
  }
}
