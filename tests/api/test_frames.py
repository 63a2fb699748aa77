"""`evaluate`, the curves and the best threshold."""

import numpy as np
import pytest
from chispa import assert_approx_df_equality, assert_df_equality
from oracles import compute_expected, compute_threshold_row
from pyspark.sql import functions as F
from samples import EXAMPLE_CONSTANTS, ROW_METRICS, SPARK_ERRORS, assert_close, explain_plan
from sklearn import calibration, metrics

import sparkauc
from sparkauc import InputError

DEFAULT_METRICS = ("auc", "average_precision", "ks", "logloss")


def test_evaluate_needs_no_register(spark, sample, many_bins):
    df = spark.newSession().table("global_temp.sample")
    result = sparkauc.evaluate(df, "score", "label", by="day", weight="copies").orderBy("day")
    expected = []
    for day, rows in sample.groupby("day"):
        evaluated = rows[rows.copies > 0]
        counts = {
            "rows": len(evaluated),
            "skipped": len(rows) - len(evaluated),
            "positives": evaluated.label.sum(),
        }
        values = {name: compute_expected(name, evaluated, "copies") for name in DEFAULT_METRICS}
        expected.append({"day": day, **counts, **values})
    assert result.columns == list(expected[0])
    assert_close(result.collect(), expected)


@pytest.mark.connect_too
def test_evaluate_takes_every_metric(df, sample, many_bins):
    names = [name for name in ROW_METRICS if name != "fmeasure"]
    columns = {"impression_cost": "cost", "group": "user", "cluster": "user", "score_b": "score_b"}
    result = sparkauc.evaluate(df, "score", "label", metrics=names, **EXAMPLE_CONSTANTS, **columns)
    assert_close(
        result.select(*names).first(), {name: compute_expected(name, sample) for name in names}
    )


@pytest.mark.connect_too
def test_evaluate_logits_nulls_and_names_that_need_quoting(spark):
    rows = [("a", 3.0, 1), ("a", -2.0, 0), ("a", None, 1), ("b", 0.5, 1), (None, 0.5, None)]
    df = spark.createDataFrame(rows, "`the site` string, `p.1` double, rows int")
    expected = spark.createDataFrame(
        [
            ("a", 2, 1, 1, 1.0, 1.0, 1.0, None),
            ("b", 1, 0, 1, None, 1.0, None, float(np.log(2))),
            (None, 0, 1, 0, None, None, None, None),
        ],
        "`the site` string, rows long, skipped long, positives long, auc double, average_precision double, ks double, logloss double",
    )
    result = sparkauc.evaluate(df, "`p.1`", "rows", by=["the site"])
    assert_approx_df_equality(result, expected, 1e-15, ignore_row_order=True, ignore_nullable=True)
    with pytest.raises(SPARK_ERRORS, match="prob must be a probability"):
        sparkauc.evaluate(df, "`p.1`", "rows", metrics=["logloss"]).collect()


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (
            sparkauc.evaluate,
            {"metrics": ["roc"]},
            "no metric 'roc'. Did you mean 'auc'",
        ),
        (sparkauc.evaluate, {"metrics": ["xyz"]}, "no metric 'xyz'. Choose from auc,"),
        (sparkauc.evaluate, {"metrics": ["f1"]}, "Did you mean 'fbeta_score'"),
        (sparkauc.evaluate, {"metrics": ["log_loss"]}, "Did you mean 'logloss'"),
        (sparkauc.compare, {"weight": "weight"}, "needs a weight_kind"),
        (sparkauc.best_threshold, {"min_recall": 80}, "min_recall must be from 0 to 1"),
        (sparkauc.evaluate, {"metrics": ["roi"]}, "roi needs `click_value`"),
        (sparkauc.evaluate, {"metrics": ["fmeasure"], "weight": "weight"}, "takes no weight"),
        (sparkauc.evaluate, {"metrics": ["auc_ci"], "weight": "weight"}, "needs a weight_kind"),
        (sparkauc.evaluate, {"metrics": ["ndcg"]}, "ranked is of type fraction"),
        (
            sparkauc.threshold_table,
            {"click_value": 1},
            "required together, but impression_cost is None",
        ),
        (sparkauc.threshold_table, {"beta": -1}, "beta must be"),
        (sparkauc.roc_curve, {"max_points": 1}, "max_points must be"),
        (sparkauc.best_threshold, {"maximize": "profit"}, "needs click_value"),
        (
            sparkauc.best_threshold,
            {"maximize": "auc"},
            "fbeta, youden, profit, recall, precision, but got auc",
        ),
        (sparkauc.calibration_curve, {"by": "weight"}, "weight has the same name as a result"),
    ],
)
def test_invalid_arguments_are_rejected_before_any_job(df, function, options, message):
    with pytest.raises(InputError, match=message):
        function(df, "score", "label", **options)


