package io.sparknccl.internal.connect;

import com.fasterxml.jackson.databind.JsonNode;
import io.sparknccl.internal.python.Requests;
import io.sparknccl.internal.shims.ConnectServer;
import io.sparknccl.internal.shims.DataFrames;
import java.util.List;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/**
 * Takes the Python package's requests on a Connect server. A transformer is the one extension that
 * needs neither a setting on the server nor a protobuf message of its own.
 *
 * <p>Spark transforms a plan again for every analysis. So the client executes a request once and
 * gets an id, and the DataFrame that users hold is the request "frame", which only looks it up.
 */
@SuppressWarnings("serial")
public final class Gateway extends Transformer {
  private static final StructType REPLY =
      new StructType().add("text", "string").add("part", "binary");

  private final String uid;
  private final Param<String> request;

  /** Java's service loader insists on this one. */
  public Gateway() {
    this("gateway");
  }

  public Gateway(String uid) {
    this.uid = uid;
    this.request = new Param<>(uid, "request", "as JSON");
  }

  public Param<String> request() {
    return request;
  }

  @Override
  public String uid() {
    return uid;
  }

  @Override
  public Dataset<Row> transform(Dataset<?> data) {
    SparkSession spark = data.sparkSession();
    JsonNode fields = Requests.parse(getOrDefault(request));
    if (fields.path("call").asText().equals("frame")) {
      return Clients.peek(spark).frame(fields.path("frame").asText());
    }
    Dataset<Row> input = data.toDF();
    PythonFunction function = null;
    if (fields.has("function")) {
      // It comes as a mapInArrow, so that Spark gives it the session's Python and files.
      ConnectServer.Mapping mapping = ConnectServer.mapping(data.queryExecution().analyzed());
      function = mapping.function();
      input = DataFrames.ofPlan(spark, mapping.input());
    }
    Object reply =
        Clients.of(spark)
            .answer(fields, fields.has("empty") ? spark.emptyDataFrame() : input, function);
    List<Row> rows =
        reply instanceof Requests.Parts parts
            ? parts.all().stream().map(part -> RowFactory.create(null, part)).toList()
            : List.of(RowFactory.create(reply, null));
    return spark.createDataFrame(rows, REPLY);
  }

  @Override
  public StructType transformSchema(StructType schema) {
    return REPLY;
  }

  @Override
  public Gateway copy(ParamMap extra) {
    return defaultCopy(extra);
  }
}
