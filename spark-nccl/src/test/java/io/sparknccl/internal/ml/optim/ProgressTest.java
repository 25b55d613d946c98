package io.sparknccl.internal.ml.optim;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.DoubleConsumer;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ProgressTest {
  @Test
  void aLineIsLoggedEveryFiveSeconds() {
    List<String> lines = new ArrayList<>();
    AtomicLong clock = new AtomicLong();
    Progress progress = new Progress("fit", 9, lines::add, () -> clock.getAndAdd(2_000_000_000L));
    IntStream.range(0, 7).forEach(i -> progress.accept(0.5 * i));
    assertThat(lines)
        .containsExactly(
            "fit: iteration 2 of at most 9, objective 1.0000000",
            "fit: iteration 5 of at most 9, objective 2.5000000");
  }

  @Test
  void theBarIsQuietAtFirstAndThenSaysHowFarTheModelsAre() {
    List<String> lines = new ArrayList<>();
    AtomicLong now = new AtomicLong();
    ProgressBar bar = new ProgressBar(4, lines::add, now::get);
    DoubleConsumer second = bar.follow("second", 2);
    bar.follow("first", 10).accept(9);
    bar.finish("first");
    DoubleStream.of(0.7, 0.5).forEach(second);
    bar.draw();
    now.set(3_000_000_000L);
    bar.draw();
    bar.draw();
    assertThat(lines)
        .containsExactly(
            "[=======             ] 1 of 4 models, iteration 1, objective 0.500000, about 5 s left");
  }
}
