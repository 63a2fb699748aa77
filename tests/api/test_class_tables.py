"""Multiclass metrics through every interface except the command line."""

import numpy as np
import pytest
from oracles import compute_multiclass_metric
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from pyspark.sql import functions as F
from samples import (
    MULTICLASS_CALLS,
    SPARK_ERRORS,
    assert_close,
    assert_planned,
    generate_multiclass_predictions,
)
from sklearn import metrics

import sparkauc
from sparkauc import InputError, plot
from sparkauc import functions as sa
from sparkauc.ml import MulticlassEvaluator

PREDICTIONS = generate_multiclass_predictions(0, 120)
CLASS_NAMES = ["a", "it's", "$c", "d"]


@pytest.fixture(scope="module")
def rows(spark):
    """Return the predictions and two rows with NULLs. `vector` repeats `scores`, sparse in odd rows."""
    data = []
    for index, (scores, label, day, weight, _) in enumerate(PREDICTIONS.itertuples(index=False)):
        nonzeros = {class_index: float(score) for class_index, score in enumerate(scores) if score}
        vector = Vectors.sparse(4, nonzeros) if index % 2 else Vectors.dense(scores)
        data.append((scores.tolist(), vector, label, day, weight))
    data += [([None, 1.0], None, 0, 0, 1.0), ([1.0, 0.0], Vectors.dense(1, 0), None, 1, 1.0)]
    frame = spark.createDataFrame(data, ["scores", "vector", "label", "day", "weight"])
    frame.createOrReplaceGlobalTempView("classes")
    return frame


@pytest.mark.parametrize(("scores", "weight"), [("scores", "weight"), ("vector", None)])
@pytest.mark.connect_too
def test_column_functions_with_a_builtin_aggregate(rows, many_bins, scores, weight):
    calls = [
        getattr(sa, name)(scores, "label", *([option] if option else []), weight=weight)
        for name, option in MULTICLASS_CALLS
    ]
    result = assert_planned(rows.groupBy("day").agg(*calls, F.count("*")))
    expected = [
        [
            day,
            *(
                compute_multiclass_metric(name, day_rows, option, weight)
                for name, option in MULTICLASS_CALLS
            ),
            len(day_rows) + 1,
        ]
        for day, day_rows in PREDICTIONS.groupby("day")
    ]
    assert_close(sorted(result.collect()), expected)


def test_sql_with_planner_sequential_aggregate_and_collect_fallback(
    spark, sequential, rows, override_config
):
    query = """SELECT multiclass_auc(vector, label), multiclass_f1(scores, label), multiclass_logloss(vector, label)
        FROM (SELECT * FROM global_temp.classes LIMIT 999)"""
    expected = [
        compute_multiclass_metric(f"multiclass_{name}", PREDICTIONS, "macro")
        for name in ("auc", "f1", "logloss")
    ]
    assert_close(spark.sql(query).first(), expected)
    assert_close(sequential.sql(query).first(), expected)
    with override_config("spark.sql.exchange.reuse", "false"):
        assert_close(spark.sql(query).first(), expected)
        assert sparkauc.class_report(rows.limit(999), "scores", "label").count() == 4


@pytest.mark.connect_too
def test_sql_and_evaluate(spark, rows):
    query = "SELECT multiclass_auc(scores, label, 'ovo'), top_k_accuracy(scores, label, 2) FROM global_temp.classes"
    expected = [
        compute_multiclass_metric("multiclass_auc", PREDICTIONS, "ovo"),
        compute_multiclass_metric("top_k_accuracy", PREDICTIONS, 2),
    ]
    assert_close(spark.sql(query).first(), expected)
    names = ["multiclass_auc", "top_k_accuracy"]
    table = sparkauc.evaluate(rows, "scores", "label", metrics=names, average="ovo", k=2)
    assert_close(table.first(), [120, 2, 0, *expected])


