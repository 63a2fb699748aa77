"""The data of a plot, as pandas DataFrames on the driver."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import pandas as pd

from sparkauc.api.multi_score_query import MultiScoreQuery
from sparkauc.core.metrics.best_point import BestPoint
from sparkauc.core.metrics.downsampling import PlotPoints
from sparkauc.core.metrics.thresholds import CurvePoint, compute_table_columns
from sparkauc.core.spec.ops import ARRAY_OPS

MAX_POINTS = 2000


@dataclass(frozen=True)
class PlotSeries:
    """The points of one model and group in a plot."""

    name: str
    rows: pd.DataFrame
    is_negated: bool = False
    """Whether a threshold selects the scores at or below it."""


@dataclass(frozen=True)
class PlotData:
    """All series of one plot."""

    series: list[PlotSeries]
    """For curves: downsampled threshold tables, in descending order of threshold."""
    best_points: list[PlotSeries] = field(default_factory=list)
    """For curves: the best point of each series."""
    truncation_note: str = ""
    """A subtitle that says how many groups are shown, or empty if all are."""


def add_curve_metrics(query: MultiScoreQuery, max_points: int, **objective: Any) -> None:
    """Add the columns `points` and `best`. `objective` has `maximize` and any bounds."""
    query.add_metric("points", PlotPoints, max_points=max_points)
    query.add_metric("best", BestPoint, **objective)


def build_curve_data(
    named_rows: Iterable[tuple[str, Mapping[str, Any]]], truncation_note: str = ""
) -> PlotData:
    """Convert `MultiScoreQuery` rows with `points`, `best`, `auc` and `average_precision`."""
    curves, best_points = [], []
    for name, row in named_rows:
        areas = {metric: row[metric] for metric in ("auc", "average_precision")}
        curves.append(PlotSeries(name, build_threshold_frame(row["points"]).assign(**areas)))
        best_point = build_threshold_frame(row["best"], BestPoint.result_type)
        best_points.append(PlotSeries(name, best_point))
    return PlotData(curves, best_points, truncation_note)


def to_float_frame(rows: Sequence[Any] | None, columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(rows or [], columns=list(columns), dtype=float)


@np.errstate(all="ignore")
def build_threshold_frame(
    points: Sequence[Any] | None, columns: Sequence[str] = CurvePoint._fields
) -> pd.DataFrame:
    table = to_float_frame(points, columns)
    point = CurvePoint(*(table[name].to_numpy() for name in CurvePoint._fields))
    return table.assign(**compute_table_columns(ARRAY_OPS, point, 1.0, include_profit=True))


def negate_thresholds(series: PlotSeries) -> PlotSeries:
    """Convert the thresholds of a `series` of negated scores back to the original sign."""
    columns = series.rows.columns.intersection(["threshold", "next_score"])
    rows = series.rows.assign(**{column: -series.rows[column] for column in columns})
    return PlotSeries(series.name, rows, is_negated=True)


def to_comparable_times(values: Sequence[Any]) -> list[date] | None:
    """Return comparable dates or times, or None if a value is neither one nor ISO 8601 text.

    If the UTC offsets differ, all times are converted to UTC. A time without an offset is in UTC.
    """
    try:
        times = [
            value if isinstance(value, date) else datetime.fromisoformat(value) for value in values
        ]
    except TypeError, ValueError:
        return None
    if len({time.utcoffset() for time in times if isinstance(time, datetime)}) <= 1:
        return times
    return [_convert_to_utc(time) if isinstance(time, datetime) else time for time in times]


def _convert_to_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