def compute_expected_row(rows, threshold, beta=1.0):
    row = compute_threshold_row(
        rows.score.values, rows.label.values, rows.weight.values, threshold, beta
    )
    cost = (rows.weight * rows.cost)[rows.score >= threshold].sum()
    return row | {"roi": 2 * row["tp"] / cost, "profit": 2 * row["tp"] - cost}


PRICED_OPTIONS = {"by": "day", "weight": "weight", "click_value": 2, "impression_cost": "cost"}


@pytest.mark.parametrize("max_points", [None, 10])
@pytest.mark.connect_too
def test_threshold_table_matches_the_oracle_in_every_row(df, sample, many_bins, ansi, max_points):
    table = sparkauc.threshold_table(
        df, "score", "label", beta=0.5, max_points=max_points, **PRICED_OPTIONS
    )
    plan, points = explain_plan(table), table.collect()
    assert "Window" not in plan
    assert ("MapInArrow merge_groups" in plan) == bool(max_points)
    for day, rows in sample.groupby("day"):
        day_points = sorted(
            (row for row in points if row.day == day), key=lambda row: row.threshold
        )
        assert_close(
            day_points,
            [{"day": day, **compute_expected_row(rows, row.threshold, 0.5)} for row in day_points],
        )
        thresholds = [row.threshold for row in day_points]
        if max_points:
            assert min(5, rows.score.nunique()) <= len(day_points) <= max_points
            assert (thresholds[0], thresholds[-1]) == (rows.score.min(), rows.score.max())
        else:
            assert thresholds == sorted(set(rows.score))


@pytest.mark.parametrize("maximize", ["fbeta", "youden", "profit"])
@pytest.mark.connect_too
def test_best_threshold(df, sample, many_bins, maximize):
    best = sparkauc.best_threshold(
        df, "score", "label", maximize=maximize, **PRICED_OPTIONS
    ).orderBy("day")
    for actual, (day, rows) in zip(best.collect(), sample.groupby("day"), strict=True):
        table = [
            compute_expected_row(rows, threshold)
            for threshold in sorted(set(rows.score), reverse=True)
        ]
        if maximize == "youden" and day == 3:
            assert actual.threshold is None
            continue
        expected = max(
            table,
            key=lambda row: row["tpr"] - row["fpr"] if maximize == "youden" else row[maximize],
        )
        if maximize == "profit" and expected["profit"] < 0:
            assert (actual.threshold, actual.profit) == (np.inf, 0)
            continue
        assert_close(actual, {"day": day, **expected})


