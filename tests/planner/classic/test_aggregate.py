"""Parallel plans agree with the sequential aggregate and the oracles."""

import pandas as pd
import pytest
from oracles import compute_expected, compute_pairwise_auc
from pyspark.sql import functions as F
from samples import (
    ROW_METRICS,
    SAMPLE_VIEW,
    SPARK_ERRORS,
    WEIGHTED_METRICS,
    assert_close,
    assert_planned,
    build_arguments,
    build_call_sql,
    explain_plan,
)

from sparkauc import functions as sa


@pytest.mark.parametrize("weight", [None, "weight"])
def test_every_metric_planned_and_sequential(spark, sequential, sample, many_bins, ansi, weight):
    names = WEIGHTED_METRICS if weight else list(ROW_METRICS)
    calls = ", ".join(f"{build_call_sql(name, weight)} AS {name}" for name in names)
    expected = [
        {"day": day, **{name: compute_expected(name, rows, weight) for name in names}}
        for day, rows in sample.groupby("day")
    ]
    query = f"SELECT day, {calls} FROM {SAMPLE_VIEW} GROUP BY day ORDER BY day"
    assert_close(assert_planned(spark.sql(query)).collect(), expected)
    assert_close(sequential.sql(query).collect(), expected)


def test_every_column_function_with_count(df, sample):
    def build_column(name):
        arguments = (
            argument if isinstance(argument, str) else argument[0]
            for argument in build_arguments(name)
        )
        return getattr(sa, name)(*arguments).alias(name)

    result = df.agg(*map(build_column, ROW_METRICS), F.count("*").alias("n"))
    expected = {name: compute_expected(name, sample) for name in ROW_METRICS}
    assert_close(assert_planned(result).first(), {**expected, "n": len(sample)})
    assert df.agg(sa.auc("score", F.col("label"))).columns == ["auc(score, label)"]


def test_empty_input_returns_one_row_of_nulls(spark, sample, many_bins):
    calls = ", ".join(map(build_call_sql, ROW_METRICS))
    row = spark.sql(f"SELECT {calls}, count(*) FROM {SAMPLE_VIEW} WHERE score > 5").first()
    assert list(row) == [None] * len(ROW_METRICS) + [0]
    single_metric = spark.sql(
        f"SELECT auc(score, label), count(*) FROM {SAMPLE_VIEW} WHERE score > 5"
    )
    assert single_metric.collect() == [(None, 0)]
    grouped = spark.sql(f"SELECT auc(score, label) FROM {SAMPLE_VIEW} WHERE score > 5 GROUP BY day")
    assert grouped.count() == 0


QUERIES = {
    "many groups": "SELECT user, auc(score, label, copies) FROM {t} GROUP BY user",
    "skipped groups": "SELECT day, auc(if(day > 0, score, NULL), label) FROM {t} GROUP BY day",
    "skipped in a test": "SELECT day, auc_test(if(day > 0, score, NULL), cost, label).z FROM {t} GROUP BY day",
    "expressions": "SELECT day % 2 + 1, 2 * auc(-score, label = 0) - ks(cost, label) FROM {t} GROUP BY day % 2",
    "rollup": "SELECT day, guess, grouping_id(), auc(score, label) FROM {t} GROUP BY ROLLUP(day, guess)",
    "having": "SELECT day FROM {t} GROUP BY day HAVING auc(score, label) > 0.5 AND brier(score, label) > 0",
    "cte twice": """WITH days AS (SELECT day, auc(score, label) a FROM {t} GROUP BY day)
        SELECT x.day, x.a - y.a FROM days x JOIN days y ON x.day = y.day + 1""",
    "union": "SELECT auc(score, label) FROM {t} UNION ALL SELECT auc(score_b, label) FROM {t}",
    "additive union": "SELECT brier(score, label) FROM {t} UNION ALL SELECT brier(cost, label) FROM {t}",
    "in subquery": "SELECT count(*) FROM {t} WHERE day IN (SELECT day FROM {t} GROUP BY day HAVING auc(score, label) > 0.5)",
    "correlated": """SELECT id, (SELECT coalesce(auc(score, label), -1) FROM {t} WHERE day = id)
        FROM range(6)""",
    "subquery as argument": "SELECT recall_score(score, label, (SELECT avg(cost) FROM {t})), ks(score, label) FROM {t}",
    "metric of metrics": """SELECT auc(a, b > 0.5) FROM
        (SELECT auc(score, label) a, auc(cost, label) b FROM {t} GROUP BY user)""",
    "partials": """SELECT day, auc_merge(p) FROM
        (SELECT day, auc_partial(score, label) p FROM {t} GROUP BY day, floor(score / 0.01)) GROUP BY day""",
    "join": "SELECT id, auc(score, label) FROM {t} JOIN range(3) ON day >= id GROUP BY id",
    "constants": "SELECT auc(0.5, label), auc(score, true), auc(NULL, label), logloss(score, NULL) FROM {t}",
}


