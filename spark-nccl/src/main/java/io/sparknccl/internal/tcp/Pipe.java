package io.sparknccl.internal.tcp;

import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;

/**
 * A non-blocking connection to one peer. Each message starts with its sender's tag, so bytes of a
 * call that differs are never taken for data.
 */
final class Pipe {
  private final int peer;
  private final SocketChannel channel;
  private final SelectionKey key;
  private final ByteBuffer tagOut = ByteBuffer.allocateDirect(Long.BYTES).limit(0);
  private final ByteBuffer tagIn = ByteBuffer.allocateDirect(Long.BYTES).limit(0);
  private final ByteBuffer[] pair = {tagOut, tagOut};
  private long expectedTag;

  Pipe(int peer, SocketChannel channel, Selector selector) throws IOException {
    this.peer = peer;
    this.channel = channel;
    this.key = channel.register(selector, 0);
  }

  /** Starts a message. Its tag leaves with its first bytes, so an empty one is not sent at all. */
  void beginWriting(long tag) {
    tagOut.clear().putLong(0, tag);
  }

  void beginReading(long tag) {
    tagIn.clear();
    expectedTag = tag;
  }

  /** Writes what the socket takes, and returns how much of {@code data} that was. */
  int write(ByteBuffer data) {
    int before = data.position();
    try {
      if (tagOut.hasRemaining()) {
        pair[0] = tagOut;
        pair[1] = data;
        channel.write(pair);
      } else {
        channel.write(data);
      }
    } catch (IOException e) {
      throw broken(e);
    }
    return data.position() - before;
  }

  /** Reads what has arrived, and returns how much of {@code data} that filled. */
  int read(ByteBuffer data) {
    int before = data.position();
    boolean tagged = tagIn.hasRemaining();
    pair[0] = tagIn;
    pair[1] = data;
    try {
      if ((tagged ? channel.read(pair) : channel.read(data)) < 0) {
        throw new EOFException("it was closed");
      }
    } catch (IOException e) {
      throw broken(e);
    }
    if (tagged && !tagIn.hasRemaining() && tagIn.getLong(0) != expectedTag) {
      throw new FailureException(Failure.Kind.MISMATCH, "rank " + peer + " made a different call");
    }
    return data.position() - before;
  }

  /** Adds to the operations that the next select waits for. */
  void await(int operation) {
    key.interestOpsOr(operation);
  }

  void stopWaiting() {
    key.interestOps(0);
  }

  private FailureException broken(IOException cause) {
    String message = "its connection to rank " + peer + " broke: " + cause.getMessage();
    return new FailureException(Failure.Kind.CONNECTION, message, cause);
  }
}
