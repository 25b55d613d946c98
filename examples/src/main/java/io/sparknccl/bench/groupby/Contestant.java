package io.sparknccl.bench.groupby;

/** Who runs a query. */
enum Contestant {
  OURS,
  SPARK,
  ACCELERATOR,
  DUCKDB;

  @Override
  public String toString() {
    return switch (this) {
      case OURS -> "spark-nccl";
      case SPARK -> "Spark";
      case ACCELERATOR -> "Accelerator";
      case DUCKDB -> "DuckDB";
    };
  }
}
