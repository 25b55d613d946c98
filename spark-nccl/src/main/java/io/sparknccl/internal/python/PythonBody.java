package io.sparknccl.internal.python;

import io.sparknccl.internal.calls.MapRanksProgram;
import io.sparknccl.internal.rows.BlockBatch;
import io.sparknccl.internal.rows.Heap;
import io.sparknccl.internal.rows.StoredBatch;
import io.sparknccl.internal.stage.driver.Group;
import io.sparknccl.internal.stage.executor.RankInput;
import io.sparknccl.internal.stage.sink.DriverLimits;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import org.apache.spark.JobArtifactSet;
import org.apache.spark.JobArtifactState;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.util.DateTimeUtils;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import scala.Option;

/**
 * A rank function that runs in Python.
 *
 * @param schema of its rows, or null if it returns a value to the driver
 * @param zone of the session that gets the rows
 * @param artifacts Spark's name for the folder of the job's files
 */
record PythonBody(
    PythonFunction function,
    @Nullable StructType schema,
    DriverLimits limits,
    String zone,
    Option<String> artifacts)
    implements MapRanksProgram.Body {
  static MapRanksProgram program(
      Group group, Dataset<?> input, @Nullable StructType schema, PythonFunction function) {
    String zone = input.sparkSession().conf().get("spark.sql.session.timeZone");
    return new MapRanksProgram(
        input.schema(),
        schema == null ? new StructType() : schema,
        new PythonBody(function, schema, group.limits(), zone, Option.empty()));
  }

  @Override
  public String name() {
    return schema == null ? "run" : "mapRanks";
  }

  @Override
  public boolean mayKeepRows() {
    return false;
  }

  @Override
  public PythonBody forJob() {
    Option<JobArtifactState> state = JobArtifactSet.getCurrentJobArtifactState();
    return new PythonBody(
        function, schema, limits, zone, Option.apply(state.isEmpty() ? null : state.get().uuid()));
  }

  @Override
  public List<byte[]> apply(RankInput rank, StoredBatch rows) throws IOException {
    List<byte[]> parts;
    // Shared GPU memory must be closed here before the worker frees it.
    try (RankColumns columns = new RankColumns(rank, rows);
        Worker worker = new Worker(rank, function, artifacts);
        Segments segments = new Segments(rank.communicator())) {
      try {
        parts = serve(rank, columns, segments, worker);
      } catch (RuntimeException | Error e) {
        // The worker's end breaks its PyTorch connections, which must not pass for the cause.
        rank.report().accept(Heap.explain(rank.backend().explain(e)));
        throw e;
      }
    }
    return schema == null ? parts : BlockBatch.blocksOf(new BlockBatch(schema, parts), schema);
  }

  private List<byte[]> serve(
      RankInput rank, RankColumns columns, Segments segments, Worker worker) {
    try {
      return new RankServer(
              rank, worker.connect(), columns, segments, DateTimeUtils.getZoneId(zone))
          .run(schema == null ? limits : null);
    } catch (IOException | UncheckedIOException e) {
      throw worker.explain(e);
    }
  }
}
