"""The plans that the optimizer rule produces, and the plans that it must not change."""

import contextlib
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from oracles import compute_pairwise_auc
from py4j.protocol import Py4JError
from pyspark.sql import functions as F
from samples import (
    ROW_METRICS,
    SAMPLE_VIEW,
    SPARK_ERRORS,
    assert_planned,
    build_call_sql,
    explain_plan,
)

import sparkauc
from sparkauc import functions as sa
from sparkauc.core.spec.metric import AdditiveMetric
from sparkauc.errors import PlannerWarning
from sparkauc.execution.plan import sort_input
from sparkauc.execution.transport.column_blocks import COLUMN_BLOCK_COLUMN
from sparkauc.execution.worker.map_task import PACKED_COLUMNS


@pytest.mark.parametrize(
    "order", ["", "ORDER BY score DESC", "DISTRIBUTE BY floor(score / 0.2) SORT BY score DESC"]
)
def test_input_is_neither_sorted_nor_repartitioned(spark, sample, many_bins, order):
    result = spark.sql(
        f"SELECT auc(score, label), count(*) FROM (SELECT * FROM {SAMPLE_VIEW} {order})"
    )
    plan = explain_plan(assert_planned(result))
    assert not re.search("rangepartitioning|DESC|FLOOR", plan)
    assert "MapInArrow sort_and_partition" in plan
    assert COLUMN_BLOCK_COLUMN in plan
    assert result.first() == (compute_pairwise_auc(sample.score, sample.label), len(sample))


def test_sort_is_preserved_for_an_order_sensitive_aggregate(spark, sample):
    query = f"SELECT first(score), brier(score, label) FROM (SELECT * FROM {SAMPLE_VIEW} ORDER BY score)"
    assert "rangepartitioning" in explain_plan(spark.sql(query))


def test_no_stub_relation_remains_in_the_plan(spark, sample, many_bins):
    calls = "auc_test(score, cost, label), brier(DISTINCT score, label), brier(score, label)"
    result = spark.sql(f"SELECT {calls} FROM {SAMPLE_VIEW}")
    plan = result._jdf.queryExecution().optimizedPlan().toString()
    assert "Relation" in plan
    assert "LogicalRDD" not in plan


def test_additive_metrics_use_no_python(spark, sample):
    calls = [
        build_call_sql(name)
        for name, metric_class in ROW_METRICS.items()
        if issubclass(metric_class, AdditiveMetric)
    ]
    plan = explain_plan(
        spark.sql(f"SELECT {', '.join(calls)}, count(*) FROM {SAMPLE_VIEW} GROUP BY day")
    )
    assert not re.search("Python|Pandas|Arrow", plan)
    assert plan.count("FileScan") == 1


def test_rank_metrics_of_one_score_sort_once(spark, sample, many_bins, monkeypatch):
    mappers, mapper_class = [], sort_input.Mapper
    monkeypatch.setattr(
        sort_input, "Mapper", lambda *args: mappers.append(mapper_class(*args)) or mappers[-1]
    )
    calls = map(
        build_call_sql,
        ["auc", "average_precision", "ks", "auc_ci", "auc_at_fpr", "threshold_table"],
    )
    plan = explain_plan(spark.sql(f"SELECT {', '.join(calls)} FROM {SAMPLE_VIEW}"))
    assert (
        plan.count("MapInArrow sort_and_partition") == plan.count("MapInArrow aggregate_bins") == 1
    )
    assert [len(mapper.sort_specs) for mapper in mappers] == [1]


def test_planning_starts_no_job(spark, sample, many_bins):
    tracker = spark.sparkContext.statusTracker()
    last_job_id = max(tracker.getJobIdsForGroup(), default=0)
    joined = (
        spark.table(SAMPLE_VIEW)
        .repartition(3)
        .join(spark.range(4).withColumnRenamed("id", "day"), "day")
    )
    plan = explain_plan(joined.groupBy("day").agg(sa.auc("score", "label")))
    assert COLUMN_BLOCK_COLUMN in plan
    for rows in (
        joined,
        spark.table(SAMPLE_VIEW),
        spark.sql(f"SELECT * FROM {SAMPLE_VIEW} WHERE cost < (SELECT max(id) FROM range(2))"),
    ):
        explain_plan(rows.agg(sa.auc("score", "label")))
        explain_plan(sparkauc.roc_curve(rows, "score", "label"))
    assert max(tracker.getJobIdsForGroup(), default=0) == last_job_id


