package io.sparknccl.internal.comm;

import static io.sparknccl.internal.comm.TypedBuffer.typed;
import static java.util.Objects.requireNonNull;

import io.sparknccl.Buffer;
import io.sparknccl.Communicator;
import io.sparknccl.ElementType;
import io.sparknccl.ReduceOp;
import io.sparknccl.internal.rendezvous.CallLog;
import io.sparknccl.internal.rendezvous.Failure;
import io.sparknccl.internal.rendezvous.FailureException;
import io.sparknccl.internal.rendezvous.Secret;
import java.util.List;
import java.util.OptionalInt;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** The one implementation of {@link Communicator}: a round's use of an {@link TransportThread}. */
public final class CheckedCommunicator implements Communicator {
  private static final long MAX_BUFFER_BYTES = 1L << 44;

  private final TransportThread transportThread;
  private final Health health;
  private final CallRecorder recorder;
  private final Secret secret;
  private final Runnable afterClose;
  private final CallPlanner planner;
  private final Launcher launcher;
  private final Resources resources = new Resources();
  private final AtomicInteger splits = new AtomicInteger();
  private final AtomicBoolean closed = new AtomicBoolean();

  /**
   * @param secret shared by the ranks, for this round alone
   * @param afterClose runs once, when the communicator has been closed
   */
  public CheckedCommunicator(
      TransportThread transportThread,
      Health health,
      int size,
      CallLog log,
      Secret secret,
      Runnable afterClose) {
    this(
        transportThread,
        health,
        CallRecorder.ofRound(log, health.member().rank(), size),
        secret,
        afterClose);
  }

  private CheckedCommunicator(
      TransportThread transportThread,
      Health health,
      CallRecorder recorder,
      Secret secret,
      Runnable afterClose) {
    this.transportThread = transportThread;
    this.health = health;
    this.recorder = recorder;
    this.secret = secret;
    this.afterClose = afterClose;
    this.planner = new CallPlanner(recorder.rank(), recorder.size());
    this.launcher = new Launcher(transportThread, health, recorder);
  }

  public TransportThread transportThread() {
    return transportThread;
  }

  /**
   * Ties something in the transport, such as a registration, to memory: the memory outlives it, and
   * closing the memory or this communicator ends it.
   *
   * @param begin runs now, as {@link #run} does, and returns what ends it
   * @param onEnd runs when it is no longer there to be used
   * @return what ends it sooner
   */
  public Runnable attach(
      String what,
      Memory memory,
      BiFunction<Transport, AbortCheck, Consumer<Transport>> begin,
      Runnable onEnd) {
    AtomicReference<Consumer<Transport>> end = new AtomicReference<>(transport -> {});
    launcher.checkNoGroup(what);
    launcher.retain(memory);
    // One entry, reached from three sides. Whichever is first also clears the other two.
    Resources once = new Resources();
    once.add(
        () -> {
          onEnd.run();
          launcher.undo(what, transport -> requireNonNull(end.get()).accept(transport), memory);
        });
    once.add(resources.add(once::close));
    once.add(memory.attachments().add(once::close));
    try {
      run(what, (transport, abortCheck) -> end.set(begin.apply(transport, abortCheck)));
    } catch (RuntimeException e) {
      once.close();
      throw e;
    }
    return once::close;
  }

  /** Runs something on the transport's thread, in order with the calls, and waits for it. */
  public void run(String what, BiConsumer<Transport, AbortCheck> action) {
    launcher.run(what, action);
  }

  /** Refuses, inside a group, something that needs its results at once. */
  public void checkNoGroup(String what) {
    launcher.checkNoGroup(what);
  }

  @Override
  public int rank() {
    return recorder.rank();
  }

  @Override
  public int size() {
    return recorder.size();
  }

  @Override
  public String backend() {
    return transportThread.backend().name();
  }

  @Override
  public Buffer allocate(ElementType type, long count) {
    return allocate(type, count, transportThread.backend()::allocate);
  }

  /** As {@link #allocate(ElementType, long)}, from another source of memory. */
  public TypedBuffer allocate(ElementType type, long count, LongFunction<Memory> allocator) {
    if (count < 0 || count > MAX_BUFFER_BYTES / type.bytes()) {
      throw new IllegalArgumentException("Invalid count " + count + " for a buffer.");
    }
    checkHealth();
    long bytes = count * type.bytes();
    Memory memory = allocator.apply(bytes);
    return new TypedBuffer(
        new Region(memory, 0, bytes), type, resources.add(memory::close), health.meter());
  }

  @Override
  public Buffer wrap(double[] values) {
    return TypedBuffer.wrap(values, ElementType.FLOAT64);
  }

  @Override
  public Buffer wrap(float[] values) {
    return TypedBuffer.wrap(values, ElementType.FLOAT32);
  }

  @Override
  public Buffer wrap(long[] values) {
    return TypedBuffer.wrap(values, ElementType.INT64);
  }

  @Override
  public Buffer wrap(int[] values) {
    return TypedBuffer.wrap(values, ElementType.INT32);
  }

