package io.sparknccl.standalone;

import static java.util.Objects.requireNonNull;

import io.sparknccl.CollectiveException;
import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Backend;
import io.sparknccl.internal.rendezvous.Daemons;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** All ranks of a communicator in this process, where one thread may have to close them all. */
final class LocalRanks {
  private final CommunicatorId id;
  private final int size;
  private final List<CompletableFuture<Void>> leaving = new ArrayList<>();

  private LocalRanks(CommunicatorId id, int size) {
    this.id = id;
    this.size = size;
  }

  static List<Communicator> join(List<Backend> backends, Duration timeout) {
    int size = backends.size();
    LocalRanks ranks =
        new LocalRanks(new CommunicatorId(InetAddress.getLoopbackAddress(), size, timeout), size);
    Contact contact = Contact.parse(ranks.id.toBytes());
    List<CompletableFuture<Communicator>> joining = new ArrayList<>();
    try {
      for (Backend backend : backends) {
        Membership membership = new Membership(contact, joining.size(), timeout);
        joining.add(
            CompletableFuture.supplyAsync(
                () -> membership.join(size, backend, () -> ranks.leave(membership)),
                LocalRanks::start));
      }
      return awaitAll(joining);
    } catch (RuntimeException e) {
      // Closing the id fails the ranks that did join, and they release everything as they leave.
      joining.forEach(
          joined ->
              start(
                  () ->
                      Optional.ofNullable(joined.exceptionally(failed -> null).join())
                          .ifPresent(Communicator::close)));
      ranks.id.close();
      throw e;
    }
  }

  /** Only the last rank to close waits for the verdict. */
  private synchronized void leave(Membership membership) {
    leaving.add(CompletableFuture.runAsync(membership::leave, LocalRanks::start));
    if (leaving.size() == size) {
      try (id) {
        awaitAll(leaving);
      }
    }
  }

  private static <T> List<T> awaitAll(List<CompletableFuture<T>> futures) {
    try {
      CompletableFuture.allOf(futures.toArray(CompletableFuture<?>[]::new)).join();
      return futures.stream().map(CompletableFuture::join).toList();
    } catch (java.util.concurrent.CompletionException e) {
      Throwable cause = requireNonNull(e.getCause());
      throw new CollectiveException(String.valueOf(cause.getMessage()), cause);
    }
  }

  private static void start(Runnable work) {
    Daemons.start("spark-nccl-local-rank", work);
  }
}