def test_auc_is_exact_with_many_classes_and_bins(spark, override_config):
    frame = generate_multiclass_predictions(2, 300, class_count=150)
    wide = spark.createDataFrame(
        [(scores.tolist(), label) for scores, label in zip(frame.scores, frame.label, strict=True)]
    )
    with override_config("spark.sparkauc.binRows", 5000):
        actual = wide.agg(sa.multiclass_auc("_1", "_2")).first()[0]
    assert_close(actual, compute_multiclass_metric("multiclass_auc", frame))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("multiclass_auc(array(1, 2), id + 1)", "label must be a class from 0 to K - 1.*got 2"),
        ("multiclass_auc(array_repeat(0.5, int(id) + 2), 0)", "differ in their number of scores"),
        ("multiclass_f1(array_repeat(0.5, int(id) + 2), 0)", "differ in their number of scores"),
        (
            "top_k_accuracy(array_repeat(0.5, int(id) + 2), 0, 1)",
            "differ in their number of scores",
        ),
        ("multiclass_auc(array_repeat(0.5, 2001), 0)", "2 to 2,000 classes"),
        ("multiclass_f1(array(double('nan'), 1), id)", "none of them NaN"),
        ("multiclass_logloss(array(0.9, 0.8), id)", "sum to 1, but got .0.9, 0.8."),
    ],
)
def test_bad_input_names_the_cause(spark, call, message):
    with pytest.raises(SPARK_ERRORS, match=f"sparkauc: .*{message}"):
        spark.sql(f"SELECT {call} FROM range(2)").collect()


def test_implicit_zeros_of_a_sparse_vector_are_scores(spark):
    logits = [({0: -2.0, 2: -1.0}, 1), ({}, 0), ({0: -3.0, 1: -1.0, 2: -2.0}, 1), ({2: -1.0}, 2)]
    rows = spark.createDataFrame(
        [(Vectors.sparse(3, nonzeros), label) for nonzeros, label in logits]
    )
    actual = rows.agg(
        sa.multiclass_f1("_1", "_2", "micro"), sa.top_k_accuracy("_1", "_2", 1)
    ).first()
    assert_close(actual, [3 / 4, (1 + 1 / 3 + 1 + 0) / 4])


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        (Vectors.sparse(2**31 - 1, {0: 1.0}), "2 to 2,000 classes"),
        (Vectors.sparse(3, {0: -0.5, 2: 1.5}), "sum to 1"),
        (Vectors.sparse(3, {0: float("nan")}), "sum to 1"),
        (Vectors.sparse(3, {}), "sum to 1"),
        (Vectors.sparse(2, {1: 1.0}), "label must be a class"),
    ],
)
def test_a_bad_sparse_vector_names_the_cause(spark, vector, message):
    with pytest.raises(SPARK_ERRORS, match=f"sparkauc: .*{message}"):
        spark.createDataFrame([(vector, 2)]).agg(sa.multiclass_logloss("_1", "_2")).collect()


@pytest.mark.connect_too
def test_class_report(rows, many_bins):
    expected = []
    for day, day_rows in PREDICTIONS.groupby("day"):
        scores, weighted = np.stack(day_rows.scores), {"sample_weight": day_rows.weight}
        *rates, support = metrics.precision_recall_fscore_support(
            day_rows.label,
            scores.argmax(axis=1),
            labels=range(4),
            average=None,
            zero_division=np.nan,
            **weighted,
        )
        for class_index, name in enumerate(CLASS_NAMES):
            areas = [
                area(day_rows.label == class_index, scores[:, class_index], **weighted)
                if support[class_index]
                else None
                for area in (metrics.roc_auc_score, metrics.average_precision_score)
            ]
            class_rates = [
                None if np.isnan(rate[class_index]) else rate[class_index] for rate in rates
            ]
            expected.append([day, name, support[class_index], *areas, *class_rates])
    report = sparkauc.class_report(
        rows, "vector", "label", by="day", weight="weight", classes=CLASS_NAMES
    )
    metric_columns = ["auc", "average_precision", "precision", "recall", "f1"]
    assert report.columns == ["day", "class", "support", *metric_columns]
    assert_close(sorted(report.collect()), sorted(expected))


