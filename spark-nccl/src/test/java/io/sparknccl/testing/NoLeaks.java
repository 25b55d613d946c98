package io.sparknccl.testing;

import static org.assertj.core.api.Assertions.assertThat;

import ai.rapids.cudf.Rmm;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** On NCCL, checks after each test that no executor holds any memory from cuDF's allocator. */
public final class NoLeaks implements AfterEachCallback {
  @Override
  public void afterEach(ExtensionContext context) {
    if (context.getExecutionException().isPresent()) {
      // Frees the tables that it cached, which would fail every later test too.
      Sessions.closeGroups();
    }
    if (Sessions.ON_GPU) {
      Ranks.run(
          Sessions.EXECUTORS,
          comm -> assertThat(Rmm.getTotalBytesAllocated()).as("device bytes").isZero());
    }
  }
}
