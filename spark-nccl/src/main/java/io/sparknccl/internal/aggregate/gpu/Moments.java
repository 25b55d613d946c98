package io.sparknccl.internal.aggregate.gpu;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBuffer;
import io.sparknccl.internal.table.KernelFile;
import io.sparknccl.internal.table.Tables;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The states behind variance, covariance and correlation; see moments.cu. A state's columns are the
 * count, the sums of products (xx, or xx, yy and xy), and then each variable's pivot and offset.
 */
final class Moments {
  private static final KernelFile KERNELS = new KernelFile(Moments.class, "moments.cu");

  private Moments() {}

  static int columns(int variables) {
    return results(variables) + 2 * variables;
  }

  /** How many of a state's first columns are the measure's. */
  static int results(int variables) {
    return 2 * variables;
  }

  /** Takes one or two columns of doubles. */
  static List<ColumnVector> ofValues(List<ColumnVector> variables, Totals totals) {
    long[] rows = {
      Tables.validity(variables.get(0)), Tables.validity(variables.get(variables.size() - 1)), 0
    };
    List<long[]> values =
        variables.stream().map(column -> new long[] {Tables.data(column), 0}).toList();
    return run(rows, values, new long[3], totals);
  }

  static List<ColumnVector> ofStates(List<ColumnVector> state, Totals totals) {
    long[] data = state.stream().mapToLong(Tables::data).toArray();
    int variables = state.size() == columns(1) ? 1 : 2;
    List<long[]> means =
        IntStream.range(0, variables)
            .map(i -> results(variables) + 2 * i)
            .mapToObj(at -> Arrays.copyOfRange(data, at, at + 2))
            .toList();
    return run(
        new long[] {0, 0, data[0]}, means, Arrays.copyOfRange(data, 1, results(variables)), totals);
  }

  /**
   * Takes the addresses of the rows' columns.
   *
   * @param rows of both variables' validity, and of the weights
   * @param inputs of each variable's values and offsets
   * @param products of the sums that the rows have already
   */
  private static List<ColumnVector> run(
      long[] rows, List<long[]> inputs, long[] products, Totals totals) {
    Groups groups = totals.groups();
    ColumnVector counts = totals.add(DType.FLOAT64, KERNELS, "add_weights", rows);
    List<ColumnVector> means = new ArrayList<>();
    List<Object[]> variables = new ArrayList<>();
    for (long[] input : inputs) {
      DeviceMemoryBuffer pivots =
          Tables.zeros((long) Double.BYTES * groups.count(), totals.closer());
      KERNELS.launch("choose_pivots", groups.rows(), groups.arguments(), rows, input, pivots, null);
      ColumnVector offsets =
          totals.add(
              DType.FLOAT64,
              KERNELS,
              "add_deviations",
              rows,
              input,
              pivots,
              null,
              Tables.data(counts));
      means.add(Tables.column(DType.FLOAT64, groups.count(), pivots, totals.closer()));
      means.add(offsets);
      variables.add(new Object[] {input, pivots, Tables.data(offsets)});
    }
    List<ColumnVector> state = new ArrayList<>(List.of(counts));
    int[][] pairs = {{0, 0}, {1, 1}, {0, 1}};
    for (int i = 0; i < results(inputs.size()) - 1; i++) {
      state.add(
          totals.add(
              DType.FLOAT64,
              KERNELS,
              "add_products",
              rows,
              variables.get(pairs[i][0]),
              variables.get(pairs[i][1]),
              products[i]));
    }
    state.addAll(means);
    return state;
  }
}
