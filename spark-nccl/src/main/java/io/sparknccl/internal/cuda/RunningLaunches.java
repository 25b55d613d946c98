package io.sparknccl.internal.cuda;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Keeps apart NCCL's launches and the CUDA calls that wait for every running kernel: cudaMalloc,
 * cudaFree and pinning. Where one thread drives several ranks, such a call between two launches
 * would wait for the first, which waits for the second. Thread-safe.
 */
public final class RunningLaunches {
  public static final RunningLaunches OF_PROCESS = new RunningLaunches();

  private final List<Runnable> deferred = new ArrayList<>();
  private int running;

  /** Runs a launch, which has ended on the GPU when it returns or throws. */
  public void run(Runnable launch) {
    synchronized (this) {
      running++;
    }
    try {
      launch.run();
    } finally {
      leave();
    }
  }

  /** Makes such a call unless a launch is running. None starts meanwhile. */
  public synchronized <T> Optional<T> unlessRunning(Supplier<T> call) {
    return running == 0 ? Optional.of(call.get()) : Optional.empty();
  }

  /** Makes such a call now, or once no launch is running. */
  public synchronized void afterwards(Runnable call) {
    if (running == 0) {
      call.run();
    } else {
      deferred.add(call);
    }
  }

  private synchronized void leave() {
    running--;
    while (running == 0 && !deferred.isEmpty()) {
      try {
        deferred.remove(deferred.size() - 1).run();
      } catch (RuntimeException e) {
        System.getLogger(RunningLaunches.class.getName())
            .log(System.Logger.Level.WARNING, "Cannot free GPU memory", e);
      }
    }
  }
}
