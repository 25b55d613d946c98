package io.sparknccl.internal.connect;

import com.fasterxml.jackson.databind.JsonNode;
import io.sparknccl.CollectiveException;
import io.sparknccl.internal.python.Requests;
import io.sparknccl.internal.stage.driver.RankOutput;
import io.sparknccl.internal.stage.driver.StatusLine;
import io.sparknccl.internal.stage.sink.Results;
import io.sparknccl.spark.SparkCollectives;
import java.util.Collections;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.commons.collections4.map.LRUMap;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;

/** What the server holds for one Connect session, which names it by ids. Thread-safe. */
final class Client implements AutoCloseable {
  private final Map<String, SparkCollectives> groups = new ConcurrentHashMap<>();

  /** The latest groups to close, which still answer as closed ones do. */
  private final Map<String, SparkCollectives> former =
      Collections.synchronizedMap(new LRUMap<>(16));

  private final Map<String, Dataset<Row>> frames = new ConcurrentHashMap<>();

  /** The threads of the Python functions, whose progress and output the client follows. */
  private final Map<String, Thread> followed = new ConcurrentHashMap<>();

  private volatile boolean closed;

  Dataset<Row> frame(String id) {
    Dataset<Row> frame = frames.get(id);
    if (frame == null) {
      throw new CollectiveException(
          "Cannot use this DataFrame: it belongs to another session, or to one that has ended.");
    }
    return frame;
  }

  /** As {@link Requests#answer}, with an id in place of a group or a DataFrame. */
  @Nullable Object answer(JsonNode request, Dataset<Row> input, @Nullable PythonFunction function) {
    request.path("forget").forEach(id -> frames.remove(id.asText()));
    String id = request.path("id").asText();
    return switch (request.path("call").asText()) {
      case "open", "doctor" -> keep(Requests.open(input.sparkSession(), request));
      case "status" -> StatusLine.of(followed.getOrDefault(id, Thread.currentThread()));
      case "output" -> RankOutput.take(followed.getOrDefault(id, Thread.currentThread()));
      case "unfollow" -> {
        Thread caller = followed.remove(id);
        yield caller == null ? "" : RankOutput.take(caller);
      }
      default -> {
        if (function != null) {
          followed.put(id, Thread.currentThread());
        }
        yield keep(
            Requests.answer(
                request.has("group") ? group(request) : null,
                request,
                request.has("frame") ? frame(request.get("frame").asText()) : input,
                function));
      }
    };
  }

  @Override
  public void close() {
    closed = true;
    groups.values().forEach(SparkCollectives::close);
    frames.values().forEach(Results::releaseIfResult);
  }

  private SparkCollectives group(JsonNode request) {
    String id = request.path("group").asText();
    SparkCollectives group = groups.getOrDefault(id, former.get(id));
    if (group == null) {
      throw new IllegalStateException("Cannot use this group: it is closed.");
    }
    if (request.path("call").asText().equals("close")) {
      former.put(id, group);
      groups.remove(id);
    }
    return group;
  }

  @SuppressWarnings("unchecked")
  private @Nullable Object keep(@Nullable Object reply) {
    String id = UUID.randomUUID().toString();
    if (reply instanceof SparkCollectives group) {
      groups.put(id, group);
    } else if (reply instanceof Dataset<?> frame) {
      frames.put(id, (Dataset<Row>) frame);
    } else {
      return reply;
    }
    if (closed) {
      close();
    }
    return id;
  }
}
