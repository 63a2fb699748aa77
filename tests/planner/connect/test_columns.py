"""Column functions on Spark Connect. An unexpected PlannerWarning fails a test."""

import re
from pathlib import Path

import pyarrow as pa
import pytest
from oracles import compute_expected
from pyspark.sql import Observation, Window
from pyspark.sql import functions as F
from pyspark.sql.datasource import DataSource, DataSourceReader
from samples import SAMPLE_VIEW, assert_close, assert_planned, explain_plan

import sparkauc
from sparkauc import InputError
from sparkauc import functions as sa
from sparkauc.errors import PlannerWarning
from sparkauc.planner.connect import aggregate_rewrite

pytestmark = pytest.mark.connect_only


def compute_auc(rows):
    return compute_expected("auc", rows)


def test_metrics_with_builtin_aggregates_and_inside_expressions(df, sample, many_bins):
    columns = (
        2 * sa.auc("score", "label") - F.max("guess"),
        sa.logloss("score", "label"),
        F.count("*"),
    )
    result = assert_planned(df.groupBy("day").agg(*columns))
    assert result.columns[2:] == ["logloss(score, label)", "count(1)"]
    expected = [
        [
            day,
            compute_auc(rows) and 2 * compute_auc(rows) - rows.guess.max(),
            compute_expected("logloss", rows),
            len(rows),
        ]
        for day, rows in sample.groupby("day")
    ]
    assert_close(result.orderBy("day").collect(), expected)
    assert df.where("false").select(sa.auc("score", "label"), F.count("*")).collect() == [(None, 0)]
    sql_result = df.selectExpr("auc_ci(score, label, 0.9) FILTER (WHERE day = 1) AS ci", "count(*)")
    assert_close(
        assert_planned(sql_result).first().ci, compute_expected("auc_ci", sample[sample.day == 1])
    )


@pytest.mark.parametrize("grouping", ["rollup", "cube"])
def test_grouping_sets(df, sample, grouping):
    result = getattr(df, grouping)("guess", "day").agg(sa.auc("score", "label"), F.count("*"))
    rows = assert_planned(result).collect()
    assert len(rows) == getattr(df, grouping)("guess", "day").count().count()
    for guess, day, value, _ in rows:
        matches_guess = (sample.guess == guess) | (guess is None)
        matches_day = (sample.day == day) | (day is None)
        group_rows = sample[matches_guess & matches_day]
        assert_close(value, compute_auc(group_rows))


def test_columns_of_a_frame_and_time_windows(df, sample):
    result = df.groupBy(df.day).agg(sa.auc(df.score, df.label).alias("auc"), F.max(df.cost))
    actual = result.select(df.day, "auc").orderBy("day").collect()
    assert_close(actual, [[day, compute_auc(rows)] for day, rows in sample.groupby("day")])
    two_days = F.window(F.timestamp_seconds(F.col("day") * 86400), "2 days", "1 day")
    sliding = df.groupBy(two_days).agg(F.call_udf("auc", "score", "label")).orderBy("window")
    assert_close(sliding.collect()[1][1], compute_auc(sample[sample.day < 2]))


def test_pivot(df, sample):
    result = df.where("day < 2").groupBy("guess").pivot("day").agg(sa.auc("score", "label"))
    assert result.columns == ["guess", "0", "1"]
    expected = [
        [guess, *(compute_auc(rows[rows.day == day]) for day in (0, 1))]
        for guess, rows in sample.groupby("guess")
    ]
    assert_close(result.orderBy("guess").collect(), expected)


def test_show_writes_views_and_cache(spark, df, sample, tmp_path, capsys):
    result = df.agg(sa.auc("score", "label").alias("auc"), F.count("*").alias("n"))
    expected = [(compute_auc(sample), len(sample))]
    result.show()
    assert f"|{len(sample)}|" in capsys.readouterr().out
    result.write.parquet(str(tmp_path / "result"))
    result.createOrReplaceTempView("result")
    assert_close(spark.read.parquet(str(tmp_path / "result")).collect(), expected)
    assert_close(spark.table("result").collect(), expected)
    assert_close(result.cache().collect(), expected)
    assert "InMemory" in explain_plan(result)
    result.unpersist()


def test_random_rows_are_the_same_for_every_aggregate(df, many_bins):
    rows = df.where("java_method('java.lang.Math', 'random') < 0.5").where("day < 2")
    result = rows.groupBy("day").agg(sa.auc_partial("score", "label")["positives"], F.sum("label"))
    actual = assert_planned(result).collect()
    assert [row[1] for row in actual] == [row[2] for row in actual]
    assert len(actual) == 2


def test_additive_metrics_need_no_python_and_work_on_a_stream(spark, df, sample, tmp_path):
    assert not re.search("Python|Arrow", explain_plan(df.agg(sa.logloss("score", "label"))))
    sample.to_parquet(tmp_path / "a.parquet", index=False)
    stream = spark.readStream.schema(df.schema).parquet(str(tmp_path))
    stream.createOrReplaceTempView("live")
    for result in (
        stream.agg(sa.brier("score", "label")),
        spark.sql("SELECT brier(score, label) FROM live"),
    ):
        writer = result.writeStream.format("memory").queryName("briers").outputMode("complete")
        writer.trigger(availableNow=True).start().awaitTermination()
        assert_close(spark.table("briers").first()[0], compute_expected("brier", sample))
    with pytest.raises(InputError, match="Roll the stream up"):
        stream.agg(sa.auc("score", "label")).explain()


