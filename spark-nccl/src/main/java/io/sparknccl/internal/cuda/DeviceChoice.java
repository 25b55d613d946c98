package io.sparknccl.internal.cuda;

import io.sparknccl.CollectiveException;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * Maps the address that Spark assigned to a CUDA device of this process. Spark's addresses come
 * from a discovery script, which may number all the host's GPUs or only the visible ones.
 */
public final class DeviceChoice {
  private DeviceChoice() {}

  /**
   * Returns the number of the device that Spark assigned.
   *
   * @param uuids of this process's devices, in CUDA's order
   * @param visible the value of CUDA_VISIBLE_DEVICES
   */
  public static int choose(
      List<String> assigned, List<String> uuids, @Nullable String visible, boolean local) {
    if (assigned.isEmpty()) {
      if (local || uuids.size() == 1) {
        return 0;
      }
      throw new CollectiveException(
          "Cannot choose among "
              + uuids.size()
              + " GPUs: Spark assigned none. Set spark.executor.resource.gpu.amount=1 and"
              + " spark.task.resource.gpu.amount=1.");
    }
    String address = assigned.get(0);
    if (uuids.size() == 1 && !address.startsWith("GPU-")) {
      return 0;
    }
    List<String> listed = visible == null ? List.of() : List.of(visible.split("\\s*,\\s*", -1));
    Set<Integer> candidates = new TreeSet<>();
    for (int device = 0; device < uuids.size(); device++) {
      if (address.equals(Integer.toString(device))
          || (address.startsWith("GPU-") && uuids.get(device).startsWith(address))
          || listed.indexOf(address) == device) {
        candidates.add(device);
      }
    }
    if (candidates.size() != 1) {
      throw new CollectiveException(
          "Cannot tell which GPU Spark's address %s means: this process sees %s, with CUDA_VISIBLE_DEVICES=%s. Make the discovery script report UUIDs."
              .formatted(address, uuids, visible));
    }
    return candidates.iterator().next();
  }
}
