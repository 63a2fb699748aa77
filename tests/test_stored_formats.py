"""Partials and evaluators stored in format 1. Never edit these values: add new ones for a new format."""

import json

from sparkauc.ml import BinaryEvaluator, MulticlassEvaluator

PARTIALS = [
    {"min_score": 0.2, "max_score": 0.3, "positives": 1.0, "negatives": 1.0, "pairs_won": 1.0},
    {"min_score": 0.5, "max_score": 0.8, "positives": 2.0, "negatives": 1.0, "pairs_won": 2.0},
]
BINARY_EVALUATOR = {
    "class": "sparkauc.ml.BinaryEvaluator",
    "timestamp": 1798900000000,
    "sparkVersion": "3.5.0",
    "uid": "BinaryEvaluator_0123456789ab",
    "paramMap": {
        "metricName": "roi",
        "probabilityCol": "p",
        "rawPredictionCol": "raw",
        "labelCol": "y",
        "weightCol": "w",
        "threshold": 0.3,
        "beta": 0.5,
        "maxFpr": 0.1,
        "clickValue": 2.0,
        "impressionCost": 1.0,
        "groupCol": "user",
    },
    "defaultParamMap": {"metricName": "areaUnderROC", "beta": 1.0},
}


def test_partials_merge_as_maps_and_as_structs(spark, sequential, tmp_path):
    lines = [json.dumps({"part": partial}) for partial in PARTIALS]
    (tmp_path / "parts.json").write_text("\n".join(lines))
    for session, schema in (
        (spark, None),
        (spark, "part map<string,double>"),
        (sequential, "part map<string,double>"),
    ):
        parts = session.read.json(str(tmp_path), schema)
        assert parts.selectExpr("auc_merge(part)").first()[0] == 5 / 6


def test_partials_are_written_in_the_stored_format(spark):
    query = "SELECT auc_partial(s, y) FROM VALUES (0.3, 1), (0.2, 0) AS t(s, y)"
    assert spark.sql(query).first()[0] == PARTIALS[0]


def test_a_saved_evaluator_loads_every_param(spark, tmp_path):
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata" / "part-00000").write_text(json.dumps(BINARY_EVALUATOR))
    evaluator, params = BinaryEvaluator.load(str(tmp_path)), BINARY_EVALUATOR["paramMap"]
    assert {name: evaluator.getOrDefault(name) for name in params} == params
    rows = "VALUES (0.4, 1, 3), (0.5, 0, 1) AS t(p, y, w)"
    assert evaluator.evaluate(spark.sql(f"SELECT * FROM {rows}")) == 1.5


MULTICLASS_EVALUATOR = {
    "class": "sparkauc.ml.MulticlassEvaluator",
    "timestamp": 1799100000000,
    "sparkVersion": "3.5.0",
    "uid": "MulticlassEvaluator_0123456789ab",
    "paramMap": {
        "metricName": "top_k_accuracy",
        "probabilityCol": "p",
        "labelCol": "y",
        "weightCol": "w",
        "average": "micro",
        "k": 2.0,
    },
    "defaultParamMap": {"metricName": "f1", "labelCol": "label", "probabilityCol": "probability"},
}


def test_a_saved_multiclass_evaluator_loads_every_param(spark, tmp_path):
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata" / "part-00000").write_text(json.dumps(MULTICLASS_EVALUATOR))
    evaluator, params = MulticlassEvaluator.load(str(tmp_path)), MULTICLASS_EVALUATOR["paramMap"]
    assert {name: evaluator.getOrDefault(name) for name in params} == params
    rows = "VALUES (array(3, 2, 1), 1, 3), (array(3, 2, 1), 2, 1) AS t(p, y, w)"
    assert evaluator.evaluate(spark.sql(f"SELECT * FROM {rows}")) == 0.75
