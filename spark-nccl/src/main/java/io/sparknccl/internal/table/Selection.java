package io.sparknccl.internal.table;

import java.io.Serializable;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The columns and rows that a call takes from a source.
 *
 * @param columns at least one
 * @param condition null for all rows
 */
public record Selection(List<DeviceExpression> columns, @Nullable DeviceExpression condition)
    implements Serializable {}
