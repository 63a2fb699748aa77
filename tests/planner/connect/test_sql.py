"""`spark.sql` on Spark Connect. An unexpected PlannerWarning fails a test."""

import pytest
from differential.coverage import check_until_covered, list_all_productions
from differential.grammar import generate_query
from differential.runner import PARALLEL, SAFE_PATH, SAME_REQUEST, ConnectSessions
from oracles import compute_expected
from samples import SAMPLE_VIEW, SPARK_ERRORS, assert_close, assert_planned

from sparkauc.planner.connect import select_planner
from sparkauc.planner.connect.sql_parser import ParsedSelect

pytestmark = pytest.mark.connect_only
AUC = "auc(score, label)"
QUERIES_BY_DAY = {
    "name": f"SELECT day, {AUC}, count(*) FROM {SAMPLE_VIEW} GROUP BY day ORDER BY day, ks(score, label)",
    "text": f"SELECT int(string(day)), {AUC}, count(*) FROM {SAMPLE_VIEW} GROUP BY string(day) ORDER BY 1",
    "position": f"SELECT day + 0, {AUC} a, count(*) FROM {SAMPLE_VIEW} -- auc(\nGROUP BY 1 ORDER BY 1",
    "alias": f"SELECT day + 0 AS d, {AUC}, count(*) FROM {SAMPLE_VIEW} GROUP BY d ORDER BY d",
    "all": f"SELECT t.day, {AUC}, count(*) FROM {SAMPLE_VIEW} t, range(1) GROUP BY ALL ORDER BY ALL",
    "sets": f"""SELECT day, {AUC}, count(*) FROM {SAMPLE_VIEW} GROUP BY GROUPING SETS ((day), ())
        HAVING grouping(day) = 0 AND coalesce(ks(score, label), 0) >= 0 ORDER BY day""",
    "cte": f"""WITH a AS (SELECT * FROM {SAMPLE_VIEW}), b AS (SELECT day, {AUC} FILTER (WHERE ')' != 'auc(') v,
        count(*) n FROM a GROUP BY day) SELECT * FROM b ORDER BY day""",
}


@pytest.mark.parametrize("key_syntax", QUERIES_BY_DAY)
def test_grouping_key_syntax(spark, sample, many_bins, key_syntax):
    expected = [
        [day, compute_expected("auc", rows), len(rows)] for day, rows in sample.groupby("day")
    ]
    assert_close(assert_planned(spark.sql(QUERIES_BY_DAY[key_syntax])).collect(), expected)


def test_names_subqueries_parameters_and_frames(spark, df, sample):
    expected = compute_expected("auc_at_fpr", sample[sample.day == 1])
    assert spark.sql(f"SELECT {AUC}, brier(score, label) FROM {SAMPLE_VIEW}").columns == [
        AUC,
        "brier(score, label)",
    ]
    query = "SELECT (SELECT auc_at_fpr(score, label, {}) FROM {} WHERE day = {})"
    for result in (
        spark.sql(query.format("?", SAMPLE_VIEW, "?"), [0.3, 1]),
        spark.sql(query.format(":rate", "{rows}", ":day"), {"rate": 0.3, "day": 1}, rows=df),
    ):
        assert_close(assert_planned(result).first()[0], expected)


def test_create_table_as_and_insert(spark, sample):
    query = f"SELECT {AUC} AS auc, count(*) AS n FROM {SAMPLE_VIEW}"
    spark.sql(f"CREATE TABLE auc_results USING parquet AS {query}")
    spark.sql(f"INSERT INTO auc_results {query}")
    assert_close(
        spark.table("auc_results").collect(), [[compute_expected("auc", sample), len(sample)]] * 2
    )


INVERTED_SCORES = "SELECT 1 - score AS score, label FROM predictions"
PARALLEL_QUERIES = {
    f"WITH RECURSIVE counter(n) AS (SELECT 1), sample AS ({INVERTED_SCORES}) SELECT {AUC} FROM sample": [
        (1 / 6,)
    ],
    f"WITH predictions ({INVERTED_SCORES}) SELECT {AUC} FROM predictions": [(1 / 6,)],
    f"SELECT {AUC} FROM (SELECT id AS offset, * FROM predictions) WHERE offset > 2": [(1.0,)],
    f"SELECT {AUC}, count(*) FROM predictions WHERE day = 3 GROUP BY ALL": [(None, 0)],
    f"SELECT `{AUC}` FROM (SELECT {AUC} FROM predictions)": [(5 / 6,)],
    f"SELECT {AUC} FROM predictions JOIN VALUES (2) AS r2(day) USING (day)": [(1.0,)],
    # An input that cannot be read twice is shared.
    f"SELECT {AUC}, sum(p.id) FROM (SELECT * FROM predictions LIMIT 9) p": [(5 / 6, 15)],
    "SELECT auc_partial(r, label).max_score = max(r) FROM (SELECT rand() AS r, label FROM predictions)": [
        (True,)
    ],
}


@pytest.mark.parametrize("query", PARALLEL_QUERIES)
def test_allowlisted_queries_are_parallel(spark, predictions, query):
    assert_close(spark.sql(query).collect(), PARALLEL_QUERIES[query])


def test_query_without_metric_calls_is_unchanged(spark):
    query = "SELECT * FROM VALUES (1, 2) AS r1(a, b) JOIN VALUES (1, 3) AS r2(a, c) USING (a)"
    assert spark.sql(query).collect() == [(1, 2, 3)]


def test_explain_shows_the_parallel_plan(spark, predictions):
    [[plan]] = spark.sql(f"EXPLAIN SELECT {AUC}, count(*) FROM predictions").collect()
    assert plan.startswith("== Physical Plan ==")
    assert "sort_and_partition" in plan


def test_misresolved_key_or_table_raises(spark, predictions, monkeypatch):
    # The row counts agree: both keys make groups of 2 and 3 rows, and the CTE keeps every row.
    monkeypatch.setattr(select_planner, "get_key_sets", lambda *_: [("label + 1",)])
    monkeypatch.setattr(ParsedSelect, "add_visible_ctes", lambda _, query: query)
    for query in (
        f"SELECT {AUC} FROM predictions GROUP BY day",
        f"WITH predictions AS ({INVERTED_SCORES}) SELECT {AUC} FROM predictions GROUP BY label",
    ):
        with pytest.raises(SPARK_ERRORS, match="read other rows than its aggregation"):
            spark.sql(query).collect()


def test_a_view_of_an_additive_metric_checks_its_types(spark, predictions):
    spark.sql("CREATE OR REPLACE TEMP VIEW loss AS SELECT brier(score, label) FROM predictions")
    assert_close(spark.table("loss").first().asDict(), {"brier(score, label)": 0.182})
    predictions.selectExpr("string(score)", "label").createOrReplaceTempView("predictions")
    with pytest.raises(SPARK_ERRORS, match="create the view again"):
        spark.table("loss").collect()


def test_generated_queries(connect_server):
    """The keys and most settings reach only the engine, which classic Spark's test covers."""
    kinds = ("shape", "grouping", "source")
    sessions = ConnectSessions(connect_server)
    productions = {production for production in list_all_productions() if production[0] in kinds}
    outcomes = check_until_covered(sessions, productions)
    outcomes += [
        sessions.check(seed) for seed in range(200) if not generate_query(seed).has_metrics
    ]
    sessions.close()
    assert {PARALLEL, SAFE_PATH, SAME_REQUEST} <= set(outcomes)
