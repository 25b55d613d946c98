package io.sparknccl.internal.rendezvous;

/** Signatures for tests. */
final class Calls {
  private Calls() {}

  static CallLog.Signature of(String text) {
    return new CallLog.Signature() {
      @Override
      public long fingerprint() {
        return text.hashCode();
      }

      @Override
      public String describe() {
        return text;
      }
    };
  }
}
