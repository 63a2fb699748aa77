import pytest
from oracles import compute_expected
from pyspark.sql import functions as F
from samples import SPARK_ERRORS, assert_close

import sparkauc
from sparkauc import functions as sa


@pytest.fixture
def run_stream(spark, df, sample, tmp_path):
    """Return a function that runs a streaming query on each half of the sample, from one checkpoint."""
    input_directory = tmp_path / "input"
    input_directory.mkdir()

    def run_query(build_query, write_batch, mode="complete"):
        for half in (0, 1):
            sample[half::2].to_parquet(input_directory / f"{half}.parquet", index=False)
            stream = spark.readStream.schema(df.schema).parquet(str(input_directory))
            writer = build_query(stream).writeStream
            writer = writer.option("checkpointLocation", str(tmp_path / "checkpoint"))
            writer = writer.outputMode(mode).foreachBatch(write_batch)
            writer.trigger(availableNow=True).start().awaitTermination()

    return run_query


def test_additive_metrics_across_a_restart(run_stream, sample):
    def build_query(rows):
        metrics = (
            sa.logloss("score", "label"),
            sa.confusion_matrix("score", "label", 0.5),
            sa.r2("score", "label"),
        )
        return rows.groupBy("day").agg(*metrics, F.count("*"))

    batches = []
    run_stream(build_query, lambda batch, _: batches.append(batch.orderBy("day").collect()))
    for actual, processed_rows in zip(batches, (sample[::2], sample), strict=True):
        names = "logloss", "confusion_matrix", "r2"
        expected = [
            [day, *(compute_expected(name, rows) for name in names), len(rows)]
            for day, rows in processed_rows.groupby("day")
        ]
        assert_close(actual, expected)


def test_a_watermark_closes_windows(run_stream, sample):
    def build_query(rows):
        timestamped = rows.withColumn("at", F.timestamp_seconds(F.col("day") * 86400 + 5))
        return (
            timestamped.withWatermark("at", "1 hour")
            .groupBy(F.window("at", "1 day"))
            .agg(sa.brier("score", "label"))
        )

    emitted_rows = []
    run_stream(
        build_query,
        lambda batch, _: emitted_rows.extend(batch.orderBy("window").collect()),
        "append",
    )
    first_half = sample[::2]
    assert_close(emitted_rows[0][1], compute_expected("brier", first_half[first_half.day == 0]))


def test_rank_metric_error_suggests_a_roll_up(run_stream):
    with pytest.raises(
        SPARK_ERRORS, match=r"auc has to sort.*\(day, score, label\).*auc\(score, label, n\)"
    ):
        run_stream(
            lambda rows: rows.agg(sa.auc("score", "label")), lambda batch, _: batch.collect()
        )
    with pytest.raises(sparkauc.InputError, match="Roll the stream up"):
        run_stream(lambda rows: sparkauc.evaluate(rows, "score", "label"), None)


@pytest.mark.parametrize("source", ["table", "stream"])
def test_a_roll_up_gives_the_exact_auc_of_any_days(spark, df, sample, run_stream, tmp_path, source):
    def roll_up(rows):
        return rows.groupBy("day", "score", "label").agg(F.count("*").alias("n"))

    def write_roll_up(rows, batch_id):
        roll_up(rows).write.mode("overwrite").parquet(
            str(tmp_path / "rollup" / f"batch={batch_id}")
        )

    if source == "table":
        write_roll_up(df, 0)
    else:
        run_stream(lambda rows: rows, write_roll_up, "append")
    days = spark.read.parquet(str(tmp_path / "rollup")).where("day BETWEEN 1 AND 2")
    raw_auc = df.where("day BETWEEN 1 AND 2").selectExpr("auc(score, label)").first()[0]
    assert days.selectExpr("auc(score, label, n)").first()[0] == raw_auc
    assert_close(raw_auc, compute_expected("auc", sample[sample.day.between(1, 2)]))
