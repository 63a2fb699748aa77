"""Queries outside the allowlists return classic Spark's result, with a warning."""

import pytest
from differential.runner import SAFE_PATH
from differential.statements import compare_with_classic
from pyspark.sql import functions as F
from samples import SAMPLE_VIEW, SPARK_ERRORS, assert_close

from sparkauc import functions as sa
from sparkauc.errors import PlannerWarning

pytestmark = [pytest.mark.connect_only, pytest.mark.filterwarnings("ignore:sparkauc")]
AUC = "auc(score, label)"


@pytest.mark.parametrize(
    "query",
    [
        f"FROM {SAMPLE_VIEW} |> AGGREGATE {AUC} * 2, count(*) GROUP BY day",
        f"FROM {SAMPLE_VIEW} |> WHERE day > 9 |> AGGREGATE {AUC}",
        f"EXECUTE IMMEDIATE 'SELECT {AUC} FROM {SAMPLE_VIEW} WHERE day = ?' USING 9",
        f"SELECT * FROM (SELECT score, label, day FROM {SAMPLE_VIEW}) PIVOT ({AUC}, ks(score, label) FOR day IN (1))",
        f"SELECT id, (SELECT {AUC} FROM {SAMPLE_VIEW} WHERE day = id) FROM range(3, 6)",
        f"SELECT auc(DISTINCT score, label) FILTER (WHERE day < 2), count(DISTINCT *) FROM {SAMPLE_VIEW}",
        f"SELECT gauc(score, label, collate(if(cost < 0.5, 'a', 'A'), 'UTF8_LCASE')), sum(hash(*)) FROM {SAMPLE_VIEW}",
        f"FROM {SAMPLE_VIEW} |> AGGREGATE auc_at_fpr(score, label, (SELECT 0.5D)), gauc(score, label, day + (SELECT 1))",
        f"SELECT string(k), {AUC} FROM (SELECT *, array(map(day, int(NULL))) AS k FROM {SAMPLE_VIEW} WHERE rand(7) < 2) GROUP BY k",
        f"SELECT auc_ci(score, label).auc FROM {SAMPLE_VIEW} GROUP BY make_interval(0, int(day))",
        f"SELECT inline(threshold_table(score, label, 3)), {AUC} FROM {SAMPLE_VIEW} LATERAL VIEW explode(array(1)) AS c",
    ],
)
def test_rows_names_and_types_match_classic_spark(connect_server, spark, sample, query):
    assert compare_with_classic(connect_server, query) == SAFE_PATH


def test_window_partitions_follow_their_collation(spark, predictions):
    key = "collate(if(id % 2 = 0, 'a', 'A'), 'UTF8_LCASE')"
    query = f"SELECT {AUC} OVER (PARTITION BY {key}), {AUC} OVER w FROM predictions WINDOW w AS (PARTITION BY {key})"
    assert spark.sql(query).collect() == [(5 / 6, 5 / 6)] * 5


def test_stored_text_follows_its_source(spark, predictions):
    with pytest.warns(PlannerWarning, match="Spark stores its text"):
        spark.sql(f"CREATE OR REPLACE TEMP VIEW overall AS SELECT {AUC} FROM predictions")
    spark.sql(f"CACHE TABLE daily AS SELECT day, {AUC} AS value FROM predictions GROUP BY day")
    assert sorted(spark.table("daily").collect()) == [(1, 0.0), (2, 1.0)]
    predictions.where("day = 3").createOrReplaceTempView("predictions")
    assert spark.table("overall").first().asDict() == {AUC: None}


def test_execute_immediate_reads_its_variable(spark, predictions):
    spark.sql(f"DECLARE OR REPLACE query_text = 'SELECT {AUC}, count(*) FROM predictions'")
    assert spark.sql("EXECUTE IMMEDIATE query_text").collect() == [(5 / 6, 5)]


def test_stars_expand_to_the_input_columns_only(predictions):
    checksum = predictions.agg(F.sum(F.hash("*"))).first()[0]
    assert predictions.agg(F.sum(F.hash("*")), sa.brier("score", "label")).first()[0] == checksum
    grouped = predictions.groupBy("label").agg(sa.auc("score", "label"), F.count_distinct("*"))
    assert sorted(grouped.collect()) == [(0, None, 2), (1, None, 3)]


def test_metrics_in_a_sort_and_in_subqueries(spark, predictions):
    counts = predictions.groupBy("day").agg(F.count("*"))
    assert counts.orderBy(sa.auc("score", "label").desc()).collect() == [(2, 3), (1, 2)]
    subquery = f"(SELECT {AUC} + count(*) FROM predictions)"
    assert_close(spark.range(1).selectExpr(subquery).first()[0], 5 / 6 + 5)
    max_score = predictions.agg(F.max("score")).scalar()
    assert predictions.agg(sa.auc("score", "label"), max_score).collect() == [(5 / 6, 0.8)]


def test_group_size_error_suggests_the_parallel_path(spark, predictions, override_config):
    with override_config("spark.sparkauc.maxCollectedRows", 4):
        for create_frame in (
            lambda: spark.sql(f"FROM predictions |> AGGREGATE {AUC}"),
            lambda: spark.sql(f"BEGIN SELECT {AUC} FROM predictions; END"),
            lambda: predictions.agg(sa.auc("score", "label"), F.count_distinct("*")),
        ):
            with pytest.raises(SPARK_ERRORS, match=r"over 4 rows.*sparkauc\.evaluate"):
                create_frame().collect()


def test_metrics_share_the_size_limit(spark, predictions, override_config):
    with override_config("spark.sparkauc.maxCollectedRows", 9):
        assert spark.sql(f"FROM predictions |> AGGREGATE {AUC}").collect() == [(5 / 6,)]
        with pytest.raises(SPARK_ERRORS, match="over 4 rows"):
            spark.sql(f"FROM predictions |> AGGREGATE {AUC}, ks(score, label)").collect()


def test_many_groups_that_together_exceed_the_heap_are_rejected(spark):
    rows = spark.range(16_000_000).selectExpr("id", "id % 2 AS label", "id % 41 AS day")
    rows.createOrReplaceTempView("many_groups")
    for create_frame in (
        lambda: spark.sql("FROM many_groups |> AGGREGATE auc(id, label) GROUP BY day"),
        lambda: rows.groupBy(F.expr("map(day, 1)")).agg(sa.auc("id", "label")),
    ):
        with pytest.raises(SPARK_ERRORS, match="128 largest groups have over 4,000,000 rows"):
            create_frame().collect()


def test_group_larger_than_the_heap_is_rejected_before_collection(spark):
    with pytest.raises(SPARK_ERRORS, match="over 500,000 rows"):
        spark.sql("FROM range(100000000) |> AGGREGATE auc(id, id % 2)").collect()
