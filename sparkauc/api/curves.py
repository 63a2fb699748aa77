"""Curves and threshold tables as DataFrames."""

from collections.abc import Set
from numbers import Real
from typing import Any

from pyspark.sql import DataFrame

from sparkauc.api.query import ColumnOrName, ColumnOrNumber, GroupColumns, MetricQuery
from sparkauc.core.metrics.best_point import BestPoint
from sparkauc.core.metrics.buckets import N_BINS
from sparkauc.core.metrics.calibration import CalibrationCurve
from sparkauc.core.metrics.downsampling import MAX_POINTS, DownsampledPoints
from sparkauc.core.metrics.gains import GainsTable
from sparkauc.core.metrics.thresholds import (
    CONSTANT_BETA,
    AllPoints,
    CurvePoint,
    compute_table_columns,
)
from sparkauc.core.spec.metric import Metric
from sparkauc.errors import InputError
from sparkauc.execution.sql.expressions import Sql, SqlOps, to_sql


def threshold_table(
    df: DataFrame,
    score: ColumnOrName,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    max_points: int | None = None,
    beta: float = 1.0,
    click_value: ColumnOrNumber | None = None,
    impression_cost: ColumnOrNumber | None = None,
) -> DataFrame:
    """Compute the confusion counts and rates at each threshold, per group and distinct score.

    Parameters
    ----------
    df, score, label, by, weight
        As in `evaluate`.
    max_points : int, optional
        The maximum number of rows per group: both endpoints, and rows evenly spaced along the
        ROC curve. Without it, the table stays distributed and is unordered.
    beta : float
        The beta of ``fbeta``.
    click_value, impression_cost : float, Column or str, optional
        The revenue of a true positive, and the cost of a row that is predicted positive.

    Returns
    -------
    DataFrame
        ``threshold``, ``tp``, ``fp``, ``tn``, ``fn``, ``tpr``, ``fpr``, ``precision``,
        ``predicted_positive``, ``fbeta``, and with ``click_value`` also ``roi`` and ``profit``.
        A rate of 0/0 is NULL. A row with a NULL in any argument is skipped.

    Examples
    --------
    >>> table = sparkauc.threshold_table(predictions, "prob", "label")
    >>> table.where("threshold = 0.5").select("tp", "fp", "precision").first()
    Row(tp=2.0, fp=1.0, precision=0.6666666666666666)
    """
    table = _ThresholdQuery(df, score, label, by, weight, beta, click_value, impression_cost)
    points = table.compute_points(max_points, unused_fields={"is_top"})
    return table.query.project_output(points, table.column_sql)


def best_threshold(
    df: DataFrame,
    score: ColumnOrName,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    maximize: str = "fbeta",
    beta: float = 1.0,
    click_value: ColumnOrNumber | None = None,
    impression_cost: ColumnOrNumber | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    max_fpr: float | None = None,
    max_predicted_positive: float | None = None,
) -> DataFrame:
    """Return each group's best row of the full `threshold_table`.

    Of equally good rows, the one with the highest threshold is returned. If no threshold meets the
    bounds, or all that do have a negative profit, the result predicts no positive: its threshold
    is infinite, and its profit is 0.

    Parameters
    ----------
    maximize : {"fbeta", "youden", "profit", "recall", "precision"}
        Youden's index is ``tpr - fpr``. Profit needs ``click_value`` and ``impression_cost``.
    min_precision, min_recall, max_fpr, max_predicted_positive : float, optional
        Only thresholds within all of these bounds are considered.
    df, score, label, by, weight, beta, click_value, impression_cost
        As in `threshold_table`.

    Returns
    -------
    DataFrame
        One row per group, with the columns of `threshold_table`. They are NULL where the objective
        is undefined, or where every row was skipped for a NULL.

    Examples
    --------
    >>> sparkauc.best_threshold(predictions, "prob", "label").first().threshold
    0.3
    >>> bounded = {"maximize": "recall", "min_precision": 0.8}
    >>> sparkauc.best_threshold(predictions, "prob", "label", **bounded).first().threshold
    0.7
    """
    if maximize == "profit" and click_value is None:
        raise InputError("maximizing profit needs click_value and impression_cost.")
    table = _ThresholdQuery(df, score, label, by, weight, beta, click_value, impression_cost)
    bounds = {"min_precision": min_precision, "min_recall": min_recall, "max_fpr": max_fpr}
    bounds["max_predicted_positive"] = max_predicted_positive
    best = _compute_metric_rows(
        table.query, BestPoint, maximize=maximize, **bounds, **table.constants
    )
    return table.query.project_output(best, table.column_sql)


