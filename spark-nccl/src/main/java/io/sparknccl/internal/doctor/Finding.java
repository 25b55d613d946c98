package io.sparknccl.internal.doctor;

import java.io.Serializable;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;

/**
 * One line of the doctor's report.
 *
 * @param settings each as key=value, which would fix it
 */
record Finding(String place, String check, String status, String detail, List<String> settings)
    implements Serializable {
  static final StructType SCHEMA =
      new StructType()
          .add("place", "string")
          .add("check", "string")
          .add("status", "string")
          .add("detail", "string")
          .add("conf", "string");

  static Finding ok(String place, String check, String detail) {
    return new Finding(place, check, "ok", detail, List.of());
  }

  static Finding warning(String place, String check, String detail, String... settings) {
    return new Finding(place, check, "warning", detail, List.of(settings));
  }

  static Finding error(String place, String check, String detail, String... settings) {
    return new Finding(place, check, "error", detail, List.of(settings));
  }

  boolean isError() {
    return status.equals("error");
  }

  Row toRow() {
    String conf =
        settings.stream().map(setting -> "--conf " + setting).collect(Collectors.joining(" "));
    return RowFactory.create(place, check, status, detail, conf.isEmpty() ? null : conf);
  }
}
