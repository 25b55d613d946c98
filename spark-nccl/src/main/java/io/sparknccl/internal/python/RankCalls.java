package io.sparknccl.internal.python;

import com.fasterxml.jackson.databind.JsonNode;
import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.comm.Region;
import io.sparknccl.internal.comm.Resources;
import io.sparknccl.internal.comm.TypedBuffer;
import io.sparknccl.internal.tcp.HostMemory;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.OptionalInt;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.jspecify.annotations.Nullable;

/** One launch of a Python communicator's calls, on arrays that it has copied to shared memory. */
final class RankCalls {
  private final Communicator comm;
  private final List<TypedBuffer> buffers = new ArrayList<>();

  private RankCalls(Communicator comm) {
    this.comm = comm;
  }

  static void launch(Communicator comm, Segments segments, boolean onGpu, JsonNode request) {
    RankCalls calls = new RankCalls(comm);
    List<Runnable> downloads = new ArrayList<>();
    try (Resources staged = new Resources()) {
      for (JsonNode array : request.get("arrays")) {
        ElementType type = ElementType.valueOf(array.get("type").asText().toUpperCase(Locale.ROOT));
        long count = array.get("count").asLong();
        Region shared =
            new Region(segments.get(array), array.get("offset").asLong(), count * type.bytes());
        if (!onGpu || !(shared.memory() instanceof HostMemory)) {
          calls.buffers.add(TypedBuffer.view(shared, type));
          continue;
        }
        TypedBuffer copy = TypedBuffer.typed(comm.allocate(type, count));
        staged.add(copy::close);
        calls.buffers.add(copy);
        if (array.get("read").asBoolean()) {
          shared.copyTo(copy.region());
        }
        if (array.get("written").asBoolean()) {
          downloads.add(() -> copy.region().copyTo(shared));
        }
      }
      comm.group(() -> request.get("calls").forEach(calls::call));
      downloads.forEach(Runnable::run);
    }
  }

  private void call(JsonNode call) {
    int root = call.path("root").asInt();
    switch (call.get("name").asText()) {
      case "allReduce" -> comm.allReduce(send(call), receive(call), op(call));
      case "reduce" -> comm.reduce(send(call), optional(call, "receive"), op(call), root);
      case "reduceScatter" -> comm.reduceScatter(send(call), receive(call), op(call));
      case "broadcast" -> comm.broadcast(call.has("send") ? send(call) : receive(call), root);
      case "allGather" -> comm.allGather(send(call), receive(call));
      case "allGatherUneven" -> comm.allGather(send(call), receive(call), longs(call, "counts"));
      case "gather" -> comm.gather(send(call), optional(call, "receive"), root);
      case "scatter" -> comm.scatter(optional(call, "send"), receive(call), root);
      case "allToAll" -> comm.allToAll(send(call), receive(call));
      case "allToAllUneven" ->
          comm.allToAll(send(call), longs(call, "sent"), receive(call), longs(call, "received"));
      case "allToAllLists" -> comm.allToAll(list(call, "send"), list(call, "receive"));
      case "permute" ->
          comm.permute(
              send(call),
              receive(call),
              call.hasNonNull("source")
                  ? OptionalInt.of(call.get("source").asInt())
                  : OptionalInt.empty(),
              elements(call, "targets").mapToInt(JsonNode::asInt).toArray());
      case "send" -> comm.send(send(call), call.get("peer").asInt());
      case "receive" -> comm.receive(receive(call), call.get("peer").asInt());
      case "barrier" -> comm.barrier();
      default -> throw new IllegalStateException("Invalid call " + call + ".");
    }
  }

  private Buffer send(JsonNode call) {
    return buffer(call, call.get("send"));
  }

  private Buffer receive(JsonNode call) {
    return buffer(call, call.get("receive"));
  }

  private @Nullable Buffer optional(JsonNode call, String role) {
    return call.hasNonNull(role) ? buffer(call, call.get(role)) : null;
  }

  private List<Buffer> list(JsonNode call, String role) {
    return elements(call, role).map(index -> buffer(call, index)).toList();
  }

  private Buffer buffer(JsonNode call, @Nullable JsonNode index) {
    if (index == null) {
      throw new IllegalArgumentException("Invalid array None.");
    }
    return buffers.get(index.asInt()).withShape(call.path("shape").asText());
  }

  private static ReduceOp op(JsonNode call) {
    return Requests.reduction(call.get("reduction").asText());
  }

  private static long[] longs(JsonNode call, String name) {
    return elements(call, name).mapToLong(JsonNode::asLong).toArray();
  }

  private static Stream<JsonNode> elements(JsonNode call, String name) {
    return StreamSupport.stream(call.get(name).spliterator(), false);
  }
}