@pytest.mark.parametrize("query_name", QUERIES)
def test_parallel_plan_matches_sequential_aggregate(
    spark, sequential, sample, many_bins, ansi, query_name
):
    query = f"SELECT * FROM ({QUERIES[query_name].format(t=SAMPLE_VIEW)}) ORDER BY ALL"
    expected = sequential.sql(query).collect()
    assert expected
    assert_close(assert_planned(spark.sql(query)).collect(), expected)


def test_scalar_subqueries_and_builtin_aggregates(spark, sample, many_bins):
    aucs = [compute_pairwise_auc(sample[score], sample.label) for score in ("score", "score_b")]
    two_subqueries = f"SELECT (SELECT auc(score, label) FROM {SAMPLE_VIEW}), (SELECT auc(score_b, label) FROM {SAMPLE_VIEW})"
    assert list(assert_planned(spark.sql(two_subqueries)).first()) == aucs
    similar_queries = [
        f"SELECT brier({score}, label) FROM {SAMPLE_VIEW}" for score in ("score", "cost")
    ]
    separate_results = [spark.sql(query).first()[0] for query in similar_queries]
    assert_close(spark.sql("SELECT ({}), ({})".format(*similar_queries)).first(), separate_results)
    builtin_calls = """count(DISTINCT day), sum(CAST(copies AS DECIMAL(9, 2))), count(DISTINCT user),
        count(*) FILTER (WHERE guess = 1), array_sort(collect_set(day)), max(string(day))"""
    combined_row = assert_planned(
        spark.sql(f"SELECT auc(score, label), {builtin_calls} FROM {SAMPLE_VIEW}")
    ).first()
    builtin_row = spark.sql(f"SELECT {builtin_calls} FROM {SAMPLE_VIEW}").first()
    assert list(combined_row) == [aucs[0], *builtin_row]


def test_filter_distinct_and_pivot(spark, df, sample, many_bins):
    def compute_auc(rows):
        return compute_pairwise_auc(rows.score, rows.label)

    calls = "auc(score, label + day) FILTER (WHERE day = 0)", "auc(DISTINCT score, label)"
    result = assert_planned(df.selectExpr(*calls, "count(*)"))
    assert result.columns[1] == "auc(DISTINCT score, label)"
    distinct = sample.drop_duplicates(["score", "label"])
    expected = compute_auc(sample[sample.day == 0]), compute_auc(distinct), len(sample)
    assert result.first() == expected
    pivoted = df.groupBy().pivot("day", [1, 9]).agg(sa.auc_ci("score", "label", 0.9))
    assert_close(
        assert_planned(pivoted).first(), [compute_expected("auc_ci", sample[sample.day == 1]), None]
    )


@pytest.mark.parametrize("by", [[], ["day"]])
def test_metrics_with_a_pandas_aggregate(df, sample, many_bins, by):
    @F.pandas_udf("double")
    def median(values: pd.Series) -> float:
        return values.median()

    columns = median("cost"), sa.auc("score", "label"), sa.brier("score", "label"), F.count("*")
    expected = [
        [
            rows.cost.median(),
            compute_expected("auc", rows),
            compute_expected("brier", rows),
            len(rows),
        ]
        for _, rows in sample.groupby(by or (lambda _: 0))
    ]
    assert_close(
        [row[len(by) :] for row in sorted(df.groupBy(*by).agg(*columns).collect())], expected
    )


@pytest.mark.parametrize(
    "query_suffix",
    [
        f"nvl(NULL, 0.1 + 0.2)) FROM {SAMPLE_VIEW}",
        f"(SELECT max(day) / 10 FROM {SAMPLE_VIEW})), (SELECT min(day) FROM {SAMPLE_VIEW}) FROM {SAMPLE_VIEW}",
        f"(SELECT rate FROM c)) FROM {SAMPLE_VIEW}",
        f"(SELECT 0.3)), count(DISTINCT day), count(DISTINCT user) FROM {SAMPLE_VIEW}",
    ],
)
def test_a_constant_may_be_an_expression_or_a_subquery(spark, sample, query_suffix):
    query = f"WITH c AS (SELECT max(id) / 10 AS rate FROM range(4)) SELECT auc_at_fpr(score, label, {query_suffix}"
    assert_close(
        assert_planned(spark.sql(query)).first()[0], compute_expected("auc_at_fpr", sample)
    )


