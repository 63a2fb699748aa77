"""Plots of a model's curves. They need the `plot` extra."""

from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame

from sparkauc.api.class_tables import ClassLabels
from sparkauc.api.query import (
    ColumnOrName,
    ColumnOrNumber,
    GroupColumns,
    ScoreColumns,
    validate_dataframe,
)
from sparkauc.plotting import render
from sparkauc.plotting.by_class import MAX_CLASSES, ClassPlotQuery
from sparkauc.plotting.queries import MAX_GROUPS, PlotQuery
from sparkauc.plotting.render import Axes, import_pyplot
from sparkauc.plotting.series import MAX_POINTS


def _get_or_create_axes(ax: Axes | None) -> Axes:
    return ax or import_pyplot().subplots(layout="constrained")[1]


def roc_curve(
    df: DataFrame,
    score: ScoreColumns,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    ax: Axes | None = None,
    max_points: int = MAX_POINTS,
    max_groups: int = MAX_GROUPS,
) -> Axes:
    """Plot the ROC curve and the chance diagonal, with the exact AUC in the legend.

    Parameters
    ----------
    df, label, weight
        As in `sparkauc.evaluate`.
    score : Column, str or a list of them
        A list produces one line per score.
    by : Column, str or a list of them, optional
        Produces one line per group. NULL is a group.
    ax : Axes, optional
        The axes to draw on. By default, a new figure is created.
    max_points : int
        The maximum number of points per line that are collected to the driver.
    max_groups : int
        The maximum number of groups to draw. The largest are selected.

    Returns
    -------
    Axes
        A row with a NULL is skipped, and a rate that is undefined is not drawn.
    """
    data = PlotQuery(df, score, label, by, weight, max_groups).compute_curves(max_points)
    return render.draw_roc_curve(data, _get_or_create_axes(ax))


def pr_curve(
    df: DataFrame,
    score: ScoreColumns,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    ax: Axes | None = None,
    max_points: int = MAX_POINTS,
    max_groups: int = MAX_GROUPS,
) -> Axes:
    """Plot precision against recall as steps, with the base rate and the exact average precision.

    Parameters
    ----------
    df, score, label, by, weight, ax, max_points, max_groups
        As in `roc_curve`.

    Returns
    -------
    Axes
        A row with a NULL is skipped, and a rate that is undefined is not drawn.
    """
    data = PlotQuery(df, score, label, by, weight, max_groups).compute_curves(max_points)
    return render.draw_pr_curve(data, _get_or_create_axes(ax))


def calibration_curve(
    df: DataFrame,
    score: ScoreColumns,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    ax: Axes | None = None,
    n_bins: int = 10,
    strategy: str = "quantile",
    max_groups: int = MAX_GROUPS,
) -> Axes:
    """Plot the fraction of positives against the mean probability, by default in quantile bins.

    Parameters
    ----------
    n_bins, strategy
        As in `sparkauc.calibration_curve`.
    df, score, label, by, weight, ax, max_groups
        As in `roc_curve`.

    Returns
    -------
    Axes
        A row with a NULL is skipped, and a rate that is undefined is not drawn.
    """
    query = PlotQuery(df, score, label, by, weight, max_groups)
    data = query.compute_calibration(n_bins, strategy)
    return render.draw_calibration_curve(data, _get_or_create_axes(ax))


def confusion_matrix(
    df: DataFrame,
    score: ScoreColumns,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    ax: Axes | None = None,
    threshold: float | None = None,
    max_groups: int = MAX_GROUPS,
) -> Axes:
    """Plot the confusion matrix at ``threshold``, by default the one that maximizes F1.

    The plot has two rows per score and group.

    Parameters
    ----------
    threshold : float, optional
        ``score >= threshold`` predicts a positive.
    df, score, label, by, weight, ax, max_groups
        As in `roc_curve`.

    Returns
    -------
    Axes
        A row with a NULL is skipped, and a rate that is undefined is not drawn.
    """
    query = PlotQuery(df, score, label, by, weight, max_groups)
    data = (
        query.compute_curves(max_points=2)
        if threshold is None
        else query.compute_confusion_matrix(threshold)
    )
    return render.draw_confusion_matrix(data, _get_or_create_axes(ax))


def profit_curve(
    df: DataFrame,
    score: ScoreColumns,
    label: ColumnOrName,
    *,
    click_value: ColumnOrNumber,
    impression_cost: ColumnOrNumber,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    ax: Axes | None = None,
    max_points: int = MAX_POINTS,
    max_groups: int = MAX_GROUPS,
) -> Axes:
    """Plot profit by threshold, and mark the exact maximum.

    Parameters
    ----------
    click_value, impression_cost : float, Column or str
        The revenue of a true positive, and the cost of a row that is predicted positive.
    df, score, label, by, weight, ax, max_points, max_groups
        As in `roc_curve`.

    Returns
    -------
    Axes
        A row with a NULL is skipped, and a rate that is undefined is not drawn.
    """
    query = PlotQuery(df, score, label, by, weight, max_groups)
    data = query.compute_curves(max_points, click_value, impression_cost)
    return render.draw_profit_curve(data, _get_or_create_axes(ax))


