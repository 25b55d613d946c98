package io.sparknccl.standalone;

import static java.util.Objects.requireNonNull;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.nccl.GpuRoster;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.rendezvous.Member;
import io.sparknccl.internal.rendezvous.RendezvousServer;
import io.sparknccl.internal.rendezvous.Round;
import io.sparknccl.internal.rendezvous.Secret;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;

/**
 * The meeting point of one communicator's ranks: a small server that checks that their calls agree
 * and tells all of the first failure. Keep it open until the ranks have closed their communicators.
 */
public final class CommunicatorId implements AutoCloseable {
  static final String SIZE = "size";
  static final String BACKEND = "backend";

  private final RendezvousServer server;
  private final Contact contact;

  CommunicatorId(InetAddress address, int size, Duration timeout) {
    if (address.isAnyLocalAddress()) {
      throw new IllegalArgumentException(
          "Invalid address " + address + ": give one that the ranks can reach.");
    }
    Secret secret = Secret.random();
    try {
      this.server = new RendezvousServer(new InetSocketAddress(address, 0), secret);
    } catch (IOException e) {
      throw new CollectiveException("Cannot listen on " + address + ": " + e.getMessage(), e);
    }
    Round round = server.open(size, timeout, roster -> objection(size, roster));
    this.contact = new Contact(new InetSocketAddress(address, server.port()), round.id(), secret);
  }

  /** What ranks join with. It holds the group's secret, so send it only to them. */
  public byte[] toBytes() {
    return contact.toBytes();
  }

  /** Fails any communicator that is still open. Closing twice does nothing. */
  @Override
  public void close() {
    server.close();
  }

  private static Optional<String> objection(int size, Map<Member, Map<String, String>> roster) {
    String backend = requireNonNull(roster.values().iterator().next().get(BACKEND));
    for (Map.Entry<Member, Map<String, String>> rank : roster.entrySet()) {
      Map<String, String> facts = rank.getValue();
      if (!Integer.toString(size).equals(facts.get(SIZE)) || !backend.equals(facts.get(BACKEND))) {
        return Optional.of(
            "Cannot start: %s joined as one of %s on %s, but the id is for %d, and rank 0 is on %s."
                .formatted(rank.getKey(), facts.get(SIZE), facts.get(BACKEND), size, backend));
      }
    }
    return backend.equals(GpuStack.NAME) ? new GpuRoster().objection(roster) : Optional.empty();
  }
}