@pytest.mark.connect_too
def test_curves_match_scikit_learn(df, sample, many_bins):
    data, weighted = (sample.label, sample.score), {"sample_weight": sample.weight}
    fpr, tpr, thresholds = metrics.roc_curve(*data, drop_intermediate=False, **weighted)
    roc = sparkauc.roc_curve(df, "score", "label", weight="weight").orderBy(F.desc("threshold"))
    assert_close(roc.collect(), list(zip(thresholds, fpr, tpr, strict=True)))
    precision, recall, thresholds = metrics.precision_recall_curve(*data, **weighted)
    pr = sparkauc.pr_curve(df, "score", "label", weight="weight").orderBy(
        F.asc_nulls_last("threshold")
    )
    assert_close(pr.collect(), list(zip([*thresholds, None], precision, recall, strict=True)))
    for options in ({}, {"n_bins": 10}, {"n_bins": 8, "strategy": "quantile"}):
        curve = sparkauc.calibration_curve(df, "score", "label", **options).orderBy("prob_pred")
        defaults = {"n_bins": 5, "strategy": "uniform"}
        expected = zip(*calibration.calibration_curve(*data, **defaults | options), strict=True)
        assert_close(curve.select("prob_true", "prob_pred").collect(), list(expected))


@pytest.mark.parametrize("max_points", [2, 3, 40])
def test_downsampled_curve_keeps_its_endpoints_and_area(df, sample, many_bins, max_points):
    curve = sparkauc.roc_curve(df, "score", "label", max_points=max_points)
    points = sorted(map(tuple, curve.select("fpr", "tpr").collect()))
    assert len(points) <= max_points
    assert (points[0], points[-1]) == ((0, 0), (1, 1))
    area = metrics.auc(*zip(*points, strict=True))
    assert abs(area - compute_expected("auc", sample)) < 1 / max_points


def test_the_sql_table_has_the_same_rows(spark, df, many_bins):
    sql_table = spark.sql("SELECT inline(threshold_table(score, label, 9)) FROM global_temp.sample")
    assert_df_equality(
        sql_table,
        sparkauc.threshold_table(df, "score", "label", max_points=9),
        ignore_nullable=True,
    )


def test_result_reads_its_table_lazily(spark, many_bins):
    spark.sql("CREATE TABLE growing USING parquet AS SELECT id AS score, id AS label FROM range(2)")
    result = sparkauc.evaluate(spark.table("growing"), "score", "label", metrics="auc")
    spark.sql("INSERT INTO growing VALUES (2, 0)")
    assert result.select("rows", "auc").first() == (3, 0.5)


def test_rows_that_a_join_drops_are_not_checked(spark):
    scores = spark.range(9).selectExpr("id", "id / 4 AS prob", "id % 2 + id DIV 5 * 7 AS label")
    selected_ids = spark.createDataFrame([(index,) for index in range(5)], "id long")
    result = sparkauc.evaluate(
        scores.join(selected_ids, "id"), "prob", "label", metrics=["auc", "brier"]
    )
    assert_close(result.select("rows", "auc", "brier").first(), [5, 0.5, 0.375])


def create_ranked_frame(spark, labels):
    return spark.createDataFrame(
        [((9 - index) / 10, label) for index, label in enumerate(labels)], "s double, y int"
    )


def test_rounding_does_not_break_a_tie_for_the_best(spark):
    youden = sparkauc.best_threshold(
        create_ranked_frame(spark, [1, 0] * 3), "s", "y", maximize="youden"
    )
    prices = {"click_value": 0.6, "impression_cost": 0.3}
    profit = sparkauc.best_threshold(
        create_ranked_frame(spark, [1, 0, 1]), "s", "y", maximize="profit", **prices
    )
    assert (youden.first().threshold, profit.first().threshold) == (0.9, 0.9)


def test_no_row_is_selected_if_every_profit_is_negative(spark):
    prices = {"click_value": 0.1, "impression_cost": 1}
    best = sparkauc.best_threshold(
        create_ranked_frame(spark, [0, 1]), "s", "y", maximize="profit", **prices
    )
    names = "threshold", "predicted_positive", "tn", "fn", "profit", "roi"
    assert best.select(*names).first() == (np.inf, 0, 1, 1, 0, None)


