package io.sparknccl.internal.table;

import io.sparknccl.internal.rows.SourceDeclined;
import java.io.Serializable;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The columns and rows that a call takes from a source.
 *
 * @param columns at least one
 * @param condition null for all rows
 */
public record Selection(List<DeviceExpression> columns, @Nullable DeviceExpression condition)
    implements Serializable {
  /** Deeper expressions could overflow the stack of a thread that serialises or evaluates them. */
  public static final int MOST_DEPTH = 200;

  /** Declines expressions that are nested too deeply. */
  public Selection {
    IdentityHashMap<DeviceExpression, Integer> depths = new IdentityHashMap<>();
    Stream.concat(columns.stream(), Stream.ofNullable(condition))
        .forEach(e -> depth(e, MOST_DEPTH, depths));
  }

  public static SourceDeclined tooDeep() {
    return new SourceDeclined("an expression has over " + MOST_DEPTH + " levels or branches");
  }

  /** The inputs and fields that are used whole, each as its positions from the outermost. */
  public Set<List<Integer>> uses() {
    Set<List<Integer>> uses = new LinkedHashSet<>();
    Set<DeviceExpression> seen = Collections.newSetFromMap(new IdentityHashMap<>());
    Deque<DeviceExpression> rest = new ArrayDeque<>(columns);
    Optional.ofNullable(condition).ifPresent(rest::add);
    while (!rest.isEmpty()) {
      DeviceExpression e = rest.remove();
      if (e instanceof DeviceExpression.Input || e instanceof DeviceExpression.Field) {
        path(e).ifPresent(uses::add);
      } else if (seen.add(e)) {
        rest.addAll(e.operands());
      }
    }
    return uses;
  }

  private static Optional<List<Integer>> path(DeviceExpression e) {
    if (e instanceof DeviceExpression.Field field) {
      return path(field.struct())
          .map(outer -> Stream.concat(outer.stream(), Stream.of(field.index())).toList());
    }
    return e instanceof DeviceExpression.Input input
        ? Optional.of(List.of(input.index()))
        : Optional.empty();
  }

  private static int depth(
      DeviceExpression e, int room, IdentityHashMap<DeviceExpression, Integer> known) {
    Integer depth = known.get(e);
    if (depth == null && room > 0) {
      depth = 1;
      for (DeviceExpression operand : e.operands()) {
        depth = Math.max(depth, 1 + depth(operand, room - 1, known));
      }
      known.put(e, depth);
    }
    if (depth == null || depth > room) {
      throw tooDeep();
    }
    return depth;
  }
}
