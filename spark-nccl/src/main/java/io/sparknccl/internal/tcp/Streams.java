package io.sparknccl.internal.tcp;

import io.sparknccl.internal.comm.AbortCheck;
import io.sparknccl.internal.rendezvous.Daemons;
import io.sparknccl.internal.rendezvous.Sockets;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntConsumer;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The parallel paths of the ring. One thread cannot fill a fast link, because it spends its time in
 * the kernel's copies, so each <i>stream</i> has its own connections, scratch memory and thread.
 * Stream 0 is the caller's, and is the only one that reaches every rank.
 */
final class Streams {
  /** A wire and its scratch memory. */
  record Stream(Wire wire, Scratch scratch) {}

  private final List<Stream> streams = new ArrayList<>();
  private final ExecutorService helpers =
      Executors.newCachedThreadPool(body -> Daemons.create("spark-nccl-tcp-stream", body));

  /**
   * @param lanes as {@link Mesh#connect} returns them
   */
  Streams(List<Map<Integer, SocketChannel>> lanes) {
    try {
      for (Map<Integer, SocketChannel> lane : lanes.subList(Mesh.FIRST_STREAM, lanes.size())) {
        Map<Integer, SocketChannel> transfers =
            streams.isEmpty() ? lanes.get(Mesh.TRANSFERS) : Map.of();
        streams.add(new Stream(new Wire(lane, transfers), new Scratch()));
      }
    } catch (RuntimeException e) {
      close();
      lanes.forEach(lane -> lane.values().forEach(Sockets::closeQuietly));
      throw e;
    }
  }

  Stream main() {
    return streams.get(0);
  }

  int count() {
    return streams.size();
  }

  /** Runs the work on the first {@code used} streams at once. None is running when it ends. */
  void run(int used, AbortCheck abortCheck, ObjIntConsumer<Stream> work) {
    if (used == 1) {
      work.accept(main(), 0);
      return;
    }
    AtomicReference<@Nullable RuntimeException> failure = new AtomicReference<>();
    AbortCheck shared =
        () -> {
          abortCheck.check();
          RuntimeException first = failure.get();
          if (first != null) {
            throw first;
          }
        };
    AtomicInteger running = new AtomicInteger(used);
    IntConsumer runStream =
        index -> {
          try {
            streams.get(index).wire().watchWith(shared);
            work.accept(streams.get(index), index);
            if (index == 0) {
              // A peer may need a transfer of this launch before it can enter the collective.
              main().wire().transferUntil(() -> running.get() == 1);
            }
          } catch (RuntimeException e) {
            failure.compareAndSet(null, e);
          } finally {
            running.decrementAndGet();
          }
        };
    CompletableFuture<?>[] others =
        IntStream.range(1, used)
            .mapToObj(index -> CompletableFuture.runAsync(() -> runStream.accept(index), helpers))
            .toArray(CompletableFuture<?>[]::new);
    try {
      runStream.accept(0);
    } finally {
      CompletableFuture.allOf(others).join();
      streams.forEach(stream -> stream.wire().watchWith(() -> {}));
      main().wire().watchWith(abortCheck);
    }
    shared.check();
  }

  void close() {
    helpers.shutdown();
    for (Stream stream : streams) {
      stream.wire().close();
      stream.scratch().close();
    }
  }
}
