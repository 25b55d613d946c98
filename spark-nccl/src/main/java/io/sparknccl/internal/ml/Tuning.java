package io.sparknccl.internal.ml;

import static java.util.Objects.requireNonNull;

import io.sparknccl.CallMetrics;
import io.sparknccl.internal.ml.data.Folds;
import io.sparknccl.internal.ml.data.TrainingColumns;
import io.sparknccl.internal.ml.search.Found;
import io.sparknccl.internal.shims.ScalaBridge;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineModel;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.Transformer;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.ParamPair;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.tuning.TrainValidationSplitModel;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Chooses among the settings of one of this library's estimators, or of a pipeline that ends in
 * one.
 */
public final class Tuning {
  private static final Logger LOG = LoggerFactory.getLogger(Tuning.class);

  private final Request request;
  private final Dataset<?> data;
  private final BiFunction<PipelineStage, Dataset<?>, Recipe<?, ?, ?>> recipes;
  private final Map<Integer, double[]> metrics = new TreeMap<>();
  private final Model<?>[][] subModels;

  /** The name under which folds that were drawn are kept. */
  private final String drawn = temporary();

  /** The data, and that column if there is one. */
  private Dataset<?> folded;

  private Folds folds;
  private @Nullable CallMetrics lastMetrics;

  /** What a tuner's parameters ask for. */
  public record Request(
      Estimator<?> estimator, List<ParamMap> grid, Evaluator evaluator, boolean keepsAll) {
    /** Returns whether Spark's own tuner must do it, and then logs why. */
    public boolean leftToSpark() {
      Optional<String> obstacle =
          grid.stream().flatMap(map -> obstacle(last(map)).stream()).findFirst();
      obstacle.ifPresent(Tuning::logFallback);
      return obstacle.isPresent();
    }

    private Optional<String> obstacle(PipelineStage last) {
      if (!last.getClass().getPackageName().equals("io.sparknccl.ml")
          || !last.hasParam("numRanks")) {
        return Optional.of(
            last.getClass().getSimpleName() + " is not one of this library's estimators");
      }
      return Evaluators.metricOf(evaluator, last).isPresent()
          ? Optional.empty()
          : Optional.of(
              "the ranks compute only the metrics of Spark's regression, binary and multiclass evaluators, from the label and the output of the estimator, and this is "
                  + evaluator);
    }

    /** A setting's stages, of which there is at least one. */
    private List<PipelineStage> stages(ParamMap map) {
      PipelineStage copy = estimator.copy(map);
      return copy instanceof Pipeline pipeline && pipeline.getStages().length > 0
          ? List.of(pipeline.getStages())
          : List.of(copy);
    }

    private PipelineStage last(ParamMap map) {
      List<PipelineStage> stages = stages(map);
      return stages.get(stages.size() - 1);
    }
  }

  /**
   * How the settings did.
   *
   * @param metrics for each fold, each setting's
   * @param call the last upload's
   */
  public record Scores(List<double[]> metrics, CallMetrics call) {
    public double[] means() {
      return Found.means(metrics);
    }
  }

  /**
   * What it chose.
   *
   * @param subModels laid out as the metrics are, or null unless they were asked for
   */
  @SuppressWarnings("ArrayRecordComponent") // They are never compared.
  public record Choice(Model<?> best, Scores scores, Model<?> @Nullable [][] subModels) {}

  private Tuning(
      Request request,
      Dataset<?> data,
      Folds folds,
      BiFunction<PipelineStage, Dataset<?>, Recipe<?, ?, ?>> recipes) {
    this.request = request;
    this.data = data;
    this.folded = data;
    this.folds = folds;
    this.recipes = recipes;
    this.subModels = new Model<?>[folds.heldOut().size()][request.grid().size()];
    folds.heldOut().forEach(fold -> metrics.put(fold, new double[request.grid().size()]));
  }

  public static void logFallback(String reason) {
    LOG.warn("Spark's own tuner runs this search, because {}", reason);
  }

