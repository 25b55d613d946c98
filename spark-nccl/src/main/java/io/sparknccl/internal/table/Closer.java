package io.sparknccl.internal.table;

import io.sparknccl.CollectiveException;
import io.sparknccl.internal.comm.Resources;

/** Closes cuDF objects, newest first, however the code that made them ends. */
public final class Closer implements AutoCloseable {
  private final Resources resources = new Resources();

  public <T extends AutoCloseable> T add(T resource) {
    resources.add(
        () -> {
          try {
            resource.close();
          } catch (Exception e) {
            throw new CollectiveException(
                "Cannot release " + resource.getClass().getSimpleName(), e);
          }
        });
    return resource;
  }

  @Override
  public void close() {
    resources.close();
  }
}
