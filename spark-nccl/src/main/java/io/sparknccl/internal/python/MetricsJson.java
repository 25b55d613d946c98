package io.sparknccl.internal.python;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.sparknccl.CallMetrics;
import io.sparknccl.Phase;
import io.sparknccl.RankMetrics;
import java.util.Locale;

/** Writes a call's metrics with the field names of the Python classes. */
final class MetricsJson {
  private MetricsJson() {}

  static String of(CallMetrics metrics) {
    ObjectNode call =
        JsonNodeFactory.instance
            .objectNode()
            .put("call", metrics.call())
            .put("backend", metrics.backend())
            .put("source", metrics.source())
            .put("source_reason", metrics.sourceReason())
            .put("slowest", metrics.slowest().rank());
    ArrayNode ranks = call.putArray("ranks");
    for (RankMetrics rank : metrics.ranks()) {
      ObjectNode own =
          ranks
              .addObject()
              .put("rank", rank.rank())
              .put("executor", rank.executor())
              .put("host", rank.host())
              .put("total_seconds", rank.total().toNanos() / 1e9);
      ObjectNode seconds = own.putObject("seconds");
      ObjectNode bytes = own.putObject("bytes");
      ObjectNode counts = own.putObject("counts");
      for (Phase phase : Phase.values()) {
        String name = phase.name().toLowerCase(Locale.ROOT);
        seconds.put(name, rank.time(phase).toNanos() / 1e9);
        bytes.put(name, rank.bytes(phase));
        counts.put(name, rank.count(phase));
      }
    }
    return call.toString();
  }
}
