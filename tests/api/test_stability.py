import math

import numpy as np
import pytest
from oracles import compute_expected_psi
from pyspark.sql import functions as F
from samples import assert_close

import sparkauc


def compute_expected_drift(current, reference, score, n_bins):
    scores = current[score].to_numpy(), reference[score].to_numpy()
    weights = current.weight.to_numpy(), reference.weight.to_numpy()
    thresholds = np.concatenate(scores)[:, None]
    current_cdf, reference_cdf = (
        (values <= thresholds) @ weight / weight.sum()
        for values, weight in zip(scores, weights, strict=True)
    )
    expected_psi = compute_expected_psi(*scores, *weights, n_bins)
    return [len(current), expected_psi, np.abs(current_cdf - reference_cdf).max()]


@pytest.mark.parametrize("score", ["score", "guess"], ids=["short ties", "long ties"])
@pytest.mark.connect_too
def test_each_group_against_all_of_the_reference(df, sample, many_bins, score):
    current, reference = df.where("user % 2 = 0"), df.where("user % 2 = 1")
    key = F.expr("string(nullif(day, 0))").alias("day")
    table = sparkauc.drift(current, reference, score, by=key, weight="weight", n_bins=4)
    current_rows, reference_rows = sample[sample.user % 2 == 0], sample[sample.user % 2 == 1]
    expected = [
        [str(day) if day else None, *compute_expected_drift(day_rows, reference_rows, score, 4)]
        for day, day_rows in current_rows.groupby("day")
    ]
    assert table.columns == ["day", "rows", "psi", "ks"]
    assert_close(table.orderBy("day").collect(), expected)


def test_without_groups_and_with_the_collect_fallback(df, sample, override_config):
    current, reference = df.where("day = 1").limit(999), df.where("day = 0")
    expected = compute_expected_drift(sample[sample.day == 1], sample[sample.day == 0], "score", 10)
    assert_close(sparkauc.drift(current, reference, "score", weight="weight").first(), expected)
    with override_config("spark.sql.exchange.reuse", "false"):
        table = sparkauc.drift(current, reference, "score", by="day", weight="weight")
        assert_close(table.first(), [1, *expected])


def test_a_side_without_scores_gives_null(df, sample):
    with_nulls = df.selectExpr("day", "if(day = 1, NULL, score) AS score")
    table = sparkauc.drift(with_nulls, df, "score", by="day")
    assert table.where("day = 1").first() == (1, 0, None, None)
    table = sparkauc.drift(df.where("day = 0"), df.where("false"), "score", by="day")
    assert table.first() == (0, sum(sample.day == 0), None, None)


@pytest.mark.parametrize("by", [None, "day"])
def test_psi_detects_a_shift_below_a_tied_reference(spark, by):
    reference = spark.range(100).selectExpr("double(id >= 5) AS score")
    current = spark.range(100).selectExpr("0D AS score", "1 AS day")
    expected_psi = 0.95 * math.log(1 / 0.05) + (0.95 - 1e-4) * math.log(0.95 / 1e-4)
    assert_close(sparkauc.drift(current, reference, "score", by=by).first().psi, expected_psi)