def test_quantile_bins_ignore_the_scale_of_weights_and_a_roll_up(spark, df, sample, many_bins):
    def compute_bins(rows, weight=None, n_bins=7):
        curve = sparkauc.calibration_curve(
            rows, "score", "label", weight=weight, n_bins=n_bins, strategy="quantile"
        )
        return sorted(row[:2] for row in curve.collect())

    unweighted = compute_bins(df)
    assert_close(compute_bins(df, F.lit(0.03)), unweighted)
    assert_close(compute_bins(df.groupBy("score", "label").count(), F.col("count") / 7), unweighted)
    four_rows = spark.range(4).selectExpr("id / 4 AS score", "0 AS label")
    assert len(compute_bins(four_rows, n_bins=4)) == 4


def test_evaluate_counts_the_rows_that_its_metrics_use(spark):
    rows = spark.sql("""SELECT * FROM VALUES (0.9, 1, 1, array(1), array(1)), (0.8, 1, NULL, NULL, array(1)),
        (0.7, 0, 3, array(2), array(1)) AS t(s, y, cost, ranked, truth)""")
    prices = {"click_value": 2, "impression_cost": "cost"}
    assert sparkauc.evaluate(rows, "s", "y", metrics="roi", **prices).first() == (2, 1, 1, 0.5)
    hitrate = sparkauc.evaluate(rows, "ranked", "truth", metrics="hitrate", k=1)
    assert hitrate.first() == (3, 0, 0, 1 / 3)
    with pytest.raises(TypeError, match="no metric has an argument 'treshold'"):
        sparkauc.evaluate(rows, "s", "y", treshold=1)


@pytest.mark.parametrize(
    ("maximize", "bounds", "is_allowed"),
    [
        ("recall", {"min_precision": 0.8}, lambda row: row["precision"] >= 0.8),
        (
            "precision",
            {"min_recall": 0.7, "max_fpr": 0.5},
            lambda row: row["tpr"] >= 0.7 and row["fpr"] <= 0.5,
        ),
        ("profit", {"max_predicted_positive": 20}, lambda row: row["predicted_positive"] <= 20),
    ],
)
def test_best_threshold_under_bounds(df, sample, many_bins, maximize, bounds, is_allowed):
    best = sparkauc.best_threshold(
        df.where("day < 2"), "score", "label", maximize=maximize, **bounds, **PRICED_OPTIONS
    )
    for actual in best.collect():
        rows = sample[sample.day == actual.day]
        table = [
            compute_expected_row(rows, threshold)
            for threshold in sorted(set(rows.score), reverse=True)
        ]
        expected = max(
            filter(is_allowed, table), key=lambda row: row[maximize.replace("recall", "tpr")]
        )
        assert_close(actual, {"day": actual.day, **expected})


def test_no_row_is_selected_if_no_threshold_meets_the_bounds(df, sample, many_bins):
    best = sparkauc.best_threshold(df, "score", "label", min_recall=1, max_fpr=0).first()
    assert (best.threshold, best.tp, best.fp, best.fn) == (np.inf, 0, 0, sample.label.sum())


@pytest.mark.connect_too
def test_gains_table(df, sample, many_bins):
    expected = []
    for day, rows in sample[sample.day < 2].groupby("day"):
        higher = np.array([rows.weight[rows.score_b > score].sum() for score in rows.score_b])
        bin_numbers = 1 + (5 * higher / rows.weight.sum()).astype(int)
        rows = rows.assign(bin=bin_numbers, positives=rows.weight * rows.label)
        base_rate = rows.positives.sum() / rows.weight.sum()
        for bin_number, bin_rows in rows.groupby("bin"):
            weight, positives = bin_rows.weight.sum(), bin_rows.positives.sum()
            top_rows = rows[rows.bin <= bin_number]
            score_range = bin_rows.score_b.min(), bin_rows.score_b.max()
            rate = positives / weight
            cumulative_recall = top_rows.positives.sum() / rows.positives.sum()
            cumulative_lift = top_rows.positives.sum() / top_rows.weight.sum() / base_rate
            ratios = rate, rate / base_rate, cumulative_recall, cumulative_lift
            expected.append([day, bin_number, *score_range, weight, positives, *ratios])
    table = sparkauc.gains_table(
        df.where("day < 2"), "score_b", "label", by="day", weight="weight", n_bins=5
    )
    assert_close(sorted(table.collect()), expected)


