import pytest
from oracles import compute_expected
from pyspark.ml import classification
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from sklearn.metrics import roc_auc_score

from sparkauc import InputError
from sparkauc.ml import BinaryEvaluator, MulticlassEvaluator


@pytest.fixture
def features(df):
    return VectorAssembler(inputCols=["score", "cost"], outputCol="features").transform(df)


def test_replaces_mllibs_evaluator(features):
    scored = LogisticRegression(maxIter=3).fit(features).transform(features)
    expected = BinaryClassificationEvaluator(weightCol="weight", numBins=0).evaluate(scored)
    assert BinaryEvaluator(weightCol="weight").evaluate(scored) == pytest.approx(
        expected, abs=1e-12
    )


def test_getters_setters_and_overrides(df, sample):
    evaluator = BinaryEvaluator().setProbabilityCol("score").setRawPredictionCol("cost")
    evaluator.setMetricName("logloss").setWeightCol("weight").setLabelCol("label")
    assert (evaluator.getMetricName(), evaluator.getWeightCol()) == ("logloss", "weight")
    assert not evaluator.isLargerBetter()
    assert BinaryEvaluator().isLargerBetter()
    assert evaluator.evaluate(df) == pytest.approx(compute_expected("logloss", sample, "weight"))
    recall = evaluator.evaluate(df, {evaluator.metricName: "recall_score", evaluator.weightCol: ""})
    assert recall == pytest.approx(compute_expected("recall_score", sample))


def test_a_parallel_search_selects_the_smaller_loss_and_is_saved(features, tmp_path):
    model = LogisticRegression(maxIter=3)
    grid = ParamGridBuilder().addGrid(model.regParam, [100.0, 0.0]).build()
    evaluator = BinaryEvaluator(metricName="logloss")
    search = CrossValidator(
        estimator=model,
        estimatorParamMaps=grid,
        evaluator=evaluator,
        numFolds=2,
        parallelism=2,
        seed=1,
    )
    fitted = search.fit(features)
    assert fitted.bestModel.getRegParam() == 0
    fitted.save(str(tmp_path / "search"))
    loaded = CrossValidatorModel.load(str(tmp_path / "search")).getEvaluator()
    assert (type(loaded), loaded.getMetricName()) == (BinaryEvaluator, "logloss")


def test_an_undefined_metric_raises(df):
    with pytest.raises(InputError, match=r"auc is undefined .* 0 are positive"):
        BinaryEvaluator(rawPredictionCol="score").evaluate(df.where("label = 0"))


@pytest.mark.parametrize("name", ["areaUnderPR", "confusion_matrix", "ndcg"])
def test_metric_unsuitable_for_model_selection_is_rejected(name):
    with pytest.raises(InputError, match=r"is not one of auc, .*average_precision"):
        BinaryEvaluator(metricName=name)


def test_the_one_column_that_was_set_is_read(df, sample):
    rows = df.selectExpr("*", "-score AS rawPrediction", "1 - score AS probability")
    auc = BinaryEvaluator(probabilityCol="score").evaluate(rows)
    brier = BinaryEvaluator(rawPredictionCol="score", metricName="brier").evaluate(rows)
    assert [auc, brier] == pytest.approx(
        [compute_expected("auc", sample), compute_expected("brier", sample)]
    )


CLASSIFIERS = {
    "DecisionTreeClassifier": {},
    "RandomForestClassifier": {"numTrees": 3, "maxDepth": 3},
    "GBTClassifier": {"maxIter": 2, "maxDepth": 2},
    "NaiveBayes": {},
    "FMClassifier": {"maxIter": 2},
    "MultilayerPerceptronClassifier": {"layers": [2, 2], "maxIter": 2},
    "LinearSVC": {"maxIter": 2},
}


@pytest.mark.system
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_default_evaluator_ranks_each_classifier_by_its_probability(features, name):
    scored = getattr(classification, name)(**CLASSIFIERS[name]).fit(features).transform(features)
    column = "probability" if "probability" in scored.columns else "rawPrediction"
    labels, vectors = zip(*scored.select("label", column).collect(), strict=True)
    expected_auc = roc_auc_score(labels, [vector[1] for vector in vectors])
    assert BinaryEvaluator().evaluate(scored) == pytest.approx(expected_auc, abs=1e-12)


def test_default_threshold_is_not_applied_to_raw_predictions(df, sample):
    margins = df.selectExpr("score - 0.5 AS rawPrediction", "label")
    for params in ({}, {"rawPredictionCol": "rawPrediction"}):
        evaluator = BinaryEvaluator(metricName="recall_score", **params)
        with pytest.raises(InputError, match=r"default threshold 0\.5 to the raw predictions"):
            evaluator.evaluate(margins)
        actual = evaluator.setThreshold(0).evaluate(margins)
        assert actual == pytest.approx(compute_expected("recall_score", sample))


@pytest.fixture
def thresholded_predictions(spark):
    """`prediction` is not the class with the highest probability."""
    values = "(array(.8, .1, .1), 0D, 0D), (array(.5, .4, .1), 1D, 1D), (array(.1, .8, .1), 1D, 2D)"
    return spark.sql(f"FROM VALUES {values} AS t(probability, prediction, label)")


@pytest.mark.parametrize("name", ["accuracy", "f1"])
def test_mllib_metrics_read_the_prediction_column(thresholded_predictions, name):
    mllib = MulticlassClassificationEvaluator(metricName=name)
    expected_value = mllib.evaluate(thresholded_predictions.drop("probability"))
    assert MulticlassEvaluator(metricName=name).evaluate(thresholded_predictions) == pytest.approx(
        expected_value
    )
    renamed = thresholded_predictions.withColumnRenamed("probability", "other")
    with pytest.raises(InputError, match="Set predictionCol"):
        MulticlassEvaluator(metricName=name, probabilityCol="other").evaluate(renamed)


def test_multiclass_params_are_applied_or_rejected(thresholded_predictions):
    assert MulticlassEvaluator(average="micro").evaluate(thresholded_predictions) == pytest.approx(
        2 / 3
    )
    for params in ({"k": 2}, {"metricName": "accuracy", "average": "macro"}):
        with pytest.raises(InputError, match=r"does not use (k|average)="):
            MulticlassEvaluator(**params).evaluate(thresholded_predictions)
