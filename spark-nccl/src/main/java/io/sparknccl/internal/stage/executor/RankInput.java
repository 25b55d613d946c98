package io.sparknccl.internal.stage.executor;

import io.sparknccl.Communicator;
import io.sparknccl.internal.comm.Meter;
import java.util.Iterator;
import java.util.function.Consumer;

/**
 * What a rank works with.
 *
 * @param pieces of the partitions that it owns, in the input's order
 * @param threads how many it may keep busy
 * @param log takes lines for the driver's log
 */
public record RankInput<T>(
    BackendProvider backend,
    Communicator communicator,
    Iterator<T> pieces,
    int threads,
    Meter meter,
    Consumer<String> log) {}
