package io.sparknccl.internal.rendezvous;

import java.io.Closeable;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.net.UnknownHostException;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;

/** Socket chores that both ends of every connection share. */
public final class Sockets {
  private static final int BACKLOG = 4096;

  private Sockets() {}

  /** Opens a non-blocking listener. */
  public static ServerSocketChannel listen(InetSocketAddress address) throws IOException {
    if (address.isUnresolved()) {
      throw new UnknownHostException("unknown host " + address.getHostString());
    }
    ServerSocketChannel listener = ServerSocketChannel.open();
    try {
      listener.bind(address, BACKLOG).configureBlocking(false);
      return listener;
    } catch (IOException | RuntimeException e) {
      closeQuietly(listener);
      throw e;
    }
  }

  /**
   * As {@link #listen(InetSocketAddress)}, trying that many later ports if a fixed one is taken.
   */
  public static ServerSocketChannel listen(InetSocketAddress first, int retries)
      throws IOException {
    int last = first.getPort() == 0 ? 0 : (int) Math.min(65535, (long) first.getPort() + retries);
    for (int port = first.getPort(); ; port++) {
      try {
        return listen(
            port == first.getPort() ? first : new InetSocketAddress(first.getAddress(), port));
      } catch (BindException e) {
        if (port >= last) {
          throw e;
        }
      }
    }
  }

  /** Starts a non-blocking connection; {@link SocketChannel#finishConnect} completes it. */
  public static SocketChannel dial(InetSocketAddress address) throws IOException {
    if (address.isUnresolved()) {
      throw new UnknownHostException("unknown host " + address.getHostString());
    }
    SocketChannel channel = SocketChannel.open();
    try {
      configure(channel).connect(address);
      return channel;
    } catch (IOException | RuntimeException e) {
      closeQuietly(channel);
      throw e;
    }
  }

  public static SocketChannel configure(SocketChannel channel) throws IOException {
    channel.configureBlocking(false);
    channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
    return channel.setOption(StandardSocketOptions.SO_KEEPALIVE, true);
  }

  public static void closeQuietly(Closeable resource) {
    try {
      resource.close();
    } catch (IOException ignored) {
      // The descriptor is released even then, and nothing more is expected of it.
    }
  }
}
