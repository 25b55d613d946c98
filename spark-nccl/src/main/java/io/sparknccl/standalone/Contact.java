package io.sparknccl.standalone;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.rendezvous.Secret;
import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** The contents of a {@link CommunicatorId}'s bytes. */
record Contact(InetSocketAddress server, long round, Secret secret) {
  private static final int FIXED_BYTES = Long.BYTES + Character.BYTES + Secret.BYTES;

  static Contact parse(byte[] id) {
    ByteBuffer bytes = ByteBuffer.wrap(id);
    try {
      long round = bytes.getLong();
      int port = bytes.getChar();
      Secret secret = Secret.read(bytes);
      InetAddress address =
          InetAddress.getByAddress(Arrays.copyOfRange(id, FIXED_BYTES, id.length));
      return new Contact(new InetSocketAddress(address, port), round, secret);
    } catch (BufferUnderflowException | UnknownHostException e) {
      throw new IllegalArgumentException(
          "Invalid id of " + id.length + " bytes: use CommunicatorId.toBytes.", e);
    }
  }

  byte[] toBytes() {
    byte[] address = server.getAddress().getAddress();
    ByteBuffer bytes = ByteBuffer.allocate(FIXED_BYTES + address.length);
    secret.write(bytes.putLong(round).putChar((char) server.getPort()));
    return bytes.put(address).array();
  }

  /** This machine's address on the route to the server, which other ranks can reach too. */
  InetAddress localAddress() {
    // Connecting a datagram socket picks a route and sends nothing.
    try (DatagramSocket probe = new DatagramSocket()) {
      probe.connect(server);
      return probe.getLocalAddress();
    } catch (IOException e) {
      throw new CollectiveException("Cannot find a route to " + server + ": " + e.getMessage(), e);
    }
  }
}