  /** Takes a request that is not {@linkplain Request#leftToSpark left to Spark}. */
  public static Choice run(
      Request request,
      Dataset<?> data,
      Folds folds,
      BiFunction<PipelineStage, Dataset<?>, Recipe<?, ?, ?>> recipes) {
    if (request.grid().isEmpty()) {
      throw new IllegalArgumentException(
          "Invalid grid: the tuner requires non-empty estimatorParamMaps.");
    }
    if (folds.column() != null) {
      TrainingColumns.checkNumbers(
          "fold", folds.column(), data.select(folds.column()).schema().fields()[0].dataType());
    }
    Tuning tuning = new Tuning(request, data, folds, recipes);
    Model<?> best = tuning.choose();
    return new Choice(
        best,
        new Scores(List.copyOf(tuning.metrics.values()), requireNonNull(tuning.lastMetrics)),
        request.keepsAll() ? tuning.subModels : null);
  }

  private Model<?> choose() {
    boolean staged = request.grid().stream().anyMatch(map -> request.stages(map).size() > 1);
    Supplier<Model<?>> search = staged ? this::foldByFold : this::onOneUpload;
    boolean fixes =
        folds.column() == null
            && (staged || FixedFolds.isLocal(data) || (FixedFolds.mayMove(data) && readsTwice()));
    if (!fixes) {
      return search.get();
    }
    try (FixedFolds fixed = new FixedFolds(data, folds, drawn)) {
      folded = fixed.fill();
      folds = folds.in(drawn);
      return search.get();
    }
  }

  /** Whether a second upload, or the summaries of the folds' models, will need the same folds. */
  private boolean readsTwice() {
    return request.keepsAll()
        || request.grid().stream().map(map -> recipe(map, data).input()).distinct().count() > 1;
  }

  private Recipe<?, ?, ?> recipe(ParamMap map, Dataset<?> rows) {
    return Grid.Point.checked(map, () -> recipes.apply(request.last(map), rows));
  }

  private Model<?> onOneUpload() {
    List<Integer> all = IntStream.range(0, request.grid().size()).boxed().toList();
    Grid grid = score(folded, folds, folds.heldOut(), all, true);
    folds.heldOut().forEach(fold -> keep(grid, fold, all, List.of(), () -> rowsOf(fold, false)));
    int best = best();
    return grid.has(Folds.NONE, best)
        ? model(grid, Folds.NONE, best, best, List.of(), data)
        : refit(best);
  }

  /**
   * The stages before the last see only a fold's training rows, so each fold has an upload for each
   * setting of theirs.
   */
  private Model<?> foldByFold() {
    Map<List<Object>, List<Integer>> alike =
        IntStream.range(0, request.grid().size())
            .boxed()
            .collect(
                Collectors.groupingBy(
                    this::earlierParameters, LinkedHashMap::new, Collectors.toList()));
    String column = temporary();
    for (int fold : folds.heldOut()) {
      Dataset<Row> training = rowsOf(fold, false);
      for (List<Integer> settings : alike.values()) {
        List<PipelineStage> stages = request.stages(request.grid().get(settings.get(0)));
        PipelineModel earlier =
            new Pipeline()
                .setStages(stages.subList(0, stages.size() - 1).toArray(PipelineStage[]::new))
                .fit(training);
        Dataset<Row> prepared = earlier.transform(training);
        Dataset<Row> both =
            prepared
                .withColumn(column, functions.lit(fold == 0 ? 1 : 0))
                .union(
                    earlier.transform(rowsOf(fold, true)).withColumn(column, functions.lit(fold)));
        keep(
            score(both, folds.in(column), List.of(fold), settings, false),
            fold,
            settings,
            List.of(earlier.stages()),
            () -> prepared);
      }
    }
    return refit(best());
  }