def test_views_ctas_cached_and_v2_input(spark, df, sample, many_bins, override_config):
    expected = [(compute_pairwise_auc(sample.score, sample.label), len(sample))]
    query = "SELECT auc(score, label) AS auc, count(*) AS n FROM {}"
    spark.sql(f"CREATE OR REPLACE TEMP VIEW summary AS {query.format(SAMPLE_VIEW)}")
    spark.sql("CREATE TABLE stored USING parquet AS SELECT * FROM summary")
    assert spark.table("stored").collect() == expected
    cached = df.select("score", "label").cache()
    assert assert_planned(spark.sql(query.format("{rows}"), rows=cached)).collect() == expected
    cached.unpersist()
    with override_config("spark.sql.sources.useV1SourceList", ""):
        result = spark.sql(query.format("{rows}"), rows=spark.read.parquet(*df.inputFiles()))
        assert "BatchScan" in explain_plan(result)
        assert assert_planned(result).collect() == expected
    with override_config("spark.sql.adaptive.enabled", "false"):
        assert spark.sql(query.format(SAMPLE_VIEW)).collect() == expected


def test_result_is_bit_identical_for_any_partitioning(spark, override_config):
    rows = "SELECT hash(id) / 1e3D % 977 AS s, pmod(hash(id, 1), 3) = 0 AS y FROM range(0, 30000, 1, {})"
    data = spark.sql(rows.format(1)).toPandas()
    ranks, positives = data.s.rank()[data.y], data.y.sum()
    expected = (ranks.sum() - positives * (positives + 1) / 2) / (positives * (30000 - positives))
    with override_config("spark.sparkauc.binRows", 2000):
        for partition_count in (1, 7, 64):
            result = spark.sql(f"SELECT auc(s, y) FROM ({rows.format(partition_count)})")
            assert result.first()[0] == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("auc(score, day)", "label must be .* but got [23].*label = 'Poor'"),
        ("logloss(score, 'Poor')", "label must be .* but got Poor"),
        ("auc(if(day = 2, double('nan'), score), label)", r"score is NaN.*nanvl"),
        ("ks('high', label)", "score must be a number, but got high"),
        ("logloss(score_b, label)", "prob must be a probability from 0 to 1, but got"),
        ("brier(score, label, -weight)", "weight must be zero, or from 1e-100 to 1e100, but got -"),
        ("logloss(label, score)", "scikit-learn's order"),
        ("auc(array(score, score, score), label)", "must have length 2"),
        ("auc_ci(score, label, 0.9, weight, 'counts')", "weight must be a whole number"),
        ("ndcg(array(struct(1, 0.9F)), array(1))", "recommendations.item"),
        ("auc(score)", r"auc\(score, label\[, weight\]\).*got 1 argument"),
        ("logloss(score, label, 1, 1)", r"logloss\(prob, label\[, weight\]\).*got 4 arguments"),
        ("auc(label = 1, score)", r"auc\(score, label\[, weight\]\).*score is of type boolean"),
        ("auc(current_date(), label)", r"auc\(score, label\[, weight\]\).*score is of type date"),
        ("auc_ci(score, label, 1.5)", "level must be between 0 and 1, such as 0.95, but got 1.5"),
        ("auc_merge(map('positives', score))", "partial must be a map of .*auc_partial"),
    ],
)
def test_invalid_input_error_names_the_cause(spark, sample, ansi, call, message):
    with pytest.raises(SPARK_ERRORS, match=f"sparkauc: .*{message}"):
        spark.sql(f"SELECT {call} FROM {SAMPLE_VIEW}").collect()


def test_invalid_value_fails_only_if_a_call_uses_its_row(spark):
    rows = "VALUES (0.5D, 0.5D, 1), (NULL, 0.5D, 7) t(a, b, y)"
    assert spark.sql(f"SELECT brier(a, y), mse(b, y) FROM {rows}").first() == (0.25, 21.25)
    with pytest.raises(SPARK_ERRORS, match=r"label must be .* but got 7"):
        spark.sql(f"SELECT brier(a, y), brier(b, y) FROM {rows}").collect()
