package io.sparknccl.internal.tcp;

import io.sparknccl.internal.comm.AbortCheck;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Handshake;
import io.sparknccl.internal.rendezvous.Secret;
import io.sparknccl.internal.rendezvous.Sockets;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Connects the ranks on several <i>lanes</i>. Every pair has one for transfers and one for
 * collectives, so that the two kinds of traffic never wait for each other. Neighbours on the ring
 * have one more for each further stream. The higher rank dials.
 */
final class Mesh {
  static final int TRANSFERS = 0;
  static final int FIRST_STREAM = 1;
  private static final long POLL_MILLIS = 20;

  private final int rank;
  private final List<InetSocketAddress> addresses;
  private final int lanes;
  private final Secret secret;
  private final Selector selector;
  private final Map<Integer, SocketChannel> connected = new HashMap<>();

  /** A connection in its handshake. The slot of an accepted one is unknown (-1) until the end. */
  private record Attempt(SocketChannel channel, Handshake handshake, int slot, long startNanos) {}

  private Mesh(
      int rank, List<InetSocketAddress> addresses, int lanes, Secret secret, Selector selector) {
    this.lanes = lanes;
    this.rank = rank;
    this.addresses = addresses;
    this.secret = secret;
    this.selector = selector;
  }

  /** Returns each lane's connections by peer, and closes the listener. */
  static List<Map<Integer, SocketChannel>> connect(
      int rank,
      List<InetSocketAddress> addresses,
      int streams,
      ServerSocketChannel listener,
      Secret secret,
      AbortCheck abortCheck) {
    try (listener;
        Selector selector = Selector.open()) {
      Mesh mesh = new Mesh(rank, addresses, FIRST_STREAM + streams, secret, selector);
      mesh.build(listener, abortCheck);
      return IntStream.range(0, mesh.lanes).mapToObj(mesh::lane).toList();
    } catch (IOException e) {
      throw new FailureException(Failure.Kind.CONNECTION, String.valueOf(e.getMessage()), e);
    }
  }

  /** The key of the connection to a peer on a lane. */
  private int slot(int peer, int lane) {
    return peer * lanes + lane;
  }

  private boolean isWanted(int slot) {
    int distance = Math.abs(slot / lanes - rank);
    boolean neighbour = distance == 1 || distance == addresses.size() - 1;
    return distance > 0 && (slot % lanes <= FIRST_STREAM || neighbour);
  }

  private Map<Integer, SocketChannel> lane(int lane) {
    return connected.entrySet().stream()
        .filter(entry -> entry.getKey() % lanes == lane)
        .collect(Collectors.toMap(entry -> entry.getKey() / lanes, Map.Entry::getValue));
  }

  private void build(ServerSocketChannel listener, AbortCheck abortCheck) throws IOException {
    try {
      listener.register(selector, SelectionKey.OP_ACCEPT);
      for (int slot = 0; slot < slot(rank, 0); slot++) {
        if (isWanted(slot)) {
          dial(slot);
        }
      }
      long wanted = IntStream.range(0, slot(addresses.size(), 0)).filter(this::isWanted).count();
      while (connected.size() < wanted) {
        abortCheck.check();
        selector.select(POLL_MILLIS);
        for (SelectionKey key : selector.selectedKeys()) {
          if (key.attachment() instanceof Attempt attempt) {
            advance(key, attempt);
          } else {
            accept(listener);
          }
        }
        selector.selectedKeys().clear();
        dropSilentStrangers();
      }
    } catch (IOException | RuntimeException e) {
      connected.values().forEach(Sockets::closeQuietly);
      throw e;
    } finally {
      attempts().forEach(attempt -> Sockets.closeQuietly(attempt.channel()));
    }
  }

  private void dial(int slot) throws IOException {
    Handshake handshake = Handshake.dialing(secret, slot(rank, slot % lanes));
    try {
      register(Sockets.dial(addresses.get(slot / lanes)), handshake, slot);
    } catch (IOException e) {
      throw unreachable(slot, e);
    }
  }

  private void accept(ServerSocketChannel listener) throws IOException {
    for (SocketChannel channel = listener.accept(); channel != null; channel = listener.accept()) {
      register(Sockets.configure(channel), Handshake.accepting(secret), -1);
    }
  }

  private void register(SocketChannel channel, Handshake handshake, int slot) throws IOException {
    int interest = channel.isConnectionPending() ? SelectionKey.OP_CONNECT : handshake.interest();
    channel.register(selector, interest, new Attempt(channel, handshake, slot, System.nanoTime()));
  }

  private void advance(SelectionKey key, Attempt attempt) throws IOException {
    SocketChannel channel = attempt.channel();
    try {
      if (!channel.finishConnect()) {
        return;
      }
      if (attempt.handshake().advance(channel)) {
        key.cancel();
        connected.put(attempt.slot() >= 0 ? attempt.slot() : attempt.handshake().label(), channel);
      } else {
        key.interestOps(attempt.handshake().interest());
      }
    } catch (IOException e) {
      Sockets.closeQuietly(channel);
      if (attempt.slot() >= 0) {
        throw unreachable(attempt.slot(), e);
      }
    }
  }

  private void dropSilentStrangers() {
    long now = System.nanoTime();
    for (Attempt attempt : attempts()) {
      if (attempt.slot() < 0 && now - attempt.startNanos() > Handshake.PATIENCE.toNanos()) {
        Sockets.closeQuietly(attempt.channel());
      }
    }
  }

  private List<Attempt> attempts() {
    return selector.keys().stream()
        .filter(key -> key.isValid() && key.attachment() instanceof Attempt)
        .map(key -> (Attempt) key.attachment())
        .toList();
  }

  private IOException unreachable(int slot, IOException cause) {
    int peer = slot / lanes;
    return new IOException(
        "rank " + peer + " at " + addresses.get(peer) + " is unreachable: " + cause.getMessage(),
        cause);
  }
}
