package io.sparknccl.internal.table;

import java.io.Serializable;
import java.util.List;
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
  /** The inputs and fields that are used whole, each as its positions from the outermost. */
  public List<List<Integer>> uses() {
    return Stream.concat(columns.stream(), Stream.ofNullable(condition))
        .flatMap(Selection::uses)
        .toList();
  }

  private static Stream<List<Integer>> uses(DeviceExpression e) {
    if (e instanceof DeviceExpression.Input input) {
      return Stream.of(List.of(input.index()));
    } else if (e instanceof DeviceExpression.Field field) {
      return uses(field.struct())
          .map(path -> Stream.concat(path.stream(), Stream.of(field.index())).toList());
    } else if (e instanceof DeviceExpression.Binary binary) {
      return Stream.concat(uses(binary.left()), uses(binary.right()));
    } else if (e instanceof DeviceExpression.Compute compute) {
      // What a guard uses is in the condition, or in a choice around this.
      return Stream.of(compute.left(), compute.right()).flatMap(Selection::uses);
    } else if (e instanceof DeviceExpression.Choice choice) {
      return Stream.of(choice.condition(), choice.first(), choice.second())
          .flatMap(Selection::uses);
    }
    return e instanceof DeviceExpression.Unary unary ? uses(unary.value()) : Stream.empty();
  }
}