@pytest.mark.parametrize(("cluster", "prefix"), [(None, ""), ("user", "clustered_")])
def test_compare(df, sample, many_bins, cluster, prefix):
    options = {"weight": "weight", "weight_kind": "sampling", "cluster": cluster, "level": 0.9}
    first, second = sparkauc.compare(df, ["score_b", "score"], "label", **options).collect()
    interval, test = (
        compute_expected(prefix + name, sample, "weight") for name in ("auc_ci", "auc_test")
    )
    assert first.score == "score_b"
    assert (first.logloss, first.auc_difference, first.p_value) == (None, None, None)
    expected = {"score": "score", "rows": 400, "skipped": 0, "positives": sample.label.sum()}
    expected |= {name: compute_expected(name, sample, "weight") for name in DEFAULT_METRICS}
    expected |= {"auc_lower": interval["lower"], "auc_upper": interval["upper"]}
    assert_close(
        second, expected | {"auc_difference": test["difference"], "p_value": test["p_value"]}
    )


def test_each_score_in_a_list_skips_rows_independently(df, sample):
    scores = ["score", F.expr("if(day = 0, cost, NULL)").alias("it's")]
    table = sparkauc.evaluate(df, scores, "label", metrics="auc").select("score", "rows", "auc")
    first_day = sample[sample.day == 0].assign(score=sample.cost)
    expected = [
        ("score", 400, compute_expected("auc", sample)),
        ("it's", len(first_day), compute_expected("auc", first_day)),
    ]
    assert_close(table.collect(), expected)


def test_pandas_frame_is_rejected_with_the_conversion(sample):
    with pytest.raises(InputError, match=r"pandas DataFrame.*spark.createDataFrame\(df\)"):
        sparkauc.roc_curve(sample, "score", "label")


def test_compare_uses_the_rows_that_all_scores_have(spark):
    values = "(0.9, 0.9, 1), (0.8, 0.3, 1), (0.1, NULL, 1), (0.5, 0.5, 0), (0.4, 0.2, 0)"
    rows = spark.sql(f"SELECT a, array(0, b) AS b, label FROM VALUES {values} AS t(a, b, label)")
    table = sparkauc.compare(rows, ["a", "b"], "label")
    actual = table.select("rows", "skipped", "auc", "auc_difference").collect()
    assert actual == [(4, 1, 1.0, None), (4, 1, 0.75, -0.25)]


def test_a_negative_row_without_a_click_value_keeps_its_cost(spark):
    rows = spark.sql(
        "FROM VALUES (0.9, 1, 3), (0.8, 0, NULL), (0.7, 0, NULL), (0.6, 1, 2) t(s, y, v)"
    )
    prices = {"click_value": "v", "impression_cost": 1}
    best = sparkauc.best_threshold(rows, "s", "y", maximize="profit", **prices).first()
    assert (best.threshold, best.profit) == (0.9, 2)
    assert sparkauc.evaluate(rows, "s", "y", metrics="roi", **prices).collect() == [(4, 0, 2, 1.25)]


def test_columns_with_the_same_text_are_separate_scores(spark):
    left = spark.sql("FROM VALUES (1, 0.9, 1), (2, 0.1, 0) AS t(id, score, label)")
    right = spark.sql("FROM VALUES (1, 0.1), (2, 0.9) AS t(id, score)")
    table = sparkauc.compare(left.join(right, "id"), [left.score, right.score], "label")
    actual = table.select("score", "auc", "auc_difference").collect()
    assert actual == [("score", 1.0, None), ("score (2)", 0.0, -1.0)]


def test_column_objects_share_sorts_as_column_names_do(df, many_bins):
    def count_shuffles(scores):
        return explain_plan(sparkauc.compare(df, scores, "label")).count("Exchange")

    assert count_shuffles([df.score, df.score_b]) == count_shuffles(["score", "score_b"])
