package io.sparknccl.gpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparknccl.internal.ml.gpu.DeviceSpace;
import io.sparknccl.internal.ml.optim.Formula;
import io.sparknccl.internal.ml.optim.HeapSpace;
import io.sparknccl.internal.ml.optim.Space;
import io.sparknccl.internal.ml.optim.Vec;
import io.sparknccl.testing.NoLeaks;
import io.sparknccl.testing.Ranks;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The GPU's vectors beside the heap's. */
@Tag("gpu")
@ExtendWith(NoLeaks.class)
class DeviceSpaceTest {
  @ParameterizedTest
  @CsvSource({"1,1", "70001,1", "9001,7", "3,40000"})
  void everyOperationAgrees(int rows, int columns) {
    Ranks.run(
        1,
        comm -> {
          try (Space device = DeviceSpace.on(comm);
              Space heap = new HeapSpace(2)) {
            List<double[]> actual = results(device, rows, columns);
            List<double[]> expected = results(heap, rows, columns);
            for (int i = 0; i < expected.size(); i++) {
              assertThat(actual.get(i))
                  .as("result %d", i)
                  .containsExactly(expected.get(i), within(1e-9));
            }
          }
        });
  }

  /** The inputs are multiples of a half, so that zeros, ties and points on a bound are common. */
  private static List<double[]> results(Space space, int rows, int columns) {
    Random random = new Random(rows);
    int length = rows * columns;
    Function<Integer, Vec> draw =
        count ->
            space
                .of(random.ints(count + 1L, -4, 5).mapToDouble(i -> i / 2.0).toArray())
                .slice(1, count);
    Vec a = draw.apply(length);
    Vec b = draw.apply(length);
    Vec c = space.allocate(length).set(Formula.MAGNITUDE, draw.apply(length));
    Vec d = space.allocate(length).set(Formula.SUM, 2, c, c);
    Vec factors = draw.apply(rows);
    Vec out = space.allocate(length);
    List<double[]> results = new ArrayList<>();
    for (Formula formula : Formula.values()) {
      results.add(
          Arrays.stream(out.set(formula, 0.5, a, b, c, d).toArray())
              .map(value -> Math.min(value, 1e6))
              .toArray());
    }
    out.scaleRows(a, factors, columns);
    out.addToRows(factors, random.doubles(columns).toArray());
    int[] positions = a.between(-0.5, 1);
    Arrays.sort(positions);
    results.addAll(
        List.of(
            out.toArray(),
            a.sumRows(factors, columns),
            new double[] {a.dot(b), out.min()},
            Arrays.stream(positions).asDoubleStream().toArray(),
            b.at(positions)));
    return results;
  }
}
