package io.sparknccl.testing;

import org.bytedeco.javacpp.Pointer;

/** A native handle as JavaCPP takes it. */
public final class RawPointer extends Pointer {
  public RawPointer(long value) {
    address = value;
  }
}
