package io.sparknccl.internal.table;

import ai.rapids.cudf.BaseDeviceMemoryBuffer;
import ai.rapids.cudf.DeviceMemoryBuffer;
import io.sparknccl.Buffer;
import io.sparknccl.ElementType;
import io.sparknccl.internal.comm.Region;
import io.sparknccl.internal.comm.TypedBuffer;
import io.sparknccl.internal.cuda.CudfMemory;
import org.jspecify.annotations.Nullable;

/** cuDF's memory as the communicator's buffers, without copies. */
final class DeviceBuffers {
  private DeviceBuffers() {}

  /**
   * Returns a buffer for collectives to read.
   *
   * @param memory may be null where the count is 0
   */
  static Buffer reading(@Nullable BaseDeviceMemoryBuffer memory, ElementType type, long count) {
    long address = memory == null ? 0 : memory.getAddress();
    return TypedBuffer.view(CudfMemory.region(address, count * type.bytes(), () -> {}), type);
  }

  /**
   * Returns a buffer for collectives to write. It shares the memory until it is closed and no
   * launch uses it: one that has failed may still be running when its caller cleans up.
   */
  static Buffer writing(DeviceMemoryBuffer memory, ElementType type, long count) {
    memory.incRefCount();
    Region region = CudfMemory.region(memory.getAddress(), count * type.bytes(), memory::close);
    return new TypedBuffer(region, type, region.memory()::close);
  }
}
