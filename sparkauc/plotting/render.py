"""Draws `PlotData` on matplotlib axes. Scales adapt to the data, as rates can be very small."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from sparkauc.api.number_format import format_number, format_shortest_threshold
from sparkauc.plotting.series import PlotData, PlotSeries

try:
    from matplotlib.axes import Axes as Axes
    from matplotlib.colors import to_hex
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter
except ImportError as error:
    raise ImportError(
        "sparkauc: plots and reports need the `plot` extra: pip install matplotlib jinja2"
    ) from error

_REFERENCE_LINE_STYLE: dict[str, Any] = {
    "color": "0.5",
    "linestyle": "--",
    "linewidth": 1,
    "zorder": 1,
}
_MAX_LABEL_LENGTH = 40


def import_pyplot() -> Any:
    """Import pyplot on demand: it selects a GUI backend, which the report does not need."""
    from matplotlib import pyplot

    return pyplot


def draw_roc_curve(data: PlotData, ax: Axes) -> Axes:
    for series in data.series:
        label = f"{_sanitize_label(series.name)} (AUC {_format_metric(series, 'auc')})"
        ax.plot([0, *series.rows["fpr"]], [0, *series.rows["tpr"]], label=label)
    ax.plot([0, 1], [0, 1], label="chance", **_REFERENCE_LINE_STYLE)
    return _decorate_axes(
        data, ax, "ROC curve", "False positive rate", "True positive rate", "lower right"
    )


def draw_pr_curve(data: PlotData, ax: Axes) -> Axes:
    for series in data.series:
        precision = series.rows["precision"]
        label = f"{_sanitize_label(series.name)} (AP {_format_metric(series, 'average_precision')})"
        recall = [0, *series.rows["tpr"]][: len(precision) * 2]
        ax.plot(recall, [*precision[:1], *precision], drawstyle="steps-pre", label=label)
    _configure_rate_axis(data, ax)
    return _decorate_axes(data, ax, "Precision and recall", "Recall", "Precision")


def draw_hit_rate(data: PlotData, ax: Axes) -> Axes:
    _draw_by_threshold(data, ax, "precision")
    _configure_rate_axis(data, ax)
    return _decorate_axes(data, ax, "Hit rate", "Threshold", "Precision")


def draw_predicted_positive(data: PlotData, ax: Axes) -> Axes:
    _draw_by_threshold(data, ax, "predicted_positive")
    _set_log_scale_if_wide(ax, "y", (series.rows["predicted_positive"] for series in data.series))
    return _decorate_axes(data, ax, "Predicted positive", "Threshold", "Rows chosen")


def draw_profit_curve(data: PlotData, ax: Axes) -> Axes:
    _draw_by_threshold(data, ax, "profit", mark_best=True)
    ax.axhline(0, **_REFERENCE_LINE_STYLE)
    best = max((value for series in data.best_points for value in series.rows["profit"]), default=0)
    if best > 0:
        # The large loss at low thresholds would compress the profitable range of the axis.
        ax.set_ylim(max(ax.get_ylim()[0], -best), 1.15 * best)
    return _decorate_axes(data, ax, "Profit", "Threshold", "Value won less cost")


def draw_roi_curve(data: PlotData, ax: Axes) -> Axes:
    _draw_by_threshold(data, ax, "roi", mark_best=True)
    ax.axhline(1, label="break-even", **_REFERENCE_LINE_STYLE)
    _set_log_scale_if_wide(
        ax, "y", (series.rows["roi"][series.rows["roi"] > 0] for series in data.series)
    )
    return _decorate_axes(data, ax, "Return on spend", "Threshold", "Value won over cost")


def draw_gains_curve(data: PlotData, ax: Axes) -> Axes:
    for series in data.series:
        counts, label = series.rows["predicted_positive"], _sanitize_label(series.name)
        ax.plot([0, *counts / counts.max()], [0, *series.rows["tpr"]], label=label)
    ax.plot([0, 1], [0, 1], label="chance", **_REFERENCE_LINE_STYLE)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    names = "Gains", "Share of the rows, from the highest score", "Share of the positives found"
    return _decorate_axes(data, ax, *names, "lower right")


def draw_trend(data: PlotData, ax: Axes, time: str, metric: str) -> Axes:
    for series in data.series:
        rows = series.rows
        [line] = ax.plot(
            rows["time"], rows["value"], marker=".", label=_sanitize_label(series.name)
        )
        if rows["lower"].notna().any():
            band_style: dict[str, Any] = {"color": line.get_color(), "alpha": 0.15, "linewidth": 0}
            ax.fill_between(rows["time"], rows["lower"], rows["upper"], **band_style)
    locator = ax.xaxis.get_major_locator()
    if isinstance(locator, AutoDateLocator):
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    ax.xaxis.label.set_parse_math(False)
    return _decorate_axes(data, ax, "Trend", _sanitize_label(time), metric)


def draw_intervals(data: PlotData, ax: Axes, metric: str) -> Axes:
    """Draw one interval per series for each `group`. All series have the same groups."""
    for index, series in enumerate(data.series):
        rows = series.rows
        positions = np.arange(len(rows)) + 0.6 * ((index + 0.5) / len(data.series) - 0.5)
        marker = "osD^v"[index // 10 % 5]
        [line] = ax.plot(
            rows["value"], positions, marker, markersize=4, label=_sanitize_label(series.name)
        )
        ax.hlines(positions, rows["lower"], rows["upper"], color=line.get_color(), linewidth=1.2)
    names = [_sanitize_label(name) for name in data.series[0].rows["group"]]
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    # Inside the axes, the legend would hide an interval.
    return _decorate_axes(data, ax, "By group", metric, "", (1.02, 0))


def draw_calibration_curve(data: PlotData, ax: Axes) -> Axes:
    curves = data.series
    for series in curves:
        label = _sanitize_label(series.name)
        ax.plot(series.rows["prob_pred"], series.rows["prob_true"], marker="o", label=label)
    predicted = [value for series in curves for value in series.rows["prob_pred"]] or [0, 1]
    endpoints = min(predicted), max(predicted)
    ax.plot(endpoints, endpoints, label="perfectly calibrated", **_REFERENCE_LINE_STYLE)
    if endpoints[1] < 0.2:
        for axis in "xy":
            _set_log_scale_if_wide(ax, axis, [predicted], ratio=10)
    return _decorate_axes(
        data, ax, "Calibration", "Mean predicted probability", "Share of positives"
    )


def draw_confusion_matrix(data: PlotData, ax: Axes) -> Axes:
    counts, names = [], []
    for series in data.best_points:
        for row in series.rows.itertuples():
            counts += [(row.tn, row.fp), (row.fn, row.tp)]
            heading = f"{_sanitize_label(series.name)} ≥ {format_row_threshold(series, row)}"
            names += [f"{heading}\nactually {label}" for label in ("negative", "positive")]
    cells = np.reshape(counts, (-1, 2))
    _draw_heatmap(ax, cells, lambda count, fraction: f"{format_number(count)} ({fraction:.1%})")
    ax.set_xticks([0, 1], ["predicted negative", "predicted positive"])
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set_title(_format_title(data, "Confusion matrix"))
    return ax


def draw_class_confusion(data: PlotData, ax: Axes) -> Axes:
    matrix = data.series[0].rows
    # With more than ten classes, the counts do not fit in the cells.
    _draw_heatmap(
        ax,
        matrix.to_numpy(float),
        lambda count, _: format_number(count) if len(matrix) <= 10 else "",
    )
    columns = [_sanitize_label(str(name)) for name in matrix.columns]
    rows = [_sanitize_label(str(name)) for name in matrix.index]
    rotation: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(columns)), columns, parse_math=False, **rotation)
    ax.set_yticks(range(len(rows)), rows, parse_math=False)
    ax.set(title=_format_title(data, "Confusion matrix"), xlabel="Predicted", ylabel="Actual")
    return ax


def _draw_heatmap(ax: Axes, cells: Any, format_cell: Callable[[float, float], str]) -> None:
    """Shade `cells` by their fraction of the row, so that small classes remain visible."""
    fractions = cells / np.maximum(cells.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    if len(cells):
        ax.imshow(fractions, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), fraction in np.ndenumerate(fractions):
        color = "white" if fraction > 0.6 else "black"
        text = format_cell(cells[row, column], fraction)
        ax.text(column, row, text, ha="center", va="center", color=color)


def format_row_threshold(series: PlotSeries, row: Any) -> str:
    """Format the threshold of `row` of `series`, with all digits if `row` has no `next_score`."""
    if not hasattr(row, "next_score"):
        return repr(row.threshold)
    return format_shortest_threshold(row.threshold, row.next_score, series.is_negated)


def _draw_by_threshold(data: PlotData, ax: Axes, column: str, mark_best: bool = False) -> None:
    for index, series in enumerate(data.series):
        rows, best = series.rows, data.best_points[index].rows if mark_best else series.rows[:0]
        label = _sanitize_label(series.name)
        for row in best.itertuples():
            suffix = f" (best at {format_row_threshold(series, row)})"
            label += suffix if row.tp + row.fp else " (nothing pays)"
        best = best[best["predicted_positive"] > 0]
        # Downsampling may have dropped the best point.
        thresholds = [*rows["threshold"], *best["threshold"]]
        points = sorted(zip(thresholds, [*rows[column], *best[column]], strict=True))
        drawstyle = "steps-post" if series.is_negated else "steps-pre"
        [line] = ax.plot(*np.reshape(points, (-1, 2)).T, drawstyle=drawstyle, label=label)
        if mark_best:
            ax.plot(best["threshold"], best[column], "o", color=line.get_color(), mec="black")
    if all(_is_concentrated_near_zero(series) for series in data.series if len(series.rows)):
        _set_log_scale_if_wide(ax, "x", (series.rows["threshold"] for series in data.series))


def _is_concentrated_near_zero(series: PlotSeries) -> bool:
    """Return whether over a third of the rows lie in the lowest tenth of a linear axis."""
    counts, thresholds = series.rows["predicted_positive"], series.rows["threshold"]
    return bool(counts[thresholds >= thresholds.max() / 10].max() < counts.max() * 2 / 3)


def _configure_rate_axis(data: PlotData, ax: Axes) -> None:
    """Mark each base rate (the precision at the lowest threshold), and scale the y axis."""
    lines = ax.get_lines()[-len(data.series) :]
    rates = {
        rate: line.get_color()
        for series, line in zip(data.series, lines, strict=False)
        for rate in series.rows["precision"][-1:]
    }
    for index, (rate, color) in enumerate(rates.items()):
        if len(rates) == 1:
            ax.axhline(rate, label=f"base rate {100 * rate:.3g}%", **_REFERENCE_LINE_STYLE)
        else:
            style: dict[str, Any] = _REFERENCE_LINE_STYLE | {"color": color}
            ax.axhline(rate, label=None if index else "base rate", **style)
    if rates and min(rates) > 0 and max(rates) < 0.02:
        _set_log_scale(ax, "y")
    else:
        ax.set_ylim(bottom=0)


def _set_log_scale_if_wide(ax: Axes, axis: str, arrays: Iterable[Any], ratio: float = 30) -> None:
    finite = np.array([value for array in arrays for value in array if np.isfinite(value)])
    positive = finite[finite > 0]
    if len(positive) and finite.min() >= 0 and positive.max() > ratio * positive.min():
        _set_log_scale(ax, axis)


def _set_log_scale(ax: Axes, axis: str) -> None:
    getattr(ax, f"set_{axis}scale")("log", nonpositive="mask")
    ticks = getattr(ax, f"{axis}axis")
    ticks.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    low, high = ticks.get_view_interval()
    if high > 10 * low:
        ticks.set_minor_formatter(NullFormatter())


def _decorate_axes(
    data: PlotData, ax: Axes, title: str, x_label: str, y_label: str, legend_location: Any = "best"
) -> Axes:
    _assign_dash_patterns(ax)
    ax.set(title=_format_title(data, title), xlabel=x_label, ylabel=y_label)
    ax.grid(alpha=0.25)
    for text in ax.legend(loc=legend_location, fontsize="small").get_texts():
        text.set_parse_math(False)
    return ax


def _assign_dash_patterns(ax: Axes) -> None:
    """Give each line that repeats a colour of the colour cycle a distinct dash pattern."""
    color_counts: Counter[object] = Counter()
    for line in ax.get_lines():
        if line.get_linestyle() == "-":
            color = to_hex(line.get_color())
            if color_counts[color]:
                line.set_linestyle((0, (6, 1.5, *(1, 1.5) * color_counts[color])))
            color_counts[color] += 1


def _format_title(data: PlotData, title: str) -> str:
    return f"{title}\n({data.truncation_note})" if data.truncation_note else title


def _format_metric(series: PlotSeries, name: str) -> str:
    values = series.rows[name].dropna()
    return f"{values.iloc[0]:#.4g}" if len(values) else "undefined"


def _sanitize_label(name: str) -> str:
    """Return `name` as a short, printable label. Matplotlib hides one that starts with `_`."""
    name = "".join(character if character.isprintable() else " " for character in name)
    name = name if len(name) <= _MAX_LABEL_LENGTH else name[: _MAX_LABEL_LENGTH - 1] + "…"
    return f" {name}" if name.startswith("_") else name
