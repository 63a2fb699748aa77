"""Argument decoding and validation, on the parallel path (SQL) and the sequential one (Arrow)."""

import pytest
from pyspark.ml.linalg import Vectors
from samples import SPARK_ERRORS, assert_close

from sparkauc import functions as sa

# Valid rows with an AUC of 0.75. Each case modifies them, or passes them as another type.
ROWS = "(0.85, 1, 1), (0.55, 1, 1), (0.65, 0, 1), (0.1, 0, 1)"
EXPECTED_RESULTS = {
    "auc(s, y)": 0.75,
    "auc(float(s), y = 1)": 0.75,
    "auc(int(s * 100), 2 * y - 1)": 0.75,
    "auc(string(s), string(y))": 0.75,
    "auc(concat(' +', s, 'E0\\t'), concat(y, '.'))": 0.75,
    "auc(if(s > 0.8, 'Infinity', if(s < 0.2, '-inf', string(s))), y)": 0.75,
    "auc(array(1 - s, s), y)": 0.75,
    "auc(array(0, int(s * 100)), y)": 0.75,
    "recall_score(s, y, 0.55)": 1.0,
    # A skipped row's other arguments may be invalid.
    "auc(nullif(s, 0.55), if(s = 0.55, 7, y))": 1.0,
    "auc(array(0, nullif(s, 0.55)), y)": 1.0,
    "auc(if(s = 0.55, 'x', string(s)), nullif(y, int(s = 0.55) * 2 - 1))": 1.0,
    "auc(if(s = 0.55, 'x', string(s)), y, int(s != 0.55))": 1.0,
    "auc(s, y, if(s = 0.55, NULL, '2'))": 1.0,
    "roi(s, y, 0, 1, if(s = 0.1, NULL, 1))": 2 / 3,
    "mrr(if(y = 1, array(1), NULL), if(s = 0.1, NULL, array(1)), if(s = 0.55, NULL, 1))": 0.5,
    "auc(NULL, y)": None,
    # click_value is read in positive rows only.
    "roi(s, y, 0, if(y = 1, 3, NULL), 1)": 1.5,
    "roi(s, y, 0, if(y = 1, 3, double('nan')), 1)": 1.5,
    "roi(s, y, 0, if(s = 0.85, 3, NULL), 1)": 1.0,
    # -1 is in a skipped row only.
    "auc(nullif(s, 0.1), if(s = 0.1, -1, y))": 0.5,
    "brier(nullif(s, 0.1), if(s = 0.1, -1, y))": (0.15**2 + 0.45**2 + 0.65**2) / 3,
    "hitrate(array(18446744073709551617BD), array(1BD))": 0.0,
    "hitrate(array(18446744073709551617BD, 2), array(2L))": 1.0,
    "multiclass_logloss(array(0.334F, 0.334F, 0.333F), 0) < 1.1": True,
    # Keys: the top and the bottom row are one group, and the middle rows another.
    "gauc(s, y, if(s IN (0.85, 0.1), (y - 0.5D) * 0, NULL))": 0.5,
    "gauc(s, y, if(s IN (0.85, 0.1), array((y - 0.5D) * 0), array()))": 0.5,
    "gauc(s, y, if(s IN (0.85, 0.1), struct(nullif(y, y)), NULL))": 0.5,
}
EXPECTED_ERRORS = {
    "auc(s, y + 1)": "label must be .* but got 2",
    "auc(s, if(s = 0.1, -1, y))": "-1, 0 and 1 together",
    "brier(s, if(s = 0.1, -1, y))": "-1, 0 and 1 together",
    "auc(9007199254740992L + y, y)": "integers of 2\\^53 or more",
    "auc('0.5f', y)": "score must be a number, but got 0.5f",
    "auc('NaN', y)": "score must be a number, but got NaN",
    "auc(array(s), y)": "must have length 2",
    "auc(s, y, 1e-101)": "weight must be zero, or from",
    "logloss(y, s)": "scikit-learn's order",
    "mrr(array(1), array(1), 0.5)": "k must be a whole number",
    "auc_merge(map('positives', s))": "partial must be a map of",
    "auc_merge(struct(s))": "partial must be a map of",
}


@pytest.fixture(params=["spark", "sequential"])
def session(request, spark, sequential):
    return request.getfixturevalue(request.param)


def test_valid_arguments_are_decoded_or_skipped(session, ansi):
    row = session.sql(f"SELECT {', '.join(EXPECTED_RESULTS)} FROM VALUES {ROWS} t(s, y, w)").first()
    assert_close(dict(zip(EXPECTED_RESULTS, row, strict=True)), EXPECTED_RESULTS)


@pytest.mark.parametrize("call", EXPECTED_ERRORS)
def test_invalid_arguments_raise(session, call):
    with pytest.raises(SPARK_ERRORS, match=f"sparkauc: .*{EXPECTED_ERRORS[call]}"):
        session.sql(f"SELECT {call} FROM VALUES {ROWS} t(s, y, w)").collect()


def test_dense_and_sparse_vectors_are_decoded(session):
    vectors = [
        *(Vectors.dense(0.2, 0.8), Vectors.sparse(2, {1: 0.3}), Vectors.sparse(2, {0: 1.0})),
        *(Vectors.sparse(2, {0: 0.5, 1: 0.5}), Vectors.sparse(2, {}), None),
    ]
    rows = session.createDataFrame(list(zip(vectors, [1, 1, 0, 0, 0, 1], strict=True)), ["v", "y"])
    actual = rows.agg(sa.auc("v", "y"), sa.brier("v", "y")).first()
    assert_close(actual, [5 / 6, (0.04 + 0.49 + 0.25) / 5])
    with pytest.raises(SPARK_ERRORS, match="must have length 2"):
        session.createDataFrame([(Vectors.dense(1, 2, 3), 1)]).agg(sa.auc("_1", "_2")).collect()
