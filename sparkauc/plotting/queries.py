"""Queries for the plots of a binary model."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from sparkauc.api.curves import split_prices
from sparkauc.api.multi_score_query import MultiScoreQuery
from sparkauc.api.query import (
    ColumnOrName,
    ColumnOrNumber,
    GroupColumns,
    ScoreColumns,
    add_key_hashes,
    to_column,
    to_columns,
    validate_dataframe,
)
from sparkauc.core.metrics.calibration import CalibrationCurve
from sparkauc.core.spec.metric import SCALAR_RESULT
from sparkauc.core.spec.registry import get_primary_overload
from sparkauc.errors import InputError
from sparkauc.execution.sql.grouping import aggregate_by_keys
from sparkauc.plotting.series import (
    MAX_POINTS,
    PlotData,
    PlotSeries,
    add_curve_metrics,
    build_curve_data,
    to_comparable_times,
    to_float_frame,
)

MAX_GROUPS = 8
_GROUP_COLUMN, _TIME_COLUMN = "sparkauc_group", "sparkauc_time"
_TREND_COLUMNS = "value", "lower", "upper"
_HASH_COLUMNS = "sparkauc_high", "sparkauc_low"


class PlotQuery:
    """Computes one series for each score and each of the `max_groups` largest groups."""

    def __init__(
        self,
        df: DataFrame,
        score: ScoreColumns,
        label: ColumnOrName,
        by: GroupColumns,
        weight: ColumnOrName | None,
        max_groups: int,
    ) -> None:
        rows, self._group_names, group_count = _select_largest_groups(
            validate_dataframe(df), to_columns(by), max_groups
        )
        self._query_inputs, self._weight = (rows, score, label), weight
        note = f"the {len(self._group_names)} largest of {group_count:,} groups"
        self._truncation_note = note if len(self._group_names) < group_count else ""

    def compute_curves(
        self,
        max_points: int = MAX_POINTS,
        click_value: ColumnOrNumber | None = None,
        impression_cost: ColumnOrNumber | None = None,
    ) -> PlotData:
        """Return the curves. The best point maximizes profit, or F1 without `click_value`."""
        constant_prices, column_prices = split_prices(click_value, impression_cost)
        query = self._build_query(**constant_prices, **column_prices)
        query.add_metric_by_name("auc")
        query.add_metric_by_name("average_precision")
        add_curve_metrics(query, max_points, maximize="fbeta" if click_value is None else "profit")
        empty_row = dict.fromkeys(("auc", "average_precision", "points", "best"))
        named_rows = [
            (name, rows[0].asDict() if rows else empty_row)
            for name, rows in self._collect_rows(query)
        ]
        return build_curve_data(named_rows, self._truncation_note)

    def compute_calibration(self, n_bins: int, strategy: str) -> PlotData:
        query = self._build_query()
        query.add_metric("bins", CalibrationCurve, n_bins=n_bins, strategy=strategy)
        columns = CalibrationCurve.result_type
        return self._collect_series(
            query, lambda rows: to_float_frame(rows[0].bins if rows else [], columns)
        )

    def compute_confusion_matrix(self, threshold: float) -> PlotData:
        """Return the cells at `threshold` in `best_points`."""
        query = self._build_query(threshold=threshold)
        query.add_metric_by_name("confusion_matrix")

        def build_cells(rows: list[Row]) -> pd.DataFrame:
            matrices = [row.confusion_matrix for row in rows if row.confusion_matrix]
            return to_float_frame(matrices, ("tp", "fp", "tn", "fn")).assign(threshold=threshold)

        return PlotData([], self._collect_series(query, build_cells).series, self._truncation_note)

    def compute_trend(
        self, time: ColumnOrName, metric: str, max_points: int, **arguments: Any
    ) -> PlotData:
        """Return series with the columns `time`, `value`, `lower` and `upper`."""
        if get_primary_overload(metric).result_type != SCALAR_RESULT:
            raise InputError(f"metric must have a scalar result for a trend, but got {metric}.")
        query = self._build_query(to_column(time).alias(_TIME_COLUMN), **arguments)
        query.add_metric_by_name(metric)
        if metric in ("auc", "gini"):
            query.add_auc_interval()

        def build_points(rows: list[Row]) -> pd.DataFrame:
            rows = [row for row in rows if row[_TIME_COLUMN] is not None]
            rows.sort(key=lambda row: row[_TIME_COLUMN])
            names = metric, "auc_lower", "auc_upper"
            values = [[*map(row.asDict().get, names)] for row in rows]
            table = to_float_frame(values, _TREND_COLUMNS)
            if metric == "gini":
                table[["lower", "upper"]] = 2 * table[["lower", "upper"]] - 1
            times = [row[_TIME_COLUMN] for row in rows]
            return table.assign(time=to_comparable_times(times) or times)

        return self._collect_series(query, build_points, max_points)

    def _build_query(self, *keys: Column, **arguments: Any) -> MultiScoreQuery:
        return MultiScoreQuery(
            *self._query_inputs, [_GROUP_COLUMN, *keys], self._weight, **arguments
        )

    def _collect_series(
        self,
        query: MultiScoreQuery,
        build_frame: Callable[[list[Row]], pd.DataFrame],
        max_rows: int = 1,
    ) -> PlotData:
        named_rows = self._collect_rows(query, max_rows)
        series = [PlotSeries(name, build_frame(rows)) for name, rows in named_rows]
        return PlotData(series, [], self._truncation_note)

    def _collect_rows(
        self, query: MultiScoreQuery, max_rows: int = 1
    ) -> list[tuple[str, list[Row]]]:
        """Return the name and the result rows of each series, `max_rows` at most on average."""
        limit = max_rows * len(query.score_names) * len(self._group_names)
        table = query.build_table().limit(limit + 1).collect()
        if len(table) > limit:
            raise InputError(
                f"a line would have over {max_rows:,} points. Use a coarser time, as in "
                "F.date_trunc('day', time), or raise max_points."
            )
        named_rows = []
        has_several_scores = len(query.score_names) > 1
        for score in query.score_names:
            for index, group in enumerate(self._group_names):
                name = f"{score}, {group}" if group and has_several_scores else group or score
                rows = [row for row in table if (row.score, row[_GROUP_COLUMN]) == (score, index)]
                named_rows.append((name, rows))
        return named_rows


def _select_largest_groups(
    df: DataFrame, keys: list[Column], limit: int
) -> tuple[DataFrame, list[str], int]:
    """Return the rows of the `limit` largest groups, their names, and the count of all groups.

    `_GROUP_COLUMN` holds the index of each row's group in the list of names.
    """
    if not keys:
        return df.withColumn(_GROUP_COLUMN, F.lit(0)), [""], 1
    names = [f"sparkauc_key{index}" for index in range(len(keys))]
    rows = df.select("*", *(key.alias(name) for key, name in zip(keys, names, strict=True)))
    # Python cannot represent every key value, so a group is identified by its key hashes.
    rows = add_key_hashes(rows, names, _HASH_COLUMNS)
    key_texts = [f"min(string({name})) AS {name}" for name in names]
    sizes = aggregate_by_keys(rows, _HASH_COLUMNS, [*key_texts, "count(*) AS count"])
    largest = sizes.orderBy(F.desc("count"), *names).limit(limit).collect()
    group_index = F.lit(None).cast("int")
    for index, group in enumerate(largest):
        high, low = (F.col(name) == group[name] for name in _HASH_COLUMNS)
        group_index = F.when(high & low, index).otherwise(group_index)
    group_names = [", ".join(_format_key(group[name]) for name in names) for group in largest]
    rows = rows.withColumn(_GROUP_COLUMN, group_index).where(F.col(_GROUP_COLUMN).isNotNull())
    return rows, group_names, sizes.count() if len(largest) == limit else len(largest)


def _format_key(key: str | None) -> str:
    return "NULL" if key is None else key or "(empty)"
