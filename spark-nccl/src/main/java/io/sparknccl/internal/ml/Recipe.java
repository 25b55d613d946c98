package io.sparknccl.internal.ml;

import io.sparknccl.internal.ml.algorithms.Planner;
import io.sparknccl.internal.ml.algorithms.Trainer;
import io.sparknccl.internal.ml.data.Folds;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.ml.search.Found;
import io.sparknccl.internal.ml.search.Predictor;
import io.sparknccl.internal.ml.search.Search;
import io.sparknccl.internal.shims.ScalaBridge;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.sql.Dataset;
import org.jspecify.annotations.Nullable;

/**
 * How an estimator, with the parameters that it has, makes a model.
 *
 * @param builder takes a finished fit, and the rows for the model's summary
 * @param predictor null for a model that the ranks cannot score
 * @param scalesRows whether its trainer changes the rows, so that no other kind can share them
 */
public record Recipe<R extends Trainer.Result, T extends Trainer<R>, M extends Model<M>>(
    String name,
    RankParams ranks,
    TrainingColumns columns,
    Planner<T> planner,
    BiFunction<Fit<R, T>, Dataset<?>, M> builder,
    @Nullable Predictor predictor,
    boolean scalesRows) {
  /** What recipes must agree in to share an upload. */
  record Input(TrainingColumns columns, Map<String, String> overrides, boolean scalesRows) {}

  public M fit(Dataset<?> data) {
    Fit<R, T> fit = Fit.run(name, data, input().columns(), ranks.overrides(), planner);
    ranks.fitted(fit.metrics());
    RecentFits.add(data.sparkSession(), ranks.uid(), fit.metrics());
    return builder.apply(fit, data);
  }

  /** Fits a copy of an estimator for each map, with as few uploads as the maps allow. */
  public static <M extends Model<M>> scala.collection.immutable.List<M> fitAll(
      Dataset<?> data,
      scala.collection.Iterable<ParamMap> maps,
      RankParams owner,
      Function<ParamMap, Recipe<?, ?, M>> recipes) {
    List<Grid.Point> points = new ArrayList<>();
    List<Recipe<?, ?, M>> all = new ArrayList<>();
    ScalaBridge.toJava(maps.iterator())
        .forEachRemaining(
            map -> {
              all.add(Grid.Point.checked(map, () -> recipes.apply(map)));
              points.add(new Grid.Point(map, all.get(all.size() - 1), null));
            });
    Grid grid = Grid.fit(data, points);
    grid.lastMetrics().ifPresent(owner::fitted);
    return ScalaBridge.list(
        IntStream.range(0, all.size())
            .mapToObj(i -> grid.model(Folds.NONE, i, all.get(i), data))
            .toList());
  }

  Input input() {
    return new Input(columns.withValueBytes(ranks.valueBytes()), ranks.overrides(), scalesRows);
  }

  /** Builds one of the models of a search. */
  M model(Fit<Found, Search> search, Found.Kept kept, Dataset<?> data) {
    ranks.fitted(search.metrics());
    return builder.apply(
        Fit.of(
            planner,
            new DataShape(search.features(), kept.classes()),
            kept.arrays(),
            search.metrics()),
        data);
  }
}
