package io.sparknccl.cli;

import picocli.CommandLine.Command;

@Command(
    name = "bench",
    description = "Measure this library beside its peers.",
    subcommands = {
      AggregateBench.class,
      CollectivesBench.class,
      MlBench.class,
      StageBench.class,
      TinyBench.class
    })
final class BenchCommand {}
