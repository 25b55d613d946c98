package io.sparknccl.internal.tcp;

import static java.util.Objects.requireNonNull;

import io.sparknccl.internal.comm.AbortCheck;
import io.sparknccl.internal.comm.Spin;
import io.sparknccl.internal.comm.Step;
import io.sparknccl.internal.rendezvous.Sockets;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Blocking sends and receives for the collective algorithms. Whenever one has to wait, the launch's
 * transfers advance, so a group cannot deadlock on the order of its calls.
 */
final class Wire {
  private static final long POLL_MILLIS = 20;

  private final List<SocketChannel> channels = new ArrayList<>();
  private final Selector selector;
  private final List<Pipe> allPipes = new ArrayList<>();
  private final Map<Integer, Pipe> pipes;
  private final Transfers transfers;
  private AbortCheck abortCheck = () -> {};
  private long lastProgress;

  /** Takes the connections, by peer, for collectives and for transfers. */
  Wire(Map<Integer, SocketChannel> forCollectives, Map<Integer, SocketChannel> forTransfers) {
    try {
      this.selector = Selector.open();
      this.pipes = open(forCollectives);
      this.transfers = new Transfers(open(forTransfers));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  void watchWith(AbortCheck newWatch) {
    abortCheck = newWatch;
    lastProgress = System.nanoTime();
  }

  /** Starts a launch and its transfers. */
  void begin(List<Step> steps, AbortCheck launchWatch) {
    watchWith(launchWatch);
    for (Step step : steps) {
      if (step.isTransfer()) {
        transfers.add(step);
      }
    }
  }

  /** Keeps the launch's transfers moving until they are complete or the condition holds. */
  void transferUntil(BooleanSupplier condition) {
    while (!transfers.isDone() && !condition.getAsBoolean()) {
      settle(false, null, null);
    }
  }

  /** Completes the launch's transfers. */
  void finish() {
    transferUntil(() -> false);
    abortCheck = () -> {};
  }

  /** Returns the pipe on which a collective sends to a peer. Call it once per collective. */
  Pipe to(int peer, long tag) {
    Pipe pipe = requireNonNull(pipes.get(peer));
    pipe.beginWriting(tag);
    return pipe;
  }

  /** Returns the pipe on which a collective receives from a peer. Call it once per collective. */
  Pipe from(int peer, long tag) {
    Pipe pipe = requireNonNull(pipes.get(peer));
    pipe.beginReading(tag);
    return pipe;
  }

  void send(Pipe pipe, HostView data, long at, int bytes) {
    exchange(pipe, data, at, bytes, pipe, data, at, 0);
  }

  void receive(Pipe pipe, HostView data, long at, int bytes) {
    exchange(pipe, data, at, 0, pipe, data, at, bytes);
  }

  /** Sends and receives at once, since the peers may be doing the same. */
  void exchange(
      Pipe out,
      HostView source,
      long sendAt,
      int sendBytes,
      Pipe in,
      HostView target,
      long receiveAt,
      int receiveBytes) {
    long sendEnd = sendAt + sendBytes;
    long receiveEnd = receiveAt + receiveBytes;
    long sent = sendAt;
    long received = receiveAt;
    while (sent < sendEnd || received < receiveEnd) {
      long before = sent + received;
      if (sent < sendEnd) {
        sent += out.write(source.window(sent, sendEnd));
      }
      if (received < receiveEnd) {
        received += in.read(target.window(received, receiveEnd));
      }
      settle(
          sent + received > before, sent < sendEnd ? out : null, received < receiveEnd ? in : null);
    }
  }

  void close() {
    Sockets.closeQuietly(selector);
    channels.forEach(Sockets::closeQuietly);
  }

  private Map<Integer, Pipe> open(Map<Integer, SocketChannel> lane) throws IOException {
    Map<Integer, Pipe> opened = new HashMap<>();
    for (Map.Entry<Integer, SocketChannel> peer : lane.entrySet()) {
      channels.add(peer.getValue());
      opened.put(peer.getKey(), new Pipe(peer.getKey(), peer.getValue(), selector));
    }
    allPipes.addAll(opened.values());
    return opened;
  }

  /** Ends one turn of a loop: goes straight on after progress, spins briefly, then sleeps. */
  private void settle(boolean progressed, @Nullable Pipe writing, @Nullable Pipe reading) {
    abortCheck.check();
    boolean transferred = transfers.advance();
    if (progressed || transferred) {
      lastProgress = System.nanoTime();
    } else if (System.nanoTime() - lastProgress < Spin.NANOS) {
      Spin.once();
    } else {
      sleep(writing, reading);
    }
  }

  private void sleep(@Nullable Pipe writing, @Nullable Pipe reading) {
    allPipes.forEach(Pipe::stopWaiting);
    transfers.await();
    if (writing != null) {
      writing.await(SelectionKey.OP_WRITE);
    }
    if (reading != null) {
      reading.await(SelectionKey.OP_READ);
    }
    try {
      selector.select(key -> {}, POLL_MILLIS);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