def test_plans_without_metrics_and_user_udfs_are_unchanged(spark, sample):
    @F.pandas_udf("double")
    def auc(score: pd.Series, label: pd.Series) -> float:
        return 42.0

    unregistered = spark.newSession()
    registered = sparkauc.register(spark.newSession(), prefix="sa_")
    for session in (unregistered, registered):
        session.udf.register("auc", auc)
        session.udf.register("twice", lambda value: 2 * value, "double")
    for query in (
        f"SELECT day, auc(score, label) FROM {SAMPLE_VIEW} GROUP BY day",
        f"SELECT avg(twice(score)) FROM (SELECT * FROM {SAMPLE_VIEW} DISTRIBUTE BY day)",
        f"SELECT (SELECT max(score) FROM {SAMPLE_VIEW}), (SELECT min(score) FROM {SAMPLE_VIEW})",
        f"SELECT max(score) FROM {SAMPLE_VIEW} UNION ALL SELECT min(score) FROM {SAMPLE_VIEW}",
    ):
        expected, actual = (
            re.sub(r"\d+", "", explain_plan(session.sql(query)))
            for session in (unregistered, registered)
        )
        assert actual == expected
    prefixed = registered.sql(f"SELECT sa_auc(score, label), count(*) FROM {SAMPLE_VIEW}")
    assert assert_planned(prefixed).first()[0] < 1


def test_register_is_idempotent_and_can_disable_the_planner(spark, sample):
    session = spark.newSession()
    initial_config = session.sql("SET").collect()
    assert sparkauc.register(sparkauc.register(session)) is session
    query = f"SELECT auc(score, label) FROM {SAMPLE_VIEW}"
    assert_planned(session.sql(query))
    assert session._jsparkSession.experimental().extraOptimizations().size() == 1
    assert session.sql("SET").collect() == initial_config

    session.conf.set("spark.sql.optimizer.excludedRules", "some.Rule")
    sparkauc.register(session, planner=False)
    assert session.conf.get("spark.sql.optimizer.excludedRules").startswith("some.Rule")
    for frame in (session.sql(query), session.table(SAMPLE_VIEW).agg(sa.auc("score", "label"))):
        assert re.search("AggregateInPandas|AggregatePython", explain_plan(frame))
    assert_planned(sparkauc.register(session).sql(query))


def test_distinct_counts_in_subqueries_and_unions_are_unchanged(spark):
    distinct_count = "SELECT count(DISTINCT id % 4) FROM range(600)"
    subqueries = f"SELECT ({distinct_count} WHERE id < 2), (SELECT count(*) FROM range(600))"
    assert spark.sql(subqueries).first() == (2, 600)
    union = f"{distinct_count} UNION ALL {distinct_count.replace('4', '3')}"
    assert sorted(spark.sql(union).collect()) == [(3,), (4,)]


def test_column_works_in_sessions_that_share_extensions(spark, sample):
    column = sa.auc("score", "label")
    sessions = [spark.newSession(), *(sparkauc.register(spark.newSession()) for _ in range(2))]
    for session in sessions:
        actual = session.table(SAMPLE_VIEW).agg(F.count("*"), column).first()
        assert actual == (len(sample), compute_pairwise_auc(sample.score, sample.label))


def test_callback_port_requires_the_auth_token(spark, caplog):
    port = spark.sparkContext._gateway._callback_server.port
    with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
        connection.sendall(b"c\nt\ntoString\ne\n")
        with contextlib.suppress(ConnectionResetError):
            connection.recv(1000)
    assert "Could not authenticate" in caplog.text


def test_dynamic_partition_pruning_by_a_metric(spark, sample):
    spark.table(SAMPLE_VIEW).write.partitionBy("day").saveAsTable("by_day")
    filtered_days = f"SELECT day FROM {SAMPLE_VIEW} GROUP BY day HAVING auc(score, label) > 0.5 AND count(*) > 50"
    actual = spark.sql(
        f"SELECT day, count(*) FROM by_day JOIN ({filtered_days}) USING (day) GROUP BY day"
    )
    assert dict(actual.collect()) == sample.day.value_counts()[[0, 1]].to_dict()


def test_a_placeholder_never_runs(spark, sample, override_config):
    with override_config("spark.sql.optimizer.excludedRules", "SparkaucRule"):
        for rows in (SAMPLE_VIEW, f"{SAMPLE_VIEW} WHERE false"):
            with pytest.raises(SPARK_ERRORS, match="sparkauc: the planner did not see this query"):
                spark.sql(f"SELECT auc(score, label) FROM {rows}").collect()


def test_cached_template_uses_the_input_and_constants_of_each_query(spark, sample):
    for day, threshold in ((0, 0.2), (1, 0.2), (1, 0.7)):
        rows = sample[sample.day == day]
        query = f"SELECT auc(score, label), recall_score(score, label, {threshold}) FROM {SAMPLE_VIEW} WHERE day = {day}"
        recall = (rows.score[rows.label == 1] >= threshold).mean()
        assert spark.sql(query).first() == (compute_pairwise_auc(rows.score, rows.label), recall)


