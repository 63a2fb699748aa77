"""`evaluate` and `compare`: many metrics of one or several models in one table."""

from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column, DataFrame

from sparkauc.api.multi_score_query import MultiScoreQuery
from sparkauc.api.query import ColumnOrName, ColumnOrNumber, GroupColumns, ScoreColumns


def evaluate(
    df: DataFrame,
    score: ScoreColumns,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    weight_kind: str | None = None,
    metrics: Sequence[str] | str | None = None,
    threshold: ColumnOrNumber = 0.5,
    beta: ColumnOrNumber = 1.0,
    click_value: ColumnOrNumber | None = None,
    impression_cost: ColumnOrNumber | None = None,
    group: ColumnOrName | None = None,
    score_b: ColumnOrName | None = None,
    level: float = 0.95,
    max_fpr: float | None = None,
    max_points: int | None = None,
    **arguments: Any,
) -> DataFrame:
    """Compute several metrics of a score, for the whole table or for each group.

    Parameters
    ----------
    df : DataFrame
    score : Column, str or a list of them
        A list produces one row per score, and a column ``score`` with the score's name.
    label : Column or str
    by : Column, str or a list of them, optional
        The grouping keys.
    weight : Column or str, optional
    weight_kind : {"counts", "sampling"}, optional
        Whether a weight is a count of identical rows or an inverse sampling probability.
        ``auc_ci`` requires it with a weight.
    metrics : list of str, optional
        Names of SQL functions. By default ``auc``, ``average_precision``, ``ks`` and
        ``logloss``, which is then NULL if the scores are not probabilities. The name
        ``default`` expands to those four.
    threshold, beta, click_value, impression_cost, group, score_b, level, max_fpr, max_points
        Passed to the metrics that have an argument of that name.
    **arguments
        Any other argument of a metric, by its name: ``min_precision`` or ``cluster``, for example.

    Returns
    -------
    DataFrame
        One row per group, computed lazily: ``rows`` (the rows that every metric evaluated),
        ``skipped`` (the rows with a NULL or a zero weight), ``positives`` (an unweighted count),
        then one column per metric, which is NULL where the metric is undefined.

    Examples
    --------
    >>> sparkauc.evaluate(predictions, "prob", "label", metrics=["auc"]).show()
    +----+-------+---------+------------------+
    |rows|skipped|positives|               auc|
    +----+-------+---------+------------------+
    |   5|      0|        3|0.8333333333333334|
    +----+-------+---------+------------------+
    """
    arguments |= {
        **{"weight_kind": weight_kind, "threshold": threshold, "beta": beta, "group": group},
        **{"click_value": click_value, "impression_cost": impression_cost, "score_b": score_b},
        **{"level": level, "max_fpr": max_fpr, "max_points": max_points},
    }
    query = MultiScoreQuery(df, score, label, by, weight, **arguments)
    names = ["default"] if metrics is None else [metrics] if isinstance(metrics, str) else metrics
    for name in names:
        query.add_metric_by_name(name)
    return query.build_table(None if isinstance(score, str | Column) else "score")


def compare(
    df: DataFrame,
    scores: ScoreColumns,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    weight_kind: str | None = None,
    cluster: ColumnOrName | None = None,
    level: float = 0.95,
) -> DataFrame:
    """Compute each model's metrics, its AUC confidence interval, and a test against the first.

    Parameters
    ----------
    scores : list of Column or str
    cluster : Column or str, optional
        The key of correlated rows, such as the user. Without it, rows are assumed independent.
    level : float
        The confidence level of the interval.
    df, label, by, weight, weight_kind
        As in `evaluate`. Without a ``cluster``, ``weight`` requires ``weight_kind``.

    Returns
    -------
    DataFrame
        One row per group and ``score``: the columns of `evaluate`, ``auc_lower`` and ``auc_upper``,
        and ``auc_difference`` and ``p_value``, which are NULL for the first score. Every column
        uses the rows in which no score is NULL, and ``skipped`` counts the others.

    Examples
    --------
    >>> table = sparkauc.compare(predictions, ["prob", "day"], "label")
    >>> table.select("score", F.round("auc_difference", 2).alias("gain")).collect()
    [Row(score='prob', gain=None), Row(score='day', gain=-0.25)]
    """
    arguments = {"weight_kind": weight_kind, "cluster": cluster, "level": level}
    query = MultiScoreQuery(df, scores, label, by, weight, **arguments)
    add_comparison_metrics(query)
    return query.build_table()


def add_comparison_metrics(query: MultiScoreQuery) -> None:
    """Add the columns of `compare` to `query`, which may compute other metrics too."""
    query.add_metric_by_name("auc")
    query.add_auc_interval()
    query.add_metric_by_name("default")
    query.add_auc_tests()
