package io.sparknccl.internal.stage.driver;

import io.sparknccl.internal.rows.SourceDeclined;
import io.sparknccl.internal.stage.executor.FrameProgram;
import io.sparknccl.internal.stage.executor.GroupSpec;
import io.sparknccl.internal.stage.executor.MetricsCollector;
import io.sparknccl.internal.stage.executor.RankWork;
import io.sparknccl.internal.stage.sink.Outcome;
import io.sparknccl.internal.stage.source.PackedInput;
import io.sparknccl.internal.stage.source.PluginSource;
import io.sparknccl.internal.stage.source.SourceNote;
import io.sparknccl.internal.stage.storage.Jobs;
import io.sparknccl.internal.stage.storage.Manifest;
import io.sparknccl.internal.stage.storage.PieceSummary;
import java.util.List;
import org.apache.spark.SparkContext;

/** Runs a program on the tables that the RAPIDS Accelerator leaves on the GPUs. */
record PluginRun(
    SparkContext context, GroupSpec spec, Pack pack, RankStage stage, RankStage.Call call) {
  /**
   * @throws SourceDeclined if the tables are not all on their ranks' GPUs
   */
  Outcome run(PluginSource source, FrameProgram<?, ?> program, int executors)
      throws AttemptFailure {
    if (executors > spec.ranks()) {
      throw new SourceDeclined("the Accelerator uses more GPUs than there are ranks");
    }
    try {
      PackedInput<byte[], PieceSummary.Size> packed = keep(source);
      List<Manifest<PieceSummary.Size>> manifests = packed.manifests();
      if (!PluginSource.allKept(manifests)) {
        throw new SourceDeclined("the Accelerator's tables cannot stay on the GPUs as they are");
      }
      Assignment assignment =
          Assignment.atHolders(manifests, spec.ranks(), stage.warm(), program.runsUserCode())
              .orElseThrow(
                  () ->
                      new SourceDeclined("the Accelerator left a partition on another rank's GPU"));
      return stage.run(
          call,
          assignment,
          RankWork.onTables(source, assignment.shares(), program.planOnTables(assignment.owners())),
          new MetricsCollector(
              context,
              new SourceNote(SourceNote.PLUGIN, ""),
              packed.nanos(),
              assignment.bytesOf(manifests)));
    } finally {
      Jobs.free(source.sizes());
    }
  }

  /** The tables that are kept may leave the Accelerator too little room for the rest. */
  private PackedInput<byte[], PieceSummary.Size> keep(PluginSource source) throws AttemptFailure {
    try {
      return pack.run(call.name(), source.sizes(), byte[].class, PluginSource.summaries());
    } catch (AttemptFailure failure) {
      if (spec.backend().isOutOfMemory(failure)) {
        throw new SourceDeclined(
            "the Accelerator ran out of memory beside the tables that were kept");
      }
      throw failure;
    }
  }
}
