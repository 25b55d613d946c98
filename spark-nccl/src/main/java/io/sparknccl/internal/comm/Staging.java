package io.sparknccl.internal.comm;

import static java.util.Objects.requireNonNull;

import io.sparknccl.Phase;
import java.util.Collection;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Lets steps use Java arrays, by standing an area of the back end's memory in for them. One launch
 * at a time uses it.
 */
final class Staging {
  private static final long KEPT_BYTES = 256L << 20;
  private static final long ALIGNMENT = 256;

  private final Backend backend;
  private final Meter meter;
  private @Nullable Memory area;
  private long capacity;

  Staging(Backend backend, Meter meter) {
    this.meter = meter;
    this.backend = backend;
  }

  /** Copies the arrays in, launches the steps on the copies, and copies the results out. */
  void launch(List<Step> steps, Consumer<List<Step>> launcher) {
    IdentityHashMap<Object, Span> spans = new IdentityHashMap<>(4);
    for (Step step : steps) {
      step.forEachRegion(
          region -> {
            if (region.memory() instanceof ArrayMemory array) {
              spans.computeIfAbsent(array.values(), values -> new Span()).cover(region);
            }
          });
    }
    if (spans.isEmpty()) {
      launcher.accept(steps);
      return;
    }
    Memory memory = reserve(spans.values());
    UnaryOperator<Region> standIn =
        region ->
            region.memory() instanceof ArrayMemory array
                ? requireNonNull(spans.get(array.values())).standIn(region, memory)
                : region;
    steps.forEach(step -> copy(step.source(), standIn, Phase.UPLOAD, memory::copyFrom));
    launcher.accept(steps.stream().map(step -> step.withRegions(standIn)).toList());
    steps.forEach(step -> copy(step.target(), standIn, Phase.DOWNLOAD, memory::copyTo));
    if (capacity > KEPT_BYTES) {
      release();
    }
  }

  synchronized void release() {
    if (area != null) {
      area.close();
    }
    area = null;
    capacity = 0;
  }

  private synchronized Memory reserve(Collection<Span> spans) {
    long bytes = 0;
    for (Span span : spans) {
      span.place = bytes;
      bytes += (span.end - span.start + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    }
    if (area == null || bytes > capacity) {
      release();
      area = backend.allocate(bytes);
      capacity = bytes;
    }
    return area;
  }

  private void copy(
      @Nullable Region region, UnaryOperator<Region> standIn, Phase phase, Copier copier) {
    if (region != null && region.memory() instanceof ArrayMemory array) {
      long start = System.nanoTime();
      int width = HostArrays.width(array.values());
      int index = (int) (region.offset() / width);
      copier.copy(
          standIn.apply(region).offset(), array.values(), index, (int) (region.bytes() / width));
      meter.add(phase, start, region.bytes());
    }
  }

  private interface Copier {
    void copy(long offset, Object array, int index, int count);
  }

  /** The bytes of one array that a launch uses, and their place in the area. */
  private static final class Span {
    long start = Long.MAX_VALUE;
    long end;
    long place;

    void cover(Region region) {
      start = Math.min(start, region.offset());
      end = Math.max(end, region.offset() + region.bytes());
    }

    Region standIn(Region region, Memory area) {
      return new Region(area, place + region.offset() - start, region.bytes());
    }
  }
}
