package io.sparknccl.internal.tcp;

/**
 * Adds floats and doubles, which is most of what gradients need. The JIT compiler vectorises loops
 * over arrays and not over buffers, so copying <i>tiles</i> to arrays and back halves the time. One
 * thread at a time uses it, and no range may cross a chunk of its memory.
 */
final class Adder {
  /** Two tiles stay in the first-level cache. */
  private static final int TILE = 1024;

  private final double[] doubleSums = new double[TILE];
  private final double[] doubleTerms = new double[TILE];
  private final float[] floatSums = new float[TILE];
  private final float[] floatTerms = new float[TILE];

  void addDoubles(HostView c, long cAt, HostView a, long aAt, HostView b, long bAt, int bytes) {
    for (int done = 0; done < bytes; done += TILE * Double.BYTES) {
      int count = Math.min(TILE, (bytes - done) / Double.BYTES);
      a.doubles(aAt + done).get(doubleSums, 0, count);
      b.doubles(bAt + done).get(doubleTerms, 0, count);
      add(doubleSums, doubleTerms, count);
      c.doubles(cAt + done).put(doubleSums, 0, count);
    }
  }

  void addFloats(HostView c, long cAt, HostView a, long aAt, HostView b, long bAt, int bytes) {
    for (int done = 0; done < bytes; done += TILE * Float.BYTES) {
      int count = Math.min(TILE, (bytes - done) / Float.BYTES);
      a.floats(aAt + done).get(floatSums, 0, count);
      b.floats(bAt + done).get(floatTerms, 0, count);
      add(floatSums, floatTerms, count);
      c.floats(cAt + done).put(floatSums, 0, count);
    }
  }

  private static void add(double[] sums, double[] terms, int count) {
    for (int i = 0; i < count; i++) {
      sums[i] += terms[i];
    }
  }

  private static void add(float[] sums, float[] terms, int count) {
    for (int i = 0; i < count; i++) {
      sums[i] += terms[i];
    }
  }
}
