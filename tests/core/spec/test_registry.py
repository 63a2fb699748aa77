"""Registering a metric exposes it and its constant parameters in every interface."""

import importlib.util

import pytest

import sparkauc
from sparkauc.core.spec.metric import AdditiveMetric
from sparkauc.core.spec.parameters import LABEL, SCORE, ConstantParameter
from sparkauc.core.spec.registry import METRICS, register_metric


class ScaledScore(AdditiveMetric):
    name = "scaled_score"
    parameters = (SCORE, LABEL, ConstantParameter("scale_by", "above 0", lambda scale: scale > 0))

    def compute_aggregate(self, ops, row):
        return self.constants["scale_by"] * ops.mean(row.score)


def test_evaluate_and_evaluator_accept_a_new_constant_parameter(df, sample, monkeypatch):
    monkeypatch.setitem(METRICS, ScaledScore.name, ScaledScore)
    expected = pytest.approx(3 * sample.score.mean())
    result = sparkauc.evaluate(df, "score", "label", metrics="scaled_score", scale_by=3)
    assert result.first()[3] == expected
    # The evaluator's Params are generated at import time, so load a new copy of the module.
    spec = importlib.util.find_spec("sparkauc.ml")
    ml = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(ml)
    evaluator = ml.BinaryEvaluator(probabilityCol="score", metricName="scaled_score", scaleBy=3)
    assert evaluator.evaluate(df) == expected


def test_register_metric_rejects_a_second_primary_overload():
    with pytest.raises(TypeError, match="auc already has a primary overload"):
        register_metric(METRICS["auc"])
