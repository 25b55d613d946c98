package io.sparknccl.bench;

import picocli.CommandLine.Command;

@Command(
    name = "bench",
    description = "Measure this library beside its peers.",
    subcommands = {
      AggregateBench.class,
      CollectivesBench.class,
      MlBench.class,
      ReduceBench.class,
      StageBench.class,
      TinyBench.class
    })
public final class BenchCommand {}
