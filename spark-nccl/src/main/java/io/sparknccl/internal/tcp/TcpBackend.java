package io.sparknccl.internal.tcp;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.comm.Memory;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Secret;
import io.sparknccl.internal.rendezvous.Sockets;
import io.sparknccl.internal.settings.Settings;
import io.sparknccl.internal.settings.TcpOptions;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.util.List;
import java.util.Map;

/** The TCP back end of one rank. */
public final class TcpBackend implements Backend {
  public static final String NAME = Settings.TCP;

  private final InetSocketAddress bindAddress;
  private final int portRetries;
  private final String host;
  private final TcpOptions options;

  /**
   * @param host the name or address by which other ranks reach {@code bindAddress}
   * @param portRetries how many later ports to try if a fixed one is taken
   */
  public TcpBackend(
      InetSocketAddress bindAddress, int portRetries, String host, TcpOptions options) {
    this.bindAddress = bindAddress;
    this.portRetries = portRetries;
    this.host = host;
    this.options = options;
  }

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public boolean needsOwnThread() {
    return false;
  }

  @Override
  public Map<String, String> facts() {
    return Map.of();
  }

  @Override
  public String connectionAdvice() {
    return "Ranks must reach each other at their executors' addresses; behind a firewall, set spark.nccl.tcp.port.";
  }

  @Override
  public Memory allocate(long bytes) {
    return new HostMemory(bytes);
  }

  @Override
  public boolean reaches(Memory memory) {
    return memory instanceof HostMemory;
  }

  @Override
  public Connector prepare(int rank, int size, Secret secret, Exchange exchange) {
    ServerSocketChannel listener;
    try {
      listener = Sockets.listen(bindAddress, portRetries);
    } catch (IOException e) {
      throw new UncheckedIOException("Cannot listen on " + bindAddress + ": " + e.getMessage(), e);
    }
    try {
      String own = listener.socket().getLocalPort() + " " + host + " " + options;
      List<InetSocketAddress> addresses =
          exchange.exchange(own.getBytes(UTF_8)).stream().map(offer -> parse(rank, offer)).toList();
      return abortCheck ->
          new TcpTransport(
              rank,
              size,
              options,
              new Streams(
                  Mesh.connect(rank, addresses, options.streams(), listener, secret, abortCheck)));
    } catch (RuntimeException e) {
      Sockets.closeQuietly(listener);
      throw e;
    }
  }

  private InetSocketAddress parse(int rank, ByteBuffer offer) {
    String[] words = UTF_8.decode(offer).toString().split(" ", 3);
    if (!words[2].equals(options.toString())) {
      throw new FailureException(
          Failure.Kind.REFUSED,
          "Cannot start: rank %d has %s, but another rank has %s. Give all ranks the same TCP options."
              .formatted(rank, options, words[2]));
    }
    return new InetSocketAddress(words[1], Integer.parseInt(words[0]));
  }
}
