package io.sparknccl.internal.shims;

import java.util.List;
import org.apache.parquet.filter2.compat.FilterCompat;
import org.apache.parquet.filter2.compat.RowGroupFilter;
import org.apache.parquet.filter2.predicate.FilterPredicate;
import org.apache.parquet.hadoop.metadata.BlockMetaData;
import org.apache.parquet.schema.MessageType;
import org.apache.spark.sql.catalyst.util.RebaseDateTime;
import org.apache.spark.sql.execution.datasources.parquet.ParquetFilters;
import org.apache.spark.sql.internal.LegacyBehaviorPolicy;
import org.apache.spark.sql.sources.Filter;
import scala.Option;

/** Skips Parquet row groups by their statistics, with Spark's own translation of filters. */
public final class RowGroups {
  /** Spark's default for the longest list of IN that is checked value by value. */
  private static final int IN_THRESHOLD = 10;

  private RowGroups() {}

  /** Returns the row groups that may hold rows that pass all filters. Dates must need no rebase. */
  @SuppressWarnings("deprecation") // The other overloads also read dictionaries from the file.
  public static List<BlockMetaData> matching(
      List<Filter> filters,
      List<BlockMetaData> rowGroups,
      MessageType schema,
      boolean caseSensitive) {
    if (filters.isEmpty()) {
      return rowGroups;
    }
    ParquetFilters translator;
    try {
      RebaseDateTime.RebaseSpec none =
          new RebaseDateTime.RebaseSpec(LegacyBehaviorPolicy.CORRECTED(), Option.empty());
      translator =
          new ParquetFilters(schema, true, true, true, true, IN_THRESHOLD, caseSensitive, none);
    } catch (LinkageError otherVersion) {
      // Every row is filtered anyway.
      return rowGroups;
    }
    List<BlockMetaData> left = rowGroups;
    for (Filter filter : filters) {
      Option<FilterPredicate> predicate = translator.createFilter(filter);
      if (predicate.isDefined()) {
        left = RowGroupFilter.filterRowGroups(FilterCompat.get(predicate.get()), left, schema);
      }
    }
    return left;
  }
}