  private Grid score(
      Dataset<?> input, Folds own, List<Integer> heldOut, List<Integer> settings, boolean refits) {
    Evaluator evaluator = request.evaluator();
    List<Grid.Point> points =
        settings.stream()
            .map(request.grid()::get)
            .map(
                map ->
                    new Grid.Point(
                        map,
                        recipe(map, input),
                        Evaluators.metricOf(evaluator, request.last(map)).orElseThrow()))
            .toList();
    Grid grid =
        Grid.score(
            input,
            points,
            new Grid.Scored(
                new TrainingColumns.Holdout(own, Estimators.weightColumn(evaluator)),
                heldOut,
                evaluator.isLargerBetter(),
                request.keepsAll(),
                refits));
    lastMetrics = grid.lastMetrics().orElseThrow();
    for (int fold : heldOut) {
      for (int i = 0; i < settings.size(); i++) {
        requireNonNull(metrics.get(fold))[settings.get(i)] = grid.metrics(fold)[i];
      }
    }
    return grid;
  }

  private void keep(
      Grid grid,
      int fold,
      List<Integer> settings,
      List<Transformer> earlier,
      Supplier<Dataset<?>> training) {
    if (request.keepsAll()) {
      Dataset<?> rows = training.get();
      for (int i = 0; i < settings.size(); i++) {
        subModels[fold][settings.get(i)] = model(grid, fold, i, settings.get(i), earlier, rows);
      }
    }
  }

  /** Takes a setting's place in that grid, and in the request's. */
  private Model<?> model(
      Grid grid, int fold, int place, int setting, List<Transformer> earlier, Dataset<?> rows) {
    ParamMap map = request.grid().get(setting);
    Model<?> last = grid.model(fold, place, recipe(map, rows), rows);
    return request.estimator().copy(map) instanceof Pipeline pipeline
        ? new PipelineModel(
                pipeline.uid(),
                Stream.concat(earlier.stream(), Stream.of(last)).toArray(Transformer[]::new))
            .setParent(pipeline)
        : last;
  }

  private Model<?> refit(int setting) {
    return request.estimator().fit(data, request.grid().get(setting));
  }

  private int best() {
    return Found.best(List.copyOf(metrics.values()), request.evaluator().isLargerBetter());
  }

  /** Returns the rows that are in a fold, or those that are not. */
  private Dataset<Row> rowsOf(int fold, boolean inside) {
    String column = temporary();
    Column same = functions.col(column).equalTo(fold);
    return folded
        .withColumn(
            column, folds.column() == null ? folds.expression() : checked(folds.expression()))
        .where(inside ? same : functions.not(same))
        .drop(column, drawn);
  }

  /** A row that is in no fold must not be lost in silence. */
  private Column checked(Column fold) {
    return functions
        .when(fold.isin(IntStream.range(0, folds.count()).boxed().toArray()), fold)
        .otherwise(
            functions.raise_error(
                functions.lit(
                    "Invalid value in column `%s`: Fold number must be in range [0, %d)."
                        .formatted(folds.column(), folds.count()))));
  }

  private List<Object> earlierParameters(int setting) {
    ParamMap map = request.grid().get(setting);
    String last = request.last(map).uid();
    // Copies of a stage, and its models, have its uid, so a setting reaches them all.
    List<PipelineStage> stages = request.stages(map);
    boolean shared = stages.subList(0, stages.size() - 1).stream().anyMatch(s -> holds(s, last));
    return List.of(
        last,
        ScalaBridge.callForSeq(map, "toSeq", ParamPair.class).stream()
            .filter(pair -> shared || !pair.param().parent().equals(last))
            .collect(Collectors.toSet()));
  }

  /** Whether a stage has that uid, or a stage inside it has, as in a pipeline or a tuner. */
  private static boolean holds(@Nullable Object value, String uid) {
    if (value instanceof Object[] several) {
      return Stream.of(several).anyMatch(each -> holds(each, uid));
    }
    return value instanceof PipelineStage stage
        && (stage.uid().equals(uid)
            || (stage instanceof PipelineModel model && holds(model.stages(), uid))
            || (stage instanceof CrossValidatorModel folds && holds(folds.bestModel(), uid))
            || (stage instanceof TrainValidationSplitModel split && holds(split.bestModel(), uid))
            || ScalaBridge.callForSeq(stage.extractParamMap(), "toSeq", ParamPair.class).stream()
                .anyMatch(pair -> holds(pair.value(), uid)));
  }

  private static String temporary() {
    return "fold_" + UUID.randomUUID().toString().replace("-", "");
  }
}
