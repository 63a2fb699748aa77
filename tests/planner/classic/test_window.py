import re

import pytest
from oracles import compute_expected
from pyspark.sql import Window
from pyspark.sql import functions as F
from samples import SAMPLE_VIEW, SPARK_ERRORS, assert_close, explain_plan

from sparkauc import functions as sa

PYTHON_WINDOW_PATTERN = "WindowInPandas|WindowPython"
# Each window specification, and a mask of the rows in the frame of `row`.
FRAMES = {
    "": lambda rows, row: rows.day >= 0,
    "PARTITION BY string(day)": lambda rows, row: rows.day == row.day,
    "ORDER BY day RANGE 1 PRECEDING": lambda rows, row: rows.day.between(row.day - 1, row.day),
    "PARTITION BY guess ORDER BY day DESC RANGE BETWEEN 2 PRECEDING AND 1 PRECEDING": (
        lambda rows, row: rows.day.between(row.day + 1, row.day + 2) & (rows.guess == row.guess)
    ),
}


@pytest.mark.parametrize("frame", FRAMES)
def test_partition_and_range_frames_are_parallel(spark, sample, many_bins, frame):
    calls = "auc(score, label) OVER w", "logloss(score, label) OVER w", "count(*) OVER w"
    result = spark.sql(
        f"SELECT day, guess, {', '.join(calls)} FROM {SAMPLE_VIEW} WINDOW w AS ({frame})"
    )
    assert not re.search(PYTHON_WINDOW_PATTERN, explain_plan(result))
    actual = result.collect()
    assert len(actual) == len(sample)
    for row in set(actual):
        rows = sample[FRAMES[frame](sample, row)]
        metrics = [
            compute_expected(name, rows) if len(rows) else None for name in ("auc", "logloss")
        ]
        assert_close(row[2:], [*metrics, len(rows)])


def test_a_frame_of_rows_is_exact_and_its_additive_metrics_are_native(df, sample):
    window = Window.orderBy("cost").rowsBetween(-8, 0)
    rows, ordered = df.where("day = 2"), sample[sample.day == 2].sort_values("cost")
    for name in ("auc", "brier"):
        result = rows.select(F.col("cost"), getattr(sa, name)("score", "label").over(window))
        assert bool(re.search(PYTHON_WINDOW_PATTERN, explain_plan(result))) == (name == "auc")
        expected = [
            compute_expected(name, ordered[max(0, index - 8) : index + 1])
            for index in range(len(ordered))
        ]
        assert_close([value for _, value in sorted(result.collect())], expected)


@pytest.mark.parametrize(
    ("cluster", "frame"),
    [
        ("array(day)", "PARTITION BY guess ORDER BY array(day)"),
        ("day", "PARTITION BY array(guess) ORDER BY guess, day"),
    ],
)
def test_a_cluster_may_also_be_a_key_of_the_window(spark, sample, cluster, frame):
    call = f"clustered_auc_ci(score, label, {cluster}) OVER ({frame})"
    result = spark.sql(f"SELECT day, guess, ({call})['auc'] FROM {SAMPLE_VIEW}")
    assert not re.search(PYTHON_WINDOW_PATTERN, explain_plan(result))
    for day, guess, auc in set(result.collect()):
        assert_close(
            auc, compute_expected("auc", sample[(sample.day <= day) & (sample.guess == guess)])
        )


def test_a_running_frame_over_unique_values_raises_before_copying_rows(spark):
    # Without the limit, this would sort 20 billion rows.
    query = "SELECT auc(id, id % 2) OVER (ORDER BY id) FROM range(200000)"
    with pytest.raises(SPARK_ERRORS, match="spans over 10,000 distinct ORDER BY values"):
        spark.sql(query).collect()


def test_a_frame_may_be_as_wide_as_the_limit(spark, override_config):
    query = (
        "SELECT auc(id, id > 0) OVER (PARTITION BY id DIV {} ORDER BY id) FROM range(6) ORDER BY id"
    )
    with override_config("spark.sparkauc.maxWindowFrameValues", 3):
        assert [row[0] for row in spark.sql(query.format(3)).collect()] == [
            None,
            1,
            1,
            None,
            None,
            None,
        ]
        with pytest.raises(SPARK_ERRORS, match="maxWindowFrameValues"):
            spark.sql(query.format(4)).collect()
