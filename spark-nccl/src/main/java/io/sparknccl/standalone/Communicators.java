package io.sparknccl.standalone;

import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.nccl.GpuStack;
import io.sparknccl.internal.settings.TcpOptions;
import io.sparknccl.internal.tcp.TcpBackend;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * Makes communicators without Spark. NCCL ones use plain CUDA memory and need no cuDF, whose
 * allocator serves one GPU for each process. Instances are immutable.
 *
 * <pre>{@code
 * // In one process, which sends id.toBytes() to the others:
 * CommunicatorId id = Communicators.defaults().newId(address, size);
 * // In each:
 * try (Communicator comm = Communicators.defaults().joinNccl(bytes, rank, size, device)) {
 *   comm.allReduce(gradient, ReduceOp.SUM);
 * }
 * }</pre>
 *
 * <p>Closing is collective: it waits for all ranks, and throws if their calls differed or any
 * failed. Results count once it has returned. Ranks of one process may be closed one after another,
 * and the last one waits.
 */
public final class Communicators {
  private static final Duration LONGEST_TIMEOUT = Duration.ofDays(365);

  private final Duration timeout;
  private final TcpOptions tcp;

  private Communicators(Duration timeout, TcpOptions tcp) {
    this.timeout = timeout;
    this.tcp = tcp;
  }

  /** A timeout of five minutes, and TCP's algorithm chosen by size. */
  public static Communicators defaults() {
    return new Communicators(Duration.ofMinutes(5), TcpOptions.DEFAULT);
  }

  /** Sets the longest that a rank waits for the others: to join, in one call, or to close. */
  public Communicators withTimeout(Duration limit) {
    if (limit.compareTo(Duration.ofMillis(1)) < 0 || limit.compareTo(LONGEST_TIMEOUT) > 0) {
      throw new IllegalArgumentException("Invalid timeout " + limit + ": use 1 ms to 365 days.");
    }
    return new Communicators(limit, tcp);
  }

  /** Makes TCP use its ring at every size. All ranks must choose alike. */
  public Communicators withTcpRing() {
    return new Communicators(
        timeout, new TcpOptions(TcpOptions.Algorithm.RING, tcp.treeArity(), tcp.streams()));
  }

  /** Makes TCP use a tree at every size. All ranks must choose alike. */
  public Communicators withTcpTree(int arity) {
    return new Communicators(
        timeout, new TcpOptions(TcpOptions.Algorithm.TREE, arity, tcp.streams()));
  }

  /**
   * Starts to expect the ranks of one communicator, which have the timeout to join.
   *
   * @param address of this machine, which all ranks can reach
   */
  public CommunicatorId newId(InetAddress address, int size) {
    checkRank(0, size);
    return new CommunicatorId(address, size, timeout);
  }

  /** Joins on NCCL, on a CUDA device, and waits for the other ranks. */
  public Communicator joinNccl(byte[] id, int rank, int size, int device) {
    checkRank(rank, size);
    return join(Contact.parse(id), rank, size, GpuStack.withPlainMemory(device));
  }

  /** Joins on TCP, and waits for the other ranks. */
  public Communicator joinTcp(byte[] id, int rank, int size) {
    checkRank(rank, size);
    Contact contact = Contact.parse(id);
    return join(contact, rank, size, tcpAt(contact.localAddress()));
  }

  /**
   * Returns all ranks in this process, rank i on {@code devices[i]}. Give each a thread, or drive
   * them from one with {@link Communicator#async}.
   */
  public List<Communicator> allNccl(int... devices) {
    checkRank(0, devices.length);
    return LocalRanks.join(
        Arrays.stream(devices).<Backend>mapToObj(GpuStack::withPlainMemory).toList(), timeout);
  }

  /** As {@link #allNccl}, on TCP over loopback. */
  public List<Communicator> allTcp(int size) {
    checkRank(0, size);
    return LocalRanks.join(
        Collections.nCopies(size, tcpAt(InetAddress.getLoopbackAddress())), timeout);
  }

  private Communicator join(Contact contact, int rank, int size, Backend backend) {
    Membership membership = new Membership(contact, rank, timeout);
    return membership.join(size, backend, membership::leave);
  }

  private Backend tcpAt(InetAddress address) {
    return new TcpBackend(new InetSocketAddress(address, 0), 0, address.getHostAddress(), tcp);
  }

  private static void checkRank(int rank, int size) {
    if (size < 1) {
      throw new IllegalArgumentException(
          "Invalid size " + size + ": a communicator has at least one rank.");
    }
    if (rank < 0 || rank >= size) {
      throw new IllegalArgumentException(
          "Invalid rank " + rank + ": the ranks are 0 to " + (size - 1) + ".");
    }
  }
}
