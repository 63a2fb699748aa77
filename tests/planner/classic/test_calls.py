"""An invalid call fails at its call site, with a one-line message."""

import pytest
from pyspark.sql import functions as F
from samples import SAMPLE_VIEW, SPARK_ERRORS

import sparkauc
from sparkauc import functions as sa

INVALID_CALLS = {
    "auc_ci(score, label, copies)": "level must be a constant or a scalar subquery, but it is copies",
    "auc_ci(score, label, rand())": "level must be a constant",
    "auc_ci(score, label, 90 + 5)": "level must be between 0 and 1, such as 0.95, but got 95",
    "auc_ci(score, label, 0.9, weight)": "needs a weight_kind",
    "auc(score)": "it got 1 argument",
    "auc(label = 1, score) OVER ()": "score is of type boolean",
    "fmeasure(array(day), array(day), '-average binary')": "needs one label a row",
}


def assert_one_line(error):
    assert str(error.value).startswith("sparkauc: ")
    assert "\n" not in str(error.value).strip()


@pytest.mark.parametrize("call", INVALID_CALLS)
def test_invalid_sql_call_fails_during_analysis(spark, sample, call):
    with pytest.raises(SPARK_ERRORS, match=INVALID_CALLS[call]) as error:
        spark.sql(f"SELECT {call} FROM {SAMPLE_VIEW}")
    assert_one_line(error)


def test_invalid_column_call_fails_during_analysis(df):
    with pytest.raises(SPARK_ERRORS, match="level must be a constant") as error:
        df.groupBy("day").agg(sa.auc_ci("score", "label", F.col("copies")))
    assert_one_line(error)
    with pytest.raises(SPARK_ERRORS, match="score is of type boolean"):
        df.agg(sa.auc(F.col("label") == 1, "score"))


def test_a_nan_error_names_the_users_column(spark):
    rows = spark.range(3).selectExpr("id % 2 AS y", "double(if(id = 1, 'nan', '0.5')) AS `it's $p`")
    rows = rows.localCheckpoint()
    for result in (rows.agg(sa.auc("it's $p", "y")), sparkauc.evaluate(rows, "it's $p", "y")):
        with pytest.raises(
            SPARK_ERRORS, match=r"score is NaN in some rows of it's \$p.*nanvl\(it's"
        ):
            result.collect()
