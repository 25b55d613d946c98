package io.sparknccl.bench;

import io.sparknccl.bench.groupby.GroupByBench;
import picocli.CommandLine.Command;

@Command(
    name = "bench",
    description = "Measure this library beside its peers.",
    subcommands = {
      AggregateBench.class,
      CollectivesBench.class,
      GroupByBench.class,
      MlBench.class,
      ReduceBench.class,
      StageBench.class,
      TinyBench.class
    })
public final class BenchCommand {}
