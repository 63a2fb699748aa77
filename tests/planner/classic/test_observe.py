import pytest
from oracles import compute_expected
from pyspark.sql import Observation
from pyspark.sql import functions as F
from samples import SPARK_ERRORS, assert_close

from sparkauc import functions as sa


def test_additive_metrics_are_observed_without_changing_rows(df, sample):
    observation = Observation()
    observed = df.observe(
        observation,
        (2 * sa.logloss("score", "label")).alias("twice"),
        sa.confusion_matrix("score", "label", 0.5)["tp"].alias("tp"),
        sa.hitrate(F.array("label"), F.array(F.lit(1))).alias("hits"),
        F.sum("day").alias("days"),
    )
    assert sorted(observed.collect()) == sorted(df.collect())
    expected = {
        "twice": 2 * compute_expected("logloss", sample),
        "tp": compute_expected("confusion_matrix", sample)["tp"],
        "hits": sample.label.mean(),
        "days": sample.day.sum(),
    }
    assert_close(observation.get, expected)


def test_swapped_logloss_arguments_raise(df):
    observation = Observation()
    df.observe(observation, sa.logloss("label", "score").alias("loss")).collect()
    with pytest.raises(SPARK_ERRORS, match="scikit-learn's order"):
        _ = observation.get


def test_rank_metric_is_rejected(df):
    with pytest.raises(SPARK_ERRORS, match=r"^sparkauc: auc has to sort .* observe cannot"):
        df.observe("metrics", sa.auc("score", "label")).collect()
