package io.sparknccl.internal.python;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Memory;
import io.sparknccl.internal.tcp.HostMemory;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;

/**
 * Memory that a Python worker has allocated, on the host or on the GPU, and shares with its rank.
 */
final class Segments implements AutoCloseable {
  private final Communicator comm;
  private final Map<Integer, Memory> open = new HashMap<>();
  private int count;

  Segments(Communicator comm) {
    this.comm = comm;
  }

  /** Opens a file's memory, or a CUDA IPC handle's, and returns its number. */
  int open(JsonNode request) {
    try {
      open.put(
          count,
          request.has("handle")
              ? RankGpu.open(comm, HexFormat.of().parseHex(request.get("handle").asText()))
              : new HostMemory(Path.of(request.get("path").asText())));
    } catch (IOException e) {
      throw new CollectiveException("Cannot share memory with the Python worker: " + e, e);
    }
    return count++;
  }

  Memory get(JsonNode request) {
    return requireNonNull(open.get(request.get("segment").asInt()));
  }

  void close(JsonNode request) {
    requireNonNull(open.remove(request.get("segment").asInt())).close();
  }

  @Override
  public void close() {
    open.values().forEach(Memory::close);
  }
}
