package io.sparknccl.internal.rendezvous;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** For each scope, a rank's call count, running hash and last few calls. Thread-safe. */
public final class CallLog {
  static final int HISTORY = 64;
  private static final int TRANSFER_HISTORY = 8;

  /** What ranks must agree on in one call. */
  public interface Signature {
    /** A hash that is the same in every process. */
    long fingerprint();

    String describe();
  }

  private final Map<Scope, Track> tracks = new ConcurrentHashMap<>();

  /** Folds a value into a hash, with the SplitMix64 finaliser. */
  public static long mix(long hash, long value) {
    long z = hash * 0x9e3779b97f4a7c15L + value + 1;
    z = (z ^ (z >>> 30)) * 0xbf58476d1ce4e5b9L;
    z = (z ^ (z >>> 27)) * 0x94d049bb133111ebL;
    return z ^ (z >>> 31);
  }

  public Track track(Scope scope) {
    return tracks.computeIfAbsent(scope, Track::new);
  }

  /** Returns the remembered calls that no earlier invocation returned. */
  List<Call> takeNews() {
    List<Call> news = new ArrayList<>();
    tracks.values().forEach(track -> track.takeNews(news));
    return news;
  }

  /** The calls of one scope. */
  public static final class Track {
    private final Scope scope;
    private final Signature[] signatures;
    private final long[] hashes;
    private long count;
    private long hash;
    private long taken;

    private Track(Scope scope) {
      this.scope = scope;
      this.hashes = new long[scope.isTransfer() ? TRANSFER_HISTORY : HISTORY];
      this.signatures = new Signature[hashes.length];
    }

    /** Appends a call and returns the running hash. */
    public synchronized long record(Signature signature) {
      hash = mix(hash, signature.fingerprint());
      int slot = (int) (++count % hashes.length);
      signatures[slot] = signature;
      hashes[slot] = hash;
      return hash;
    }

    public synchronized long count() {
      return count;
    }

    public Scope scope() {
      return scope;
    }

    private synchronized void takeNews(List<Call> news) {
      for (long n = Math.max(taken, count - hashes.length) + 1; n <= count; n++) {
        int slot = (int) (n % hashes.length);
        news.add(new Call(scope, n, hashes[slot], signatures[slot].describe()));
      }
      taken = count;
    }
  }
}