def test_template_is_built_once(spark, sample, monkeypatch):
    query = f"SELECT ks(score, label) FROM {SAMPLE_VIEW} WHERE day = {{}}"
    explain_plan(spark.sql(query.format(0)))
    monkeypatch.delattr("sparkauc.planner.classic.aggregate.group_by")
    assert_planned(spark.sql(query.format(1)))


def test_concurrent_queries(spark, sample, many_bins):
    def compute_day_auc(day):
        rows = spark.table(SAMPLE_VIEW).where(F.col("day") == day)
        return rows.agg(sa.auc("score", "label"), F.count("*")).first()

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(compute_day_auc, range(4)))
    assert results == [
        (compute_pairwise_auc(rows.score, rows.label), len(rows))
        for _, rows in sample.groupby("day")
    ]


INTERFACES = {
    "planner": lambda rows: rows.groupBy("day").agg(
        F.sum("label").alias("positives"),
        sa.auc_partial("score", "label").alias("auc_partial"),
        sa.logloss("score", "label"),
    ),
    "evaluate": lambda rows: sparkauc.evaluate(
        rows, "score", "label", by="day", metrics=["auc_partial", "logloss"]
    ),
}


@pytest.mark.parametrize("interface", INTERFACES)
def test_python_udf_is_called_once_per_row(spark, df, sample, many_bins, interface):
    calls = spark.sparkContext.accumulator(0)

    @F.udf("double")
    def predict(score):
        calls.add(1)
        return score

    INTERFACES[interface](df.withColumn("score", predict("score"))).collect()
    assert calls.value == len(sample)


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("bin_rows", [40, 10**6])
def test_counts_and_auc_are_of_the_same_random_rows(df, override_config, interface, bin_rows):
    rows = df.where("java_method('java.lang.Math', 'random') < 0.5").limit(150)
    with override_config("spark.sparkauc.binRows", bin_rows):
        results = INTERFACES[interface](rows).where("day < 2").collect()
    assert len(results) == 2
    assert [row.positives for row in results] == [row.auc_partial["positives"] for row in results]


def test_a_metric_of_metrics_computes_the_inner_ones_once(spark, df, sample, many_bins):
    calls = spark.sparkContext.accumulator(0)

    @F.udf("double")
    def count_calls(value):
        calls.add(1)
        return value

    users = df.groupBy("user").agg(sa.auc("score", "label").alias("auc"))
    scored_users = users.select(count_calls("auc").alias("s"), "user")
    scored_users.agg(sa.auc("s", F.col("user") % 2)).collect()
    assert calls.value == sample.user.nunique()


def _raise_missing_method(*_):
    raise Py4JError("a vendor's build has no such method")


def test_without_the_planner_sql_and_columns_are_sequential(spark, sample, monkeypatch):
    monkeypatch.setattr(
        "sparkauc.planner.classic.jvm.adapters.Adapters.add_rule", _raise_missing_method
    )
    with pytest.warns(PlannerWarning, match="cannot be installed"):
        session = sparkauc.register(spark.newSession())
    actual = session.sql(f"SELECT auc(score, label) FROM {SAMPLE_VIEW}").first()[0]
    assert actual == compute_pairwise_auc(sample.score, sample.label)


def test_a_query_that_cannot_be_rewritten_is_sequential(spark, sample, monkeypatch):
    monkeypatch.setattr(
        "sparkauc.planner.classic.jvm.catalyst.split_aggregate", _raise_missing_method
    )
    with pytest.warns(PlannerWarning, match="cannot be planned.*no such method"):
        actual = spark.sql(
            f"SELECT auc(score, label) FILTER (WHERE day = 0) FROM {SAMPLE_VIEW}"
        ).collect()
    assert actual == [
        (compute_pairwise_auc(*sample[sample.day == 0][["score", "label"]].values.T),)
    ]


def test_packing_failure_warns_and_sends_unpacked_rows(df, sample, many_bins, monkeypatch):
    monkeypatch.setattr(
        "sparkauc.planner.classic.jvm.block_encoder.get_scala_object", _raise_missing_method
    )
    with pytest.warns(PlannerWarning, match="cannot be packed.*no such method"):
        result = sparkauc.evaluate(df, "score", "label", metrics="auc")
    assert not re.search("|".join(PACKED_COLUMNS), explain_plan(result))
    assert result.first().auc == compute_pairwise_auc(sample.score, sample.label)


def test_pruning_filter_failure_warns_and_keeps_the_plan(df, sample, monkeypatch):
    monkeypatch.setattr(
        "sparkauc.planner.classic.rule._remove_metric_pruning_filters", _raise_missing_method
    )
    with pytest.warns(PlannerWarning, match="dynamic partition filters.*no such method"):
        actual = assert_planned(df.agg(sa.auc("score", "label"))).collect()
    assert actual == [(compute_pairwise_auc(sample.score, sample.label),)]