def roi_curve(
    df: DataFrame,
    score: ScoreColumns,
    label: ColumnOrName,
    *,
    click_value: ColumnOrNumber,
    impression_cost: ColumnOrNumber,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    ax: Axes | None = None,
    max_points: int = MAX_POINTS,
    max_groups: int = MAX_GROUPS,
) -> Axes:
    """Plot the return on spend by threshold, and mark break-even and the maximum profit.

    Parameters
    ----------
    click_value, impression_cost : float, Column or str
        The revenue of a true positive, and the cost of a row that is predicted positive.
    df, score, label, by, weight, ax, max_points, max_groups
        As in `roc_curve`.

    Returns
    -------
    Axes
        A row with a NULL is skipped, and a rate that is undefined is not drawn.
    """
    query = PlotQuery(df, score, label, by, weight, max_groups)
    data = query.compute_curves(max_points, click_value, impression_cost)
    return render.draw_roi_curve(data, _get_or_create_axes(ax))


def threshold_panels(
    df: DataFrame,
    score: ScoreColumns,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    ax: Sequence[Axes] | None = None,
    max_points: int = MAX_POINTS,
    max_groups: int = MAX_GROUPS,
) -> list[Axes]:
    """Plot three panels: the ROC curve, and precision and predicted positives by threshold.

    Parameters
    ----------
    ax : three Axes, optional
        The axes to draw on. By default, a new figure is created.
    df, score, label, by, weight, max_points, max_groups
        As in `roc_curve`.

    Returns
    -------
    list of Axes
        A row with a NULL is skipped, and a rate that is undefined is not drawn.
    """
    data = PlotQuery(df, score, label, by, weight, max_groups).compute_curves(max_points)
    axes = (
        import_pyplot().subplots(1, 3, figsize=(14, 4.2), layout="constrained")[1]
        if ax is None
        else ax
    )
    draw_functions = render.draw_roc_curve, render.draw_hit_rate, render.draw_predicted_positive
    return [draw(data, panel) for draw, panel in zip(draw_functions, axes, strict=True)]


def gains(
    df: DataFrame,
    score: ScoreColumns,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    ax: Axes | None = None,
    max_points: int = MAX_POINTS,
    max_groups: int = MAX_GROUPS,
) -> Axes:
    """Plot cumulative gains: recall against the fraction of rows that are predicted positive.

    Parameters
    ----------
    df, score, label, by, weight, ax, max_points, max_groups
        As in `roc_curve`.

    Returns
    -------
    Axes
        A row with a NULL is skipped, and a rate that is undefined is not drawn.
    """
    data = PlotQuery(df, score, label, by, weight, max_groups).compute_curves(max_points)
    return render.draw_gains_curve(data, _get_or_create_axes(ax))


def trend(
    df: DataFrame,
    score: ScoreColumns,
    label: ColumnOrName,
    time: ColumnOrName,
    *,
    metric: str = "auc",
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    ax: Axes | None = None,
    max_points: int = MAX_POINTS,
    max_groups: int = MAX_GROUPS,
    **arguments: Any,
) -> Axes:
    """Plot ``metric`` for each value of ``time``.

    ``auc`` and ``gini`` show their confidence interval as a band.

    Parameters
    ----------
    time : Column or str
        Dates, times, numbers or text. It may have up to ``max_points`` values.
    metric : str
        The name of a metric with a scalar result.
    **arguments
        ``level``, ``cluster`` and ``weight_kind`` for the interval, and those of the metric, as in
        `sparkauc.evaluate`.
    df, score, label, by, weight, ax, max_points, max_groups
        As in `roc_curve`.

    Returns
    -------
    Axes
        A row with a NULL is skipped, and a value that is undefined is a gap in the line.
    """
    query = PlotQuery(df, score, label, by, weight, max_groups)
    arguments = {"threshold": 0.5, "beta": 1.0} | arguments
    data = query.compute_trend(time, metric, max_points, **arguments)
    [name] = validate_dataframe(df).select(time).columns
    return render.draw_trend(data, _get_or_create_axes(ax), name, metric)


def class_roc_curves(
    df: DataFrame,
    scores: ColumnOrName,
    label: ColumnOrName,
    *,
    weight: ColumnOrName | None = None,
    classes: ClassLabels = None,
    ax: Axes | None = None,
    max_points: int = MAX_POINTS,
    max_classes: int = 10,
) -> Axes:
    """Plot the one-vs-rest ROC curve of each class, with its exact AUC in the legend.

    Parameters
    ----------
    df, scores, label, weight, classes
        As in `sparkauc.class_report`.
    max_classes : int
        The maximum number of classes to draw. The largest are selected.
    ax, max_points
        As in `roc_curve`.

    Returns
    -------
    Axes
        A row with a NULL is skipped, and a rate that is undefined is not drawn.
    """
    query = ClassPlotQuery(df, scores, label, weight, classes, max_classes)
    data = query.compute_curves(max_points)
    return render.draw_roc_curve(data, _get_or_create_axes(ax))


def class_confusion(
    df: DataFrame,
    scores: ColumnOrName,
    label: ColumnOrName,
    *,
    weight: ColumnOrName | None = None,
    classes: ClassLabels = None,
    ax: Axes | None = None,
    max_classes: int = MAX_CLASSES,
) -> Axes:
    """Plot the K by K confusion matrix. Each cell is shaded by its fraction of the actual class.

    Parameters
    ----------
    df, scores, label, weight, classes, ax, max_classes
        As in `class_roc_curves`.

    Returns
    -------
    Axes
        A row with a NULL is skipped.
    """
    data = ClassPlotQuery(df, scores, label, weight, classes, max_classes).get_confusion_matrix()
    return render.draw_class_confusion(data, _get_or_create_axes(ax))