def roc_curve(
    df: DataFrame,
    score: ColumnOrName,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    max_points: int | None = None,
) -> DataFrame:
    """Compute the ROC curve: ``threshold``, ``fpr`` and ``tpr``.

    The points are scikit-learn's, and start with (0, 0) at an infinite threshold.

    Parameters
    ----------
    df, score, label, by, weight, max_points
        As in `threshold_table`.

    Returns
    -------
    DataFrame
        One row per group and point. The rate of a class without rows is NULL. A row with a NULL in
        any argument is skipped.

    Examples
    --------
    >>> sparkauc.roc_curve(predictions, "prob", "label").count()
    6
    """
    table = _ThresholdQuery(df, score, label, by, weight)
    # Multiplying by 0 keeps the rate of a class without rows NULL at the start point too.
    start = {name: f"0D * {table.column_sql[name]}" for name in ("fpr", "tpr")}
    infinity = "CASE WHEN threshold < double('inf') THEN double('inf') END"
    return table.compute_curve(max_points, {"threshold": infinity, **start})


def pr_curve(
    df: DataFrame,
    score: ColumnOrName,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    max_points: int | None = None,
) -> DataFrame:
    """Compute scikit-learn's precision-recall curve: ``threshold``, ``precision``, ``recall``.

    Parameters
    ----------
    df, score, label, by, weight, max_points
        As in `threshold_table`.

    Returns
    -------
    DataFrame
        One row per group and point. The end point, precision 1 at recall 0, has a NULL threshold.
        A row with a NULL in any argument is skipped.

    Examples
    --------
    >>> sparkauc.pr_curve(predictions, "prob", "label").where("threshold = 0.3").first()
    Row(threshold=0.3, precision=0.75, recall=1.0)
    """
    table = _ThresholdQuery(df, score, label, by, weight)
    table.column_sql["recall"] = table.column_sql["tpr"]
    start = {"threshold": "NULL", "precision": "1D", "recall": f"0D * {table.column_sql['tpr']}"}
    return table.compute_curve(max_points, start)


def calibration_curve(
    df: DataFrame,
    score: ColumnOrName,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    n_bins: int | None = None,
    strategy: str = "uniform",
    max_points: int | None = None,
) -> DataFrame:
    """Compute ``prob_pred``, ``prob_true`` and ``weight`` per non-empty bin, as in scikit-learn.

    Parameters
    ----------
    n_bins : int, optional
        By default ``max_points``, or else 5.
    strategy : {"uniform", "quantile"}
        Bins of equal width, or of equal weight. Use ``quantile`` if positives are rare.
    max_points : int, optional
        An upper bound on ``n_bins``.
    df, score, label, by, weight
        As in `evaluate`.

    Returns
    -------
    DataFrame
        One row per group and bin. A row with a NULL in any argument is skipped.

    Examples
    --------
    >>> curve = sparkauc.calibration_curve(predictions, "prob", "label", n_bins=2)
    >>> curve.orderBy("prob_pred").collect()[-1]
    Row(prob_pred=0.75, prob_true=1.0, weight=2.0)
    """
    limits = ((N_BINS, n_bins), (MAX_POINTS, max_points))
    bin_counts = [parameter.parse_value(value) for parameter, value in limits if value is not None]
    n_bins = min(bin_counts, default=5)
    query = MetricQuery(df, by, score=score, label=label, weight=weight)
    points = _compute_metric_rows(query, CalibrationCurve, n_bins=n_bins, strategy=strategy)
    return query.project_output(points, {name: name for name in CalibrationCurve.result_type})


