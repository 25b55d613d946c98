package io.sparknccl.internal.python;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.util.Map;

/**
 * The socket to a rank's Python worker, whose end is {@code link.py}. A message is two big-endian
 * ints, which are the lengths of a JSON object and of some bytes, and then those two.
 */
final class Link {
  static final byte[] NO_BYTES = {};

  private static final ObjectMapper JSON = new ObjectMapper();

  private final SocketChannel channel;
  private final DataInputStream in;

  @SuppressWarnings("ArrayRecordComponent") // Messages are never compared.
  record Message(JsonNode fields, byte[] bytes) {
    String op() {
      return fields.path("op").asText();
    }
  }

  Link(SocketChannel channel) {
    this.channel = channel;
    this.in = new DataInputStream(new BufferedInputStream(Channels.newInputStream(channel)));
  }

  Message receive() throws IOException {
    byte[] fields = new byte[in.readInt()];
    byte[] bytes = new byte[in.readInt()];
    in.readFully(fields);
    in.readFully(bytes);
    return new Message(JSON.readTree(fields), bytes);
  }

  void send(Map<String, ?> fields, byte[] bytes) throws IOException {
    byte[] json = JSON.writeValueAsBytes(fields);
    ByteBuffer head = ByteBuffer.allocate(2 * Integer.BYTES + json.length);
    write(head.putInt(json.length).putInt(bytes.length).put(json).flip());
    write(ByteBuffer.wrap(bytes));
  }

  private void write(ByteBuffer part) throws IOException {
    while (part.hasRemaining()) {
      channel.write(part);
    }
  }
}
