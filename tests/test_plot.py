import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from oracles import compute_expected
from pyspark.sql import functions as F

from sparkauc import plot


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def get_legend_texts(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_roc_draws_a_downsampled_line_per_model_with_the_exact_auc(df, sample):
    ax = plt.subplots()[1]
    assert plot.roc_curve(df, ["score", "score_b"], "label", ax=ax, max_points=10) is ax
    aucs = (
        compute_expected("auc", sample),
        compute_expected("auc", sample.assign(score=sample.score_b)),
    )
    assert get_legend_texts(ax) == [
        f"score (AUC {aucs[0]:.4f})",
        f"score_b (AUC {aucs[1]:.4f})",
        "chance",
    ]
    assert all(len(line.get_xdata()) <= 11 for line in ax.lines)


def test_precision_recall_by_group_shows_the_largest_and_their_base_rates(df, sample):
    ax = plot.pr_curve(df, "score", "label", by="day", max_groups=2)
    assert "the 2 largest of 4 groups" in ax.get_title()
    assert [line.get_drawstyle() for line in ax.lines[:2]] == ["steps-pre"] * 2
    rates = sample.groupby("day").label.mean()[:2].tolist()
    assert [line.get_ydata()[0] for line in ax.lines[2:]] == pytest.approx(rates)


def test_the_best_profit_is_marked_even_if_downsampling_dropped_it(df, sample):
    ax = plot.profit_curve(df, "score", "label", click_value=2, impression_cost=1, max_points=2)
    best = max(
        (2 * sample.label[sample.score >= threshold] - 1).sum() for threshold in sample.score
    )
    assert list(ax.lines[1].get_ydata()) == [best]
    assert "break-even" in get_legend_texts(
        plot.roi_curve(df, "score", "label", click_value=2, impression_cost=1)
    )


def test_the_confusion_matrix_shows_the_counts(df, sample):
    ax = plot.confusion_matrix(df, "score", "label", threshold=0.5)
    counts = [float(text.get_text().split()[0]) for text in ax.texts]
    assert counts == list(compute_expected("confusion_matrix", sample).values())


def test_tiny_scores_and_rare_clicks_get_log_scales(spark):
    clicks = spark.range(20_000).select(
        (F.exp(1.5 * F.randn(1)) / 1500).alias("p"), F.rand(2).alias("u")
    )
    clicks = clicks.withColumn("click", F.col("u") < F.col("p"))
    _, hit_rate, predicted_positive = plot.threshold_panels(clicks, "p", "click")
    calibration = plot.calibration_curve(clicks, "p", "click")
    for ax in (hit_rate, predicted_positive, calibration):
        assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert len(calibration.lines[0].get_xdata()) == 10


def test_one_class_and_no_rows_still_draw(df):
    for rows in (df.where("label = 0"), df.where("false")):
        assert (
            get_legend_texts(plot.threshold_panels(rows, "score", "label")[0])[0]
            == "score (AUC undefined)"
        )


def test_lines_by_threshold_are_accurate_over_the_whole_axis(spark, tmp_path):
    random = np.random.default_rng(0)
    score = 1 / (1 + np.exp(-random.normal(-4, 1, 300_000)))
    label = random.random(len(score)) < score
    pd.DataFrame({"s": score, "y": label}).to_parquet(tmp_path / "p.parquet")
    _, hit_rate, predicted_positive = plot.threshold_panels(
        spark.read.parquet(str(tmp_path)), "s", "y"
    )
    for threshold in np.geomspace(score.min(), score.max(), 200)[1:-1]:
        expected = label[score >= threshold].mean(), (score >= threshold).sum()
        actual = [
            np.interp(threshold, *ax.lines[0].get_path().vertices.T)
            for ax in (hit_rate, predicted_positive)
        ]
        assert actual == pytest.approx(expected, rel=0.05)


def test_no_point_is_marked_if_every_threshold_has_negative_profit(df):
    ax = plot.profit_curve(df, "score", "label", click_value=0.1, impression_cost=1)
    assert get_legend_texts(ax) == ["score (nothing pays)"]


def test_gains_plots_recall_by_fraction_of_rows(df, sample):
    row_fractions, recalls = plot.gains(df, "score", "label").lines[0].get_data()
    assert np.interp(12 / 400, row_fractions, recalls) == pytest.approx(
        compute_expected("recall_at_top", sample)
    )


def test_a_trend_has_the_interval_of_each_day(df, sample):
    day = F.expr("string(date'2026-03-01' + int(day))").alias("day")
    ax = plot.trend(df.where("day < 3"), "score", "label", day, cluster="user", level=0.9)
    intervals = [
        compute_expected("clustered_auc_ci", rows)
        for _, rows in sample[sample.day < 3].groupby("day")
    ]
    assert list(ax.lines[0].get_ydata()) == pytest.approx(
        [interval["auc"] for interval in intervals]
    )
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.min() == pytest.approx(min(interval["lower"] for interval in intervals))
    assert (get_legend_texts(ax), ax.get_xlabel()) == (["score"], "day")
    assert not plot.trend(df, "score", "label", "day", metric="brier").collections
    with pytest.raises(ValueError, match="over 3 points"):
        plot.trend(df, "score", "label", "day", max_points=3)


def test_no_two_lines_share_a_colour_and_a_style(df):
    ax = plot.roc_curve(df, "score", "label", by=F.col("user") % 22, max_groups=22)
    styles = [(line.get_color(), str(line._unscaled_dash_pattern)) for line in ax.lines]
    assert len(set(styles)) == len(styles) == 23