def gains_table(
    df: DataFrame,
    score: ColumnOrName,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    n_bins: int = 10,
) -> DataFrame:
    """Compute gains and lift for deciles or other bins of equal weight, highest scores in bin 1.

    Parameters
    ----------
    n_bins : int
        Tied scores stay in one bin, so a bin may be larger and the following bins absent.
    df, score, label, by, weight
        As in `evaluate`.

    Returns
    -------
    DataFrame
        ``bin``, ``min_score``, ``max_score``, ``weight``, ``positives``, ``rate``, ``lift``,
        ``cumulative_recall`` and ``cumulative_lift``. Without positives the last three are NULL.
        A row with a NULL in any argument is skipped.

    Examples
    --------
    >>> table = sparkauc.gains_table(predictions, "prob", "label", n_bins=5)
    >>> table.where("bin = 2").select("min_score", "cumulative_recall").first()
    Row(min_score=0.7, cumulative_recall=0.6666666666666666)
    """
    query = MetricQuery(df, by, score=score, label=label, weight=weight)
    columns = {name: name for name in GainsTable.result_type} | {"bin": "int(bin)"}
    return query.project_output(_compute_metric_rows(query, GainsTable, n_bins=n_bins), columns)


def _compute_metric_rows(
    query: MetricQuery, overload: type[Metric], **constants: object
) -> DataFrame:
    result = query.compute_aggregates(query.build_call(overload, "points", **constants))
    # `best_threshold` returns a row for every group, with NULLs if there is no best point.
    inline = "inline_outer" if overload is BestPoint else "inline"
    return result.selectExpr(*query.keys, f"{inline}(points)")


def split_prices(
    click_value: ColumnOrNumber | None, impression_cost: ColumnOrNumber | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the constant prices and the per-row prices, each by keyword.

    A constant price is multiplied by a count, which is exact and needs no column in the shuffle.
    """
    if (click_value is None) != (impression_cost is None):
        missing = "click_value" if click_value is None else "impression_cost"
        raise InputError(
            f"click_value and impression_cost are required together, but {missing} is None. "
            "Pass both or neither."
        )
    prices = {"click_value": click_value, "impression_cost": impression_cost}
    constant_prices = {name: price for name, price in prices.items() if isinstance(price, Real)}
    column_prices = {name: price for name, price in prices.items() if name not in constant_prices}
    return constant_prices, column_prices


class _ThresholdQuery:
    """A query for the points of a threshold table, with the SQL that derives its columns."""

    def __init__(
        self,
        df: DataFrame,
        score: ColumnOrName,
        label: ColumnOrName,
        by: GroupColumns,
        weight: ColumnOrName | None,
        beta: float = 1.0,
        click_value: ColumnOrNumber | None = None,
        impression_cost: ColumnOrNumber | None = None,
    ) -> None:
        constant_prices, column_prices = split_prices(click_value, impression_cost)
        self.query = MetricQuery(df, by, score=score, label=label, weight=weight, **column_prices)
        self.constants = {"beta": beta, **constant_prices}
        self._unused_fields = {"value", "cost"} if click_value is None else set()
        point = CurvePoint(*map(Sql, CurvePoint._fields))
        columns = compute_table_columns(
            SqlOps(), point, CONSTANT_BETA.parse_value(beta), click_value is not None
        )
        self.column_sql = {name: to_sql(value) for name, value in columns.items()}

    def compute_points(
        self, max_points: float | None, unused_fields: Set[str] = frozenset()
    ) -> DataFrame:
        if max_points is None:
            # Spark cannot prune a Python UDF's output, and a full table is as large as the input.
            pruned_fields = self._unused_fields | unused_fields
            field_names = tuple(name for name in CurvePoint._fields if name not in pruned_fields)
            call = self.query.build_call(AllPoints, "points", **self.constants)
            return self.query.compute_table_metric(call, field_names)
        return _compute_metric_rows(
            self.query, DownsampledPoints, max_points=max_points, **self.constants
        )

    def compute_curve(self, max_points: int | None, start_sql: dict[str, str]) -> DataFrame:
        """Return the columns in `start_sql`, whose values form an extra first point per group."""
        limit = None if max_points is None else MAX_POINTS.parse_value(max_points)
        points = self.compute_points(limit and max(limit - 1, 2))
        # If `max_points` is 2, the start point replaces the top point unless that is the only one.
        start_flags = (
            "if(fn + tn = 0, array(true, false), array(true))"
            if limit == 2
            else "array(true, false)"
        )
        points = points.selectExpr(
            "*", f"explode(if(is_top = 1, {start_flags}, array(false))) AS is_start"
        )
        columns = {
            name: f"if(is_start, {sql}, {self.column_sql[name]})" for name, sql in start_sql.items()
        }
        return self.query.project_output(points, columns)
