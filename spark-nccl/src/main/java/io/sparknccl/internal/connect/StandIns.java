package io.sparknccl.internal.connect;

import io.sparknccl.internal.ml.Estimators;
import io.sparknccl.ml.CollectiveGeneralizedLinearRegression;
import io.sparknccl.ml.CollectiveKMeans;
import io.sparknccl.ml.CollectiveLinearRegression;
import io.sparknccl.ml.CollectiveLinearSVC;
import io.sparknccl.ml.CollectiveLogisticRegression;
import io.sparknccl.ml.CollectivePCA;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.regression.GeneralizedLinearRegression;
import org.apache.spark.ml.regression.GeneralizedLinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.util.MLWriter;
import org.apache.spark.sql.Dataset;

/**
 * What the plugin puts in the place of MLlib's estimators. They fit on the ranks, and are saved and
 * loaded as MLlib's own, so that a client's files load in plain Spark. Java's service loader
 * insists on the constructors without a uid.
 */
@SuppressWarnings({"serial", "unchecked"}) // Scala's classes and generic bridges.
public final class StandIns {
  private StandIns() {}

  /** For {@link LogisticRegression}. */
  public static final class ForLogisticRegression extends LogisticRegression {
    public ForLogisticRegression() {}

    public ForLogisticRegression(String uid) {
      super(uid);
    }

    @Override
    public LogisticRegressionModel fit(Dataset<?> data) {
      return copyValues(new CollectiveLogisticRegression(uid()), ParamMap.empty()).fit(data);
    }

    public long estimateModelSize(Dataset<?> data) {
      return Estimators.modelBytes(this, new LogisticRegression(uid()), data);
    }

    @Override
    public MLWriter write() {
      return copyValues(new LogisticRegression(uid()), ParamMap.empty()).write();
    }
  }

  /** For {@link LinearSVC}. */
  public static final class ForLinearSVC extends LinearSVC {
    public ForLinearSVC() {}

    public ForLinearSVC(String uid) {
      super(uid);
    }

    @Override
    public LinearSVCModel fit(Dataset<?> data) {
      return copyValues(new CollectiveLinearSVC(uid()), ParamMap.empty()).fit(data);
    }

    public long estimateModelSize(Dataset<?> data) {
      return Estimators.modelBytes(this, new LinearSVC(uid()), data);
    }

    @Override
    public MLWriter write() {
      return copyValues(new LinearSVC(uid()), ParamMap.empty()).write();
    }
  }

  /** For {@link LinearRegression}. */
  public static final class ForLinearRegression extends LinearRegression {
    public ForLinearRegression() {}

    public ForLinearRegression(String uid) {
      super(uid);
    }

    @Override
    public LinearRegressionModel fit(Dataset<?> data) {
      return copyValues(new CollectiveLinearRegression(uid()), ParamMap.empty()).fit(data);
    }

    public long estimateModelSize(Dataset<?> data) {
      return Estimators.modelBytes(this, new LinearRegression(uid()), data);
    }

    @Override
    public MLWriter write() {
      return copyValues(new LinearRegression(uid()), ParamMap.empty()).write();
    }
  }

  /** For {@link GeneralizedLinearRegression}. */
  public static final class ForGeneralizedLinearRegression extends GeneralizedLinearRegression {
    public ForGeneralizedLinearRegression() {}

    public ForGeneralizedLinearRegression(String uid) {
      super(uid);
    }

    @Override
    public GeneralizedLinearRegressionModel fit(Dataset<?> data) {
      return copyValues(new CollectiveGeneralizedLinearRegression(uid()), ParamMap.empty())
          .fit(data);
    }

    public long estimateModelSize(Dataset<?> data) {
      return Estimators.modelBytes(this, new GeneralizedLinearRegression(uid()), data);
    }

    @Override
    public MLWriter write() {
      return copyValues(new GeneralizedLinearRegression(uid()), ParamMap.empty()).write();
    }
  }

  /** For {@link KMeans}. */
  public static final class ForKMeans extends KMeans {
    public ForKMeans() {}

    public ForKMeans(String uid) {
      super(uid);
    }

    @Override
    public KMeansModel fit(Dataset<?> data) {
      return copyValues(new CollectiveKMeans(uid()), ParamMap.empty()).fit(data);
    }

    public long estimateModelSize(Dataset<?> data) {
      return Estimators.modelBytes(this, new KMeans(uid()), data);
    }

    @Override
    public MLWriter write() {
      return copyValues(new KMeans(uid()), ParamMap.empty()).write();
    }
  }

  /** For {@link PCA}. */
  public static final class ForPCA extends PCA {
    public ForPCA() {}

    public ForPCA(String uid) {
      super(uid);
    }

    @Override
    public PCAModel fit(Dataset<?> data) {
      return copyValues(new CollectivePCA(uid()), ParamMap.empty()).fit(data);
    }

    public long estimateModelSize(Dataset<?> data) {
      return Estimators.modelBytes(this, new PCA(uid()), data);
    }

    @Override
    public MLWriter write() {
      return copyValues(new PCA(uid()), ParamMap.empty()).write();
    }
  }
}
