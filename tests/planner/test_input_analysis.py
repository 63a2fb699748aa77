"""All branches of one aggregation read the same rows, for any input."""

import os

import pandas as pd
import pytest
from pyspark.sql import functions as F
from samples import SAMPLE_VIEW, SPARK_ERRORS, assert_planned, explain_plan

import sparkauc
from sparkauc import functions as sa
from sparkauc.execution.plan.inputs import InputProperties
from sparkauc.planner.input_analysis import inspect_frame

POSITIVE_COUNTS_SQL = "auc_partial(score, label).positives, sum(label)"


@pytest.mark.parametrize("layout", ["", "PARTITIONED BY (day)"])
def test_explain_then_insert(spark, sample, many_bins, layout):
    spark.sql(
        f"CREATE TABLE appended USING parquet {layout} AS SELECT score, label, day FROM {SAMPLE_VIEW}"
    )
    result = spark.sql(f"SELECT {POSITIVE_COUNTS_SQL} FROM appended")
    explain_plan(result)
    spark.sql(f"INSERT INTO appended SELECT score, label, day + 9 FROM {SAMPLE_VIEW}")
    [(metric_count, builtin_count)] = result.collect()
    spark.sql("DROP TABLE appended")
    assert metric_count == builtin_count


@pytest.mark.connect_too
def test_mutable_source_is_read_once(spark, many_bins, tmp_path):
    from pyspark.sql.datasource import DataSource, DataSourceReader

    log_path = str(tmp_path / "reads")

    class Reader(DataSourceReader):
        def read(self, partition):
            with open(log_path, "a") as file:
                file.write("x")
            yield from (
                (index / 1000, index % 2) for index in range(100 * os.path.getsize(log_path))
            )

    class GrowingSource(DataSource):
        def schema(self):
            return "score double, label int"

        def reader(self, schema):
            return Reader()

    spark.dataSource.register(GrowingSource)
    rows = spark.read.format("GrowingSource").load()
    row = sparkauc.evaluate(rows, "score", "label", metrics="auc_partial").first()
    assert (row.positives, row.auc_partial["positives"], os.path.getsize(log_path)) == (50, 50, 1)
    counts = rows.selectExpr("auc_partial(score, label).positives", "sum(label)")
    assert counts.first() == (100, 100)


def test_only_known_sources_are_repeatable(spark, df, override_config):
    with override_config("spark.sql.sources.useV1SourceList", ""):
        assert inspect_frame(spark.read.parquet(*df.inputFiles()))[1].is_repeatable
    cached = df.where("rand() < 0.5").cache()
    assert not inspect_frame(cached.select("score"))[1].is_repeatable
    cached.count()
    assert inspect_frame(cached.select("score"))[1].is_repeatable
    cached.unpersist()
    assert not inspect_frame(df.localCheckpoint())[1].is_repeatable


def test_first_of_sorted_input(spark, override_config):
    sorted_rows = "(SELECT hash(id) s, id % 2 y FROM range(0, 60000, 1, 2) ORDER BY s LIMIT 50000)"
    partitioned_rows = "(SELECT id s, int(rand() < 0.5) y FROM range(0, 600, 1, 7))"
    with override_config("spark.sparkauc.binRows", 10_000):
        for rows in (sorted_rows, partitioned_rows):
            actual = spark.sql(f"SELECT first(s), last(s), auc(s, y) FROM {rows}").first()
            assert actual[:2] == tuple(spark.sql(f"SELECT min(s), max(s) FROM {rows}").first())


def test_random_rows_are_read_once_without_exchange_reuse(df, many_bins, override_config):
    rows = df.where("java_method('java.lang.Math', 'random') < 0.5")
    with override_config("spark.sql.exchange.reuse", "false"):
        metric_count, builtin_count = rows.agg(
            sa.auc_partial("score", "label")["positives"], F.sum("label")
        ).first()
    assert metric_count == builtin_count


def test_row_count_mismatch_between_branches_raises(spark, monkeypatch, tmp_path):
    monkeypatch.setattr(
        "sparkauc.api.query.inspect_frame", lambda rows: (rows, InputProperties(True))
    )
    log_path = str(tmp_path / "reads")

    def generate_growing_batches(_):
        with open(log_path, "a") as file:
            file.write("x")
        yield pd.DataFrame({"s": 0.5, "y": [0, 1] * os.path.getsize(log_path)})

    rows = spark.range(0, 1, 1, 1).mapInPandas(generate_growing_batches, "s double, y long")
    with pytest.raises(SPARK_ERRORS, match="sparkauc: the input changed"):
        sparkauc.evaluate(rows, "s", "y").collect()


def test_is_small_depends_on_row_count_not_file_size(spark, df, tmp_path):
    pd.DataFrame({"score": [0.5] * 2_000_000}).to_parquet(tmp_path / "many.parquet")
    assert (tmp_path / "many.parquet").stat().st_size < 20_000
    assert not inspect_frame(spark.read.parquet(str(tmp_path)))[1].is_small
    assert inspect_frame(df)[1].is_small
    assert not inspect_frame(df.selectExpr("explode(sequence(0, day))"))[1].is_small


@pytest.mark.parametrize("codec", ["lz4", "zstd"])
def test_compressed_arrow(spark, sample, many_bins, override_config, codec):
    query = f"SELECT k, auc(score, label) FROM (SELECT *, nullif('', day::string) k FROM {SAMPLE_VIEW}) GROUP BY k"
    expected = spark.sql(query).collect()
    with override_config("spark.sql.execution.arrow.compression.codec", codec):
        assert assert_planned(spark.sql(query)).collect() == expected


@pytest.mark.connect_too
def test_a_local_table_that_several_tasks_read(spark, many_bins):
    values = ", ".join(f"({index}, {index % 2}, {index % 3})" for index in range(120))
    rows = spark.sql(f"SELECT * FROM VALUES {values} AS t(s, y, day)")
    assert sparkauc.evaluate(rows, "s", "y", by="day").select("rows").collect() == [(40,)] * 3
    assert sparkauc.threshold_table(rows, "s", "y").where("tp + fp = 120").count() == 1


def test_a_database_is_queried_once(spark, sample, many_bins, tmp_path):
    spark._jvm.System.setProperty("derby.stream.error.file", str(tmp_path / "derby.log"))
    url = "jdbc:derby:memory:scores;create=true"
    spark.table(SAMPLE_VIEW).select("score", "label").write.jdbc(url, "scores")
    table = spark.read.jdbc(url, "scores")
    assert not inspect_frame(table)[1].is_repeatable
    result = table.selectExpr("auc_partial(score, label).positives", "sum(label)")
    assert result.collect() == [(sample.label.sum(), sample.label.sum())]
    assert explain_plan(result).partition("Initial Plan")[0].count("Scan JDBCRelation") == 1


def test_boundaries_use_a_nested_loop_join_on_a_scan_and_a_hash_join_on_a_shuffle(df, many_bins):
    """A hash table allocates a heap page, but without one a shuffle is read in tiny tasks."""
    scanned, shuffled = (
        explain_plan(rows.agg(sa.auc("score", "label")))
        for rows in (df, df.where("rand(1) < 2 * day"))
    )
    assert "BroadcastHashJoin" not in scanned
    assert "BroadcastNestedLoopJoin" not in shuffled