def test_unsupported_query_warns_and_is_exact(df, sample):
    ordered = df.orderBy("cost").agg(F.first("cost"), sa.auc("score", "label"))
    with pytest.warns(PlannerWarning, match="may depend on the order"):
        assert_close(ordered.collect(), [[sample.cost.min(), compute_auc(sample)]])
    window_auc = sa.auc("score", "label").over(Window.partitionBy("guess"))
    actual = df.select("guess", window_auc).distinct().orderBy("guess").collect()
    assert_close(actual, [[guess, compute_auc(rows)] for guess, rows in sample.groupby("guess")])


def test_metric_with_another_python_aggregate_is_sequential(spark, df, sample):
    @F.arrow_udf("double")
    def median(values: pa.Array) -> float:
        return values.to_pandas().median()

    spark.udf.register("python_median", median)
    expected = [sample.cost.median(), compute_auc(sample)]
    with pytest.warns(PlannerWarning):
        assert_close(df.agg(median("cost"), sa.auc("score", "label")).first(), expected)
    with pytest.warns(PlannerWarning):
        assert_close(
            spark.sql(f"SELECT python_median(cost), auc(score, label) FROM {SAMPLE_VIEW}").first(),
            expected,
        )


def test_a_generator_does_not_rename_the_metric_before_it(predictions):
    table = F.inline(sa.threshold_table("score", "label", 3))
    result = predictions.select(sa.auc("score", "label"), table)
    assert result.columns[:2] == ["auc(score, label)", "threshold"]
    assert result.first()[:2] == (5 / 6, 0.8)


def test_a_nondeterministic_key_is_evaluated_once(spark):
    rows = spark.range(0, 8, 1, 2).selectExpr("id AS score", "id % 2 AS label")
    grouped = rows.groupBy(F.spark_partition_id()).agg(sa.auc("score", "label"))
    assert sorted(grouped.collect()) == [(0, 0.75), (1, 0.75)]


def test_compressed_and_deep_plans_are_parallel(predictions):
    model = bytes(12_000_000)
    scored = predictions.withColumn(
        "score", F.udf(lambda score: score + model[0], "double")("score")
    )
    for index in range(200):
        scored = scored.withColumn(f"feature{index}", F.col("id") + index)
    assert scored.agg(sa.auc("score", "label"), F.count("*")).collect() == [(5 / 6, 5)]


def test_each_action_rereads_a_mutable_source(spark, tmp_path):
    file_name = str(tmp_path / "rows.txt")

    class Reader(DataSourceReader):
        def read(self, partition):
            with open(file_name) as lines:
                yield from (tuple(map(float, line.split())) for line in lines)

    class LiveFile(DataSource):
        def schema(self):
            return "score double, label double"

        def reader(self, schema):
            return Reader()

    spark.dataSource.register(LiveFile)
    rows = spark.read.format("LiveFile").load()
    aggregated = rows.agg(sa.auc("score", "label"), F.count("*"))
    evaluated = sparkauc.evaluate(rows, "score", "label", metrics="auc").select("auc", "rows")
    for content, expected_row in (("0.1 0\n0.9 1", (1.0, 2)), ("0.1 1\n0.9 0\n0.95 0", (0.0, 3))):
        Path(file_name).write_text(content)
        assert aggregated.collect() == evaluated.collect() == [expected_row]


def test_observe_takes_additive_metrics(predictions):
    observation = Observation()
    observed = predictions.observe(observation, sa.brier("score", "label").alias("brier"))
    assert observed.collect() == predictions.collect()
    assert_close(observation.get, {"brier": 0.182})


def test_a_null_key_gets_the_result_of_its_group(predictions):
    grouped = predictions.groupBy(F.expr("nullif(day, 2)")).agg(sa.auc("score", "label"))
    assert dict(grouped.collect()) == {1: 0.0, None: 1.0}


@pytest.mark.parametrize(
    ("key", "is_broadcast"),
    [("id % 7", True), ("id", False), ("repeat(string(id % 7), 200)", False)],
)
def test_results_are_broadcast_only_if_they_are_small(spark, monkeypatch, key, is_broadcast):
    broadcast_frames, broadcast = [], F.broadcast
    monkeypatch.setattr(aggregate_rewrite, "_MAX_BROADCAST_BYTES", 1000)
    monkeypatch.setattr(
        F, "broadcast", lambda frame: broadcast_frames.append(frame) or broadcast(frame)
    )
    rows = spark.range(7000).selectExpr(f"{key} AS key", "id AS score", "int(id >= 3500) AS label")
    values = {row[1] for row in rows.groupBy("key").agg(sa.auc("score", "label")).collect()}
    assert values == ({None} if key == "id" else {1.0})
    names = [name for frame in broadcast_frames for name in frame.columns]
    assert any(name.endswith("_checksum") for name in names) == is_broadcast


@pytest.mark.parametrize("call", ["auc(score, label)", "(auc(score + 1, label = 1))"])
def test_sql_string_as_a_window_function(predictions, call):
    windowed = predictions.select("day", F.expr(call).over(Window.partitionBy("day")))
    assert set(windowed.collect()) == {(1, 0.0), (2, 1.0)}
