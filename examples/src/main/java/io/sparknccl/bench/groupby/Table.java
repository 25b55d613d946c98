package io.sparknccl.bench.groupby;

import java.util.Locale;

/** What the queries read. */
enum Table {
  X,
  LINEITEM,
  VECTORS;

  /** Its name in SQL. */
  String view() {
    return name().toLowerCase(Locale.ROOT);
  }
}