def test_class_confusion_takes_names_as_labels(rows):
    label_names = F.get(F.array(*map(F.lit, CLASS_NAMES)), F.col("label").cast("int"))
    cells = sparkauc.class_confusion(rows, "scores", label_names, classes=CLASS_NAMES).collect()
    matrix = metrics.confusion_matrix(
        PREDICTIONS.label, np.stack(PREDICTIONS.scores).argmax(axis=1)
    )
    assert set(cells) == {
        (CLASS_NAMES[actual], CLASS_NAMES[predicted], count)
        for (actual, predicted), count in np.ndenumerate(matrix)
        if count
    }
    with pytest.raises(SPARK_ERRORS, match="label must be one of `classes`, but got d"):
        sparkauc.class_confusion(
            rows, "scores", label_names, classes=[*CLASS_NAMES[:3], "e"]
        ).collect()
    with pytest.raises(SPARK_ERRORS, match="classes has 3 names"):
        sparkauc.class_confusion(rows, "scores", "label", classes=CLASS_NAMES[:3]).collect()


def test_plots(rows):
    ax = plot.class_roc_curves(rows, "vector", "label", classes=CLASS_NAMES)
    scores = np.stack(PREDICTIONS.scores)
    aucs = [
        metrics.roc_auc_score(PREDICTIONS.label == index, scores[:, index]) for index in range(4)
    ]
    labels = [f"{name} (AUC {auc:.4f})" for name, auc in zip(CLASS_NAMES, aucs, strict=True)]
    assert [line.get_label() for line in ax.lines] == [*labels, "chance"]
    ax = plot.class_confusion(rows, "scores", "label", max_classes=3)
    assert "the 3 largest of 4 classes" in ax.get_title()
    assert (
        sum(int(text.get_text()) for text in ax.texts)
        == PREDICTIONS.label.value_counts().iloc[:3].sum()
    )


def test_evaluator_matches_mllib_and_runs_a_search(rows, tmp_path):
    data = rows.dropna().withColumnRenamed("vector", "features")
    model = LogisticRegression(maxIter=3)
    scored = model.fit(data).transform(data)
    for name in ("f1", "accuracy", "logLoss"):
        mllib_evaluator = MulticlassClassificationEvaluator(metricName=name, weightCol="weight")
        sparkauc_evaluator = MulticlassEvaluator(metricName=name, weightCol="weight")
        assert_close(sparkauc_evaluator.evaluate(scored), mllib_evaluator.evaluate(scored))
        assert sparkauc_evaluator.isLargerBetter() == mllib_evaluator.isLargerBetter()
    grid = ParamGridBuilder().addGrid(model.regParam, [100.0, 0.0]).build()
    evaluator = MulticlassEvaluator(metricName="multiclass_logloss")
    fitted = CrossValidator(
        estimator=model, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, seed=1
    ).fit(data)
    assert fitted.bestModel.getRegParam() == 0
    fitted.save(str(tmp_path / "search"))
    assert (
        type(CrossValidatorModel.load(str(tmp_path / "search")).getEvaluator())
        is MulticlassEvaluator
    )
    with pytest.raises(InputError, match="'auc' is not one of multiclass_auc"):
        MulticlassEvaluator(metricName="auc")


def test_only_additive_metrics_run_on_a_stream(spark, rows, tmp_path):
    rows.write.parquet(str(tmp_path / "input"))
    stream = spark.readStream.schema(rows.schema).parquet(str(tmp_path / "input"))

    def run_stream(metric):
        writer = (
            stream.agg(metric("vector", "label")).writeStream.format("memory").queryName("classes")
        )
        writer.outputMode("complete").trigger(availableNow=True).start().awaitTermination()
        return spark.table("classes").first()[0]

    assert_close(
        run_stream(sa.multiclass_logloss),
        compute_multiclass_metric("multiclass_logloss", PREDICTIONS),
    )
    with pytest.raises(SPARK_ERRORS, match="multiclass_f1 aggregates twice"):
        run_stream(sa.multiclass_f1)


def test_a_number_label_is_matched_to_number_classes_by_value(spark):
    values = "(array(.8, .1, .1), 1), (array(.7, .2, .1), 1), (array(.1, .8, .1), 2)"
    rows = spark.sql(f"FROM VALUES {values} AS t(probs, label)").repartition(1)
    cells = sparkauc.class_confusion(rows, "probs", "label", classes=[1, 2, 3]).collect()
    assert sorted(cells) == [("1", "1", 2), ("2", "2", 1)]
    with pytest.raises(SPARK_ERRORS, match="one of `classes`, but got 1"):
        sparkauc.class_confusion(rows, "probs", "label", classes=[2, 3, 4]).collect()
