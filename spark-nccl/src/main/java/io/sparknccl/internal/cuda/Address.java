package io.sparknccl.internal.cuda;

import io.sparknccl.internal.comm.Region;
import org.bytedeco.javacpp.Pointer;

/** A pointer to memory that something else owns. */
public final class Address extends Pointer {
  public Address(long value) {
    this.address = value;
  }

  public static Address of(Region region) {
    return new Address(((DeviceMemory) region.memory()).address() + region.offset());
  }
}