  @Override
  public Buffer wrap(short[] values) {
    return TypedBuffer.wrap(values, ElementType.FLOAT16);
  }

  @Override
  public Buffer wrap(byte[] values) {
    return TypedBuffer.wrap(values, ElementType.INT8);
  }

  @Override
  public void allReduce(Buffer send, Buffer receive, ReduceOp op) {
    launcher.call(planner.allReduce(typed(send), typed(receive), op));
  }

  @Override
  public void reduce(Buffer send, @Nullable Buffer receive, ReduceOp op, int root) {
    launcher.call(planner.reduce(typed(send), receive, op, root));
  }

  @Override
  public void reduceScatter(Buffer send, Buffer receive, ReduceOp op) {
    launcher.call(planner.reduceScatter(typed(send), typed(receive), op));
  }

  @Override
  public void broadcast(@Nullable Buffer send, Buffer receive, int root) {
    launcher.call(planner.broadcast(send, typed(receive), root));
  }

  @Override
  public void allGather(Buffer send, Buffer receive) {
    launcher.call(planner.allGather(typed(send), typed(receive)));
  }

  @Override
  public void allGather(Buffer send, Buffer receive, long[] counts) {
    launcher.call(planner.allGather(typed(send), typed(receive), counts));
  }

  @Override
  public double[] allGather(double[] values) {
    double[] all = new double[gatheredLength(values.length)];
    allGather(wrap(values), wrap(all));
    return all;
  }

  @Override
  public long[] allGather(long[] values) {
    long[] all = new long[gatheredLength(values.length)];
    allGather(wrap(values), wrap(all));
    return all;
  }

  @Override
  public void gather(Buffer send, @Nullable Buffer receive, int root) {
    launcher.call(planner.gather(typed(send), receive, root));
  }

  @Override
  public void scatter(@Nullable Buffer send, Buffer receive, int root) {
    launcher.call(planner.scatter(send, typed(receive), root));
  }

  @Override
  public void allToAll(Buffer send, Buffer receive) {
    launcher.call(planner.allToAll(typed(send), typed(receive)));
  }

  @Override
  public void allToAll(Buffer send, long[] sendCounts, Buffer receive, long[] receiveCounts) {
    launcher.call(planner.allToAll(typed(send), sendCounts, typed(receive), receiveCounts));
  }

  @Override
  public void allToAll(List<Buffer> send, List<Buffer> receive) {
    launcher.call(
        planner.allToAll(
            send.stream().map(TypedBuffer::typed).toList(),
            receive.stream().map(TypedBuffer::typed).toList()));
  }

  @Override
  public void permute(Buffer send, Buffer receive, OptionalInt source, int... targets) {
    launcher.call(planner.permute(typed(send), typed(receive), source, targets));
  }

  @Override
  public void send(Buffer buffer, int peer) {
    launcher.call(planner.send(typed(buffer), peer));
  }

  @Override
  public void receive(Buffer buffer, int peer) {
    launcher.call(planner.receive(typed(buffer), peer));
  }

  @Override
  public void barrier() {
    launcher.call(planner.barrier());
  }

  @Override
  public void group(Runnable calls) {
    launcher.group(calls);
  }

  @Override
  public Future<Void> async(Runnable calls) {
    return new LaunchFuture(launcher, launcher.async(calls), this::abort);
  }

  @Override
  public Communicator split(int color, int key) {
    checkNoGroup("split");
    Split split = new Split(this, color, key);
    int serial = splits.incrementAndGet();
    Secret childSecret = secret.derive(serial).derive(color);
    CallRecorder childRecorder = recorder.child(serial + ":" + color, split.members());
    Backend backend = transportThread.backend();
    TransportThread childThread;
    try {
      Backend.Connector connector =
          backend.prepare(childRecorder.rank(), childRecorder.size(), childSecret, split::exchange);
      childThread = TransportThread.connect(backend, connector, health.deadline("split"));
    } catch (RuntimeException e) {
      throw health.explain(health.fail("split", e));
    }
    Runnable stop = () -> childThread.stop(health);
    CheckedCommunicator child =
        new CheckedCommunicator(childThread, health, childRecorder, childSecret, stop);
    child.resources.add(resources.add(child::close));
    return child;
  }

  @Override
  public void checkHealth() {
    launcher.checkOpen();
  }

  @Override
  public void abort() {
    if (!closed.get()) {
      String message = "Cannot continue: " + health.member() + " aborted the communicator.";
      health.fail(new FailureException(Failure.Kind.RANK, message));
    }
  }

  @Override
  public void close() {
    checkNoGroup("close");
    if (closed.compareAndSet(false, true)) {
      try {
        launcher.close();
        resources.close();
      } finally {
        afterClose.run();
      }
    }
  }

  private int gatheredLength(int length) {
    if ((long) length * size() > Integer.MAX_VALUE - 8) {
      throw new IllegalArgumentException(
          "Invalid allGather: %d values from each of %d ranks do not fit in an array. Use buffers."
              .formatted(length, size()));
    }
    return length * size();
  }
}
