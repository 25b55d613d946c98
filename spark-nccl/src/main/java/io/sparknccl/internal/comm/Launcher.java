package io.sparknccl.internal.comm;

import static java.util.Objects.requireNonNull;

import io.sparknccl.CollectiveException;
import io.sparknccl.Phase;
import io.sparknccl.internal.rendezvous.FailureException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Turns one communicator's calls into launches: it collects groups, keeps their order, holds their
 * memory, and gives each the timeout from the moment that it starts.
 */
final class Launcher {
  private final TransportThread transportThread;
  private final Health health;
  private final CallRecorder recorder;
  private final Staging staging;
  private final Supplier<String> advice;
  private final AbortCheck abortCheck = this::check;

  /** Held from the start of a group until it is queued, so that threads' calls do not mix. */
  private final ReentrantLock order = new ReentrantLock();

  private final List<CallPlan> group = new ArrayList<>();
  private int depth;
  private boolean used;
  private volatile @Nullable Running running;
  private volatile boolean closed;

  private record Running(long startNanos, Supplier<String> description) {}

  Launcher(TransportThread transportThread, Health health, CallRecorder recorder) {
    this.transportThread = transportThread;
    this.health = health;
    this.recorder = recorder;
    this.advice = transportThread.backend()::connectionAdvice;
    this.staging = new Staging(transportThread.backend(), health.meter());
  }

  /** Launches a call and waits for it, or adds it to this thread's open group. */
  void call(CallPlan plan) {
    group(() -> group.add(plan));
  }

  void group(Runnable calls) {
    Completion completion = collect(calls, transportThread::runSoon);
    if (completion != null) {
      await(completion, Long.MAX_VALUE);
    }
  }

  Completion async(Runnable calls) {
    checkNoGroup("async");
    return requireNonNull(collect(calls, transportThread::enqueue));
  }

  /** Runs something on the transport's thread, in order with the launches, and waits for it. */
  void run(String what, BiConsumer<Transport, AbortCheck> action) {
    checkNoGroup(what);
    Completion completion;
    order.lock();
    try {
      checkOpen();
      completion =
          submit(
              transportThread::runSoon,
              () -> what,
              () -> action.accept(transportThread.transport(), abortCheck),
              List.of());
    } finally {
      order.unlock();
    }
    await(completion, Long.MAX_VALUE);
  }

  /**
   * Undoes something on the transport's thread, after the queued launches, and then releases its
   * memory. It also runs once the communicator has failed or closed, and never throws.
   */
  void undo(String what, Consumer<Transport> action, Memory held) {
    undo(what, transportThread::enqueue, action, held::release);
  }

  private void undo(
      String what, Consumer<Runnable> executor, Consumer<Transport> action, Runnable release) {
    Completion completion = new Completion();
    Runnable job =
        () -> {
          try {
            action.accept(transportThread.transport());
          } catch (RuntimeException e) {
            health.fail(what, e);
          } finally {
            release.run();
          }
        };
    try {
      executor.accept(() -> completion.run(job));
    } catch (FailureException stopped) {
      // The transport has taken with it whatever there was to undo.
      release.run();
      return;
    }
    try {
      completion.await(abortCheck);
    } catch (FailureException expected) {
      // The job still runs, and the next call reports the failure.
    }
  }

  /** Returns whether the launch has finished in that time. */
  boolean await(Completion completion, long nanos) {
    try {
      return completion.await(abortCheck, nanos);
    } catch (FailureException e) {
      throw health.explain(e);
    }
  }

  void checkOpen() {
    try {
      check();
    } catch (FailureException e) {
      throw health.explain(e);
    }
    if (closed) {
      throw new CollectiveException("Cannot use this communicator: it is closed.");
    }
  }

  /** Refuses what needs a result at once, which a group's calls do not have. */
  void checkNoGroup(String what) {
    if (order.isHeldByCurrentThread() && depth > 0) {
      throw new IllegalStateException("Cannot call " + what + " inside a group.");
    }
  }

  /** Refuses further calls, and waits for those that are queued. A failure stays in the health. */
  void close() {
    checkNoGroup("close");
    order.lock();
    try {
      closed = true;
      if (used) {
        // It waits in the queue, since a launch that has failed may still be using the area.
        undo("close", transportThread::runSoon, transport -> {}, staging::release);
      }
    } finally {
      order.unlock();
    }
  }

  /** Returns null where an outer group will launch the calls. */
  private @Nullable Completion collect(Runnable calls, Consumer<Runnable> executor) {
    order.lock();
    int start = group.size();
    boolean keep = false;
    try {
      checkOpen();
      depth++;
      try {
        calls.run();
      } finally {
        depth--;
      }
      keep = depth > 0;
      return keep ? null : launch(executor);
    } finally {
      if (!keep) {
        group.subList(start, group.size()).clear();
      }
      order.unlock();
    }
  }

  private Completion launch(Consumer<Runnable> executor) {
    List<Memory> held = new ArrayList<>();
    Launch launch;
    try {
      for (CallPlan plan : group) {
        plan.steps().forEach(step -> step.forEachRegion(region -> hold(region.memory(), held)));
      }
      launch = recorder.record(group);
    } catch (RuntimeException e) {
      held.forEach(Memory::release);
      throw e;
    }
    Runnable work =
        () -> {
          if (health.isStrict()) {
            StrictCallCheck.run(launch, steps -> staging.launch(steps, this::transport));
          }
          // NCCL drops empty steps on its own rank only. The log has them, so ranks still must
          // agree.
          launch.steps().removeIf(step -> step.bytes() == 0);
          if (!launch.steps().isEmpty()) {
            staging.launch(launch.steps(), this::transport);
          }
        };
    return submit(executor, launch.description(), work, held);
  }

  private void transport(List<Step> steps) {
    long start = System.nanoTime();
    transportThread.transport().launch(steps, abortCheck);
    long bytes = 0;
    for (Step step : steps) {
      bytes += step.bytes();
    }
    health.meter().add(Phase.COLLECTIVE, start, bytes);
  }

  private void hold(Memory memory, List<Memory> held) {
    retain(memory);
    held.add(memory);
  }

  /** Takes a reference to memory that this communicator can use. */
  void retain(Memory memory) {
    if (!(memory instanceof ArrayMemory) && !transportThread.backend().reaches(memory)) {
      throw new IllegalArgumentException(
          "Invalid buffer: it belongs to another back end or another device.");
    }
    memory.retain();
  }

  private Completion submit(
      Consumer<Runnable> executor, Supplier<String> description, Runnable work, List<Memory> held) {
    Completion completion = new Completion();
    try {
      executor.accept(() -> completion.run(() -> perform(description, work, held)));
    } catch (FailureException e) {
      held.forEach(Memory::release);
      throw health.explain(health.fail(e));
    }
    used = true;
    return completion;
  }

  private void perform(Supplier<String> description, Runnable work, List<Memory> held) {
    running = new Running(System.nanoTime(), description);
    try {
      health.check();
      work.run();
    } catch (RuntimeException | Error e) {
      throw health.fail(description.get(), e);
    } finally {
      running = null;
      held.forEach(Memory::release);
    }
  }

  private void check() {
    Running now = running;
    if (now == null) {
      health.check();
    } else {
      health.check(now.startNanos(), now.description(), advice);
    }
  }
}
