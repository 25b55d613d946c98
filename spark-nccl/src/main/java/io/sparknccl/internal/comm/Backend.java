package io.sparknccl.internal.comm;

import io.sparknccl.internal.rendezvous.Secret;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;

/** A back end, ready for use by one rank. Thread-safe. */
public interface Backend {
  /** Gives a few bytes to all ranks, and returns every rank's, in rank order. */
  @FunctionalInterface
  interface Exchange {
    List<ByteBuffer> exchange(byte[] offer);
  }

  /** Makes a transport, on the thread that will use it. */
  @FunctionalInterface
  interface Connector {
    Transport connect(AbortCheck abortCheck);
  }

  String name();

  /** Whether a transport must be made, used and closed on one thread. */
  boolean needsOwnThread();

  /** What the driver checks before any rank connects. */
  Map<String, String> facts();

  /** What to look at when ranks cannot reach each other. */
  String connectionAdvice();

  Memory allocate(long bytes);

  /** Whether this back end's transports can move that memory. */
  boolean reaches(Memory memory);

  /**
   * Agrees with the other ranks on how to meet. Every rank calls {@code exchange} once.
   *
   * @param secret known to these ranks, for this transport alone
   */
  Connector prepare(int rank, int size, Secret secret, Exchange exchange);
}
