"""Renders the report's plots, each with its caption."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from sparkauc.api.score_columns import quote_if_needed
from sparkauc.cli.formats import to_printable
from sparkauc.cli.group_keys import is_missing_key, parse_times
from sparkauc.cli.predictions import LABEL_COLUMN, Predictions
from sparkauc.cli.results import EvaluationResults, EvaluationRow
from sparkauc.core.metrics.calibration import CalibrationCurve
from sparkauc.plotting import render
from sparkauc.plotting.by_class import MAX_CLASSES, ClassPlotQuery
from sparkauc.plotting.series import MAX_POINTS, PlotData, PlotSeries, to_float_frame

type _PlotFunction = Callable[[PlotData, render.Axes], object]
_RANKING_CAPTIONS: dict[_PlotFunction, str] = {
    render.draw_roc_curve: (
        "The closer a curve comes to the top left corner, the better the model "
        "ranks positives above negatives."
    ),
    render.draw_gains_curve: (
        "How many of the positives are found by acting on the top share of the rows."
    ),
    render.draw_pr_curve: (
        "How many of the chosen rows are positive, as the threshold moves to "
        "find more of the positives."
    ),
}
_THRESHOLD_CAPTIONS: dict[_PlotFunction, str] = {
    render.draw_hit_rate: "The share of positives among the rows that each threshold chooses.",
    render.draw_predicted_positive: "How many rows each threshold lets through.",
}
_PROFIT_CAPTIONS: dict[_PlotFunction, str] = {
    render.draw_profit_curve: (
        "What each threshold earns after costs, with a dot at the recommended one."
    ),
    render.draw_roi_curve: (
        "What each threshold wins per unit spent, with a dot at the recommended one."
    ),
}
_CALIBRATION_CAPTION = (
    "On the dashed line, the predicted probabilities match how often positives really occur."
)
# An integer key column is a time axis if it has one of these names.
_TIME_COLUMN_NAMES = {"date", "day", "hour", "week", "month", "quarter", "year"}
_MAX_TREND_SERIES = 12


class EmbeddedPlot(NamedTuple):
    url: str
    caption: str


def render_curve_plots(
    curves: PlotData, results: EvaluationResults, inverted_models: set[str], has_prices: bool
) -> list[EmbeddedPlot]:
    plots = [_render_plot(draw, curves, caption) for draw, caption in _RANKING_CAPTIONS.items()]
    calibration_series = [
        PlotSeries(
            row.model, to_float_frame(row.array_values["calibration"], CalibrationCurve.result_type)
        )
        for row in results.rows
        if row.metric_values["logloss"] is not None
    ]
    if calibration_series:
        plot_data = PlotData(calibration_series)
        plots.append(_render_plot(render.draw_calibration_curve, plot_data, _CALIBRATION_CAPTION))
    models = results.model_names
    model_indexes = [index for index, model in enumerate(models) if model not in inverted_models]
    # Models share a threshold axis only if all their scores are probabilities.
    shares_axis = len(calibration_series) == len(models)
    indexes_by_plot = [model_indexes] if shares_axis else [[index] for index in model_indexes]
    for draw, caption in (_THRESHOLD_CAPTIONS | (_PROFIT_CAPTIONS if has_prices else {})).items():
        for indexes in filter(len, indexes_by_plot):
            series = [curves.series[index] for index in indexes]
            best_points = [curves.best_points[index] for index in indexes]
            plots.append(_render_plot(draw, PlotData(series, best_points), caption))
    return plots


def render_class_plots(predictions: Predictions) -> list[EmbeddedPlot]:
    plots = []
    for name in predictions.score_columns:
        query = ClassPlotQuery(
            predictions.frame,
            quote_if_needed(name),
            LABEL_COLUMN,
            predictions.weight_column,
            predictions.class_names,
            MAX_CLASSES,
        )
        roc_caption = f"{to_printable(name)}: each class against the rest."
        matrix_caption = f"{to_printable(name)}: where the rows of each actual class went."
        plots += [
            _render_plot(render.draw_roc_curve, query.compute_curves(MAX_POINTS), roc_caption),
            _render_plot(render.draw_class_confusion, query.get_confusion_matrix(), matrix_caption),
        ]
    return plots


def render_group_plot(
    results: EvaluationResults, displayed: EvaluationResults, metric: str
) -> EmbeddedPlot:
    """Plot a trend of all `results` if a key is a time, else the intervals of `displayed`."""
    interval = ", with its 95% interval" if "auc_lower" in results.rows[0].metric_values else ""
    for key_index, name in enumerate(results.key_names):
        series = _build_trend_series(results, key_index, metric)
        if 0 < len(series) <= _MAX_TREND_SERIES:
            draw = partial(render.draw_trend, time=to_printable(name), metric="AUC")
            return _render_plot(draw, PlotData(series), f"The AUC over time{interval}.", (6.4, 3.6))
    series = []
    for model in displayed.model_names:
        rows = displayed.get_model_rows(model)
        names = [", ".join(map(to_printable, row.group_keys)) for row in rows]
        series.append(PlotSeries(model, _build_interval_table(rows, metric).assign(group=names)))
    size_inches = 6.4, 1.4 + len(series[0].rows) * (0.1 + 0.08 * len(series))
    draw = partial(render.draw_intervals, metric="AUC")
    return _render_plot(draw, PlotData(series), f"The AUC of each group{interval}.", size_inches)


def _build_trend_series(
    results: EvaluationResults, key_index: int, metric: str
) -> list[PlotSeries]:
    """Return a series per model and combination of the other keys.

    Return [] unless the key at `key_index` is a time with at most MAX_POINTS distinct values.
    """
    rows = [row for row in results.rows if not is_missing_key(row.group_keys[key_index])]
    keys = [row.group_keys[key_index] for row in rows]
    is_integer_time = results.key_names[key_index].lower() in _TIME_COLUMN_NAMES and all(
        re.fullmatch("-?[0-9]{1,18}", str(key)) for key in keys
    )
    times: list[Any] | None = [*map(int, keys)] if is_integer_time else parse_times(keys)
    if not times or len(set(times)) > MAX_POINTS:
        return []
    points_by_series: dict[str, list[tuple[Any, EvaluationRow]]] = {}
    for time, row in zip(times, rows, strict=True):
        other_keys = [
            to_printable(key) for index, key in enumerate(row.group_keys) if index != key_index
        ]
        points_by_series.setdefault(", ".join([row.model, *other_keys]), []).append((time, row))
    series = []
    for name, points in points_by_series.items():
        table = _build_interval_table([row for _, row in points], metric)
        table = table.assign(time=[time for time, _ in points])
        series.append(PlotSeries(name, table.sort_values("time")))
    return series


def _build_interval_table(rows: list[EvaluationRow], metric: str) -> Any:
    columns = metric, "auc_lower", "auc_upper"
    values = [[row.metric_values.get(column) for column in columns] for row in rows]
    return to_float_frame(values, ("value", "lower", "upper"))


def _render_plot(
    draw: _PlotFunction,
    plot_data: PlotData,
    caption: str,
    size_inches: tuple[float, float] = (5.2, 3.9),
) -> EmbeddedPlot:
    """Render an SVG data URL. Text is not converted to paths, so the browser's fonts apply."""
    import matplotlib
    from matplotlib.figure import Figure

    figure, buffer = Figure(figsize=size_inches, layout="constrained"), io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(plot_data, figure.subplots())
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    url = "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
    return EmbeddedPlot(url, caption)
