package io.sparknccl.internal.rendezvous;

import java.io.EOFException;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A non-blocking connection that carries messages once its handshake is over. Any thread may send;
 * one thread selects and receives.
 */
final class Link {
  private final SocketChannel channel;
  private final SelectionKey key;
  private final Handshake handshake;
  private final Queue<ByteBuffer> outgoing = new ArrayDeque<>();
  private final ByteBuffer length = ByteBuffer.allocate(Integer.BYTES);
  private @Nullable ByteBuffer body;
  private volatile boolean proven;

  Link(SocketChannel channel, Selector selector, Handshake handshake) throws IOException {
    this.channel = channel;
    this.handshake = handshake;
    int interest = channel.isConnectionPending() ? SelectionKey.OP_CONNECT : handshake.interest();
    this.key = channel.register(selector, interest);
  }

  void attach(Object attachment) {
    key.attach(attachment);
  }

  boolean isProven() {
    return proven;
  }

  /** Queues a message. A broken connection shows in {@link #pump}, not here. */
  synchronized void send(Message message) {
    outgoing.add(Frames.encode(message));
    if (!proven) {
      return;
    }
    try {
      flush();
    } catch (IOException e) {
      outgoing.clear();
    }
    if (!outgoing.isEmpty()) {
      key.selector().wakeup();
    }
  }

  /** Does all the I/O that is possible without waiting. */
  void pump(Consumer<Message> receiver) throws IOException {
    if (!proven) {
      if (!channel.finishConnect()) {
        return;
      }
      if (!handshake.advance(channel)) {
        key.interestOps(handshake.interest());
        return;
      }
      proven = true;
    }
    for (Message message = receive(); message != null; message = receive()) {
      receiver.accept(message);
    }
    flush();
  }

  synchronized void close() {
    Sockets.closeQuietly(channel);
    key.selector().wakeup();
  }

  private synchronized void flush() throws IOException {
    if (!key.isValid()) {
      throw new EOFException("the connection is closed");
    }
    for (ByteBuffer frame = outgoing.peek(); frame != null; frame = outgoing.peek()) {
      channel.write(frame);
      if (frame.hasRemaining()) {
        break;
      }
      outgoing.remove();
    }
    key.interestOps(SelectionKey.OP_READ | (outgoing.isEmpty() ? 0 : SelectionKey.OP_WRITE));
  }

  private @Nullable Message receive() throws IOException {
    ByteBuffer frame = body;
    if (frame == null) {
      if (!fill(length)) {
        return null;
      }
      int bytes = length.getInt(0);
      if (bytes < 1 || bytes > Frames.MAX_BYTES) {
        throw new ProtocolException("a frame claims " + bytes + " bytes");
      }
      length.clear();
      frame = ByteBuffer.allocate(bytes);
      body = frame;
    }
    if (!fill(frame)) {
      return null;
    }
    body = null;
    return Frames.decode(frame.flip());
  }

  private boolean fill(ByteBuffer buffer) throws IOException {
    if (channel.read(buffer) < 0) {
      throw new EOFException("the connection was closed");
    }
    return !buffer.hasRemaining();
  }
}
