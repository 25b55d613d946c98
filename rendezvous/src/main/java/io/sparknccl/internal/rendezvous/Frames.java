package io.sparknccl.internal.rendezvous;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.sparknccl.internal.rendezvous.Message.Arrive;
import io.sparknccl.internal.rendezvous.Message.Commit;
import io.sparknccl.internal.rendezvous.Message.Failed;
import io.sparknccl.internal.rendezvous.Message.Finished;
import io.sparknccl.internal.rendezvous.Message.Heartbeat;
import io.sparknccl.internal.rendezvous.Message.Note;
import io.sparknccl.internal.rendezvous.Message.Offer;
import io.sparknccl.internal.rendezvous.Message.Offers;
import io.sparknccl.internal.rendezvous.Message.Ready;
import io.sparknccl.internal.rendezvous.Message.Start;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ProtocolException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** The wire format of a {@link Message}: a length, a tag, then its fields, big-endian. */
final class Frames {
  static final int MAX_BYTES = 1 << 20;
  private static final int MAX_TEXT_CHARS = 8000;

  private Frames() {}

  /** Returns the frame, with its length. */
  static ByteBuffer encode(Message message) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (DataOutputStream out = new DataOutputStream(bytes)) {
      out.writeInt(0);
      write(message, out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return ByteBuffer.wrap(bytes.toByteArray()).putInt(0, bytes.size() - Integer.BYTES);
  }

  /** Parses a frame that has lost its length. */
  static Message decode(ByteBuffer body) throws ProtocolException {
    try {
      Message message = read(body);
      if (body.hasRemaining()) {
        throw new ProtocolException("a frame has " + body.remaining() + " bytes too many");
      }
      return message;
    } catch (BufferUnderflowException e) {
      throw new ProtocolException("a frame is cut short");
    }
  }

  private static void write(Message message, DataOutputStream out) throws IOException {
    if (message instanceof Arrive arrive) {
      out.writeByte('A');
      out.writeLong(arrive.round());
      out.writeInt(arrive.member().rank());
      writeText(arrive.member().executor(), out);
      writeText(arrive.member().host(), out);
    } else if (message instanceof Ready ready) {
      out.writeByte('R');
      out.writeLong(ready.communicator());
      out.writeInt(ready.facts().size());
      for (Map.Entry<String, String> fact : ready.facts().entrySet()) {
        writeText(fact.getKey(), out);
        writeText(fact.getValue(), out);
      }
    } else if (message instanceof Start start) {
      out.writeByte('S');
      out.writeLong(start.communicator());
    } else if (message instanceof Offer offer) {
      out.writeByte('o');
      writeBytes(offer.bytes(), out);
    } else if (message instanceof Offers offers) {
      out.writeByte('O');
      out.writeInt(offers.all().size());
      for (ByteBuffer offer : offers.all()) {
        writeBytes(offer, out);
      }
    } else if (message instanceof Heartbeat heartbeat) {
      out.writeByte('H');
      out.writeInt(heartbeat.calls().size());
      for (Call call : heartbeat.calls()) {
        writeText(call.scope().communicator(), out);
        out.writeInt(call.scope().from());
        out.writeInt(call.scope().to());
        out.writeLong(call.number());
        out.writeLong(call.hash());
        writeText(call.description(), out);
      }
    } else if (message instanceof Note note) {
      out.writeByte(note.warning() ? 'W' : 'N');
      writeText(note.text(), out);
    } else if (message instanceof Failed failed) {
      out.writeByte('X');
      writeText(failed.failure().kind().name(), out);
      out.writeInt(failed.failure().rank());
      writeText(failed.failure().message(), out);
    } else {
      out.writeByte(message instanceof Finished ? 'F' : 'C');
    }
  }

  private static Message read(ByteBuffer in) throws ProtocolException {
    byte tag = in.get();
    return switch (tag) {
      case 'A' -> new Arrive(in.getLong(), new Member(in.getInt(), readText(in), readText(in)));
      case 'R' -> new Ready(in.getLong(), readFacts(in));
      case 'S' -> new Start(in.getLong());
      case 'o' -> new Offer(readBytes(in));
      case 'O' -> new Offers(readList(in, Frames::readBytes));
      case 'H' -> new Heartbeat(readList(in, Frames::readCall));
      case 'X' -> new Failed(new Failure(readKind(in), in.getInt(), readText(in)));
      case 'N' -> new Note(false, readText(in));
      case 'W' -> new Note(true, readText(in));
      case 'F' -> new Finished();
      case 'C' -> new Commit();
      default -> throw new ProtocolException("a frame has the unknown tag " + tag);
    };
  }

  private static Call readCall(ByteBuffer in) {
    Scope scope = new Scope(readText(in), in.getInt(), in.getInt());
    return new Call(scope, in.getLong(), in.getLong(), readText(in));
  }

  private static Map<String, String> readFacts(ByteBuffer in) {
    Map<String, String> facts = new HashMap<>();
    for (int left = readLength(in); left > 0; left--) {
      facts.put(readText(in), readText(in));
    }
    return facts;
  }

  private static <T> List<T> readList(ByteBuffer in, Function<ByteBuffer, T> reader) {
    List<T> items = new ArrayList<>();
    for (int left = readLength(in); left > 0; left--) {
      items.add(reader.apply(in));
    }
    return items;
  }

  private static Failure.Kind readKind(ByteBuffer in) throws ProtocolException {
    try {
      return Failure.Kind.valueOf(readText(in));
    } catch (IllegalArgumentException e) {
      throw new ProtocolException("a frame has an unknown kind of failure");
    }
  }

  private static void writeText(String text, DataOutputStream out) throws IOException {
    writeBytes(UTF_8.encode(text.substring(0, Math.min(text.length(), MAX_TEXT_CHARS))), out);
  }

  private static String readText(ByteBuffer in) {
    return UTF_8.decode(readBytes(in)).toString();
  }

  private static void writeBytes(ByteBuffer source, DataOutputStream out) throws IOException {
    byte[] bytes = new byte[source.remaining()];
    source.duplicate().get(bytes);
    out.writeInt(bytes.length);
    out.write(bytes);
  }

  private static ByteBuffer readBytes(ByteBuffer in) {
    byte[] bytes = new byte[readLength(in)];
    in.get(bytes);
    return ByteBuffer.wrap(bytes);
  }

  /** Every counted thing takes at least a byte, so a length can never ask for more memory. */
  private static int readLength(ByteBuffer in) {
    int length = in.getInt();
    if (length < 0 || length > in.remaining()) {
      throw new BufferUnderflowException();
    }
    return length;
  }
}
