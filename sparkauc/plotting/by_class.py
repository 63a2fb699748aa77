"""Queries for the plots of a multiclass model."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame

from sparkauc.api.class_tables import ClassLabels, class_confusion, explode_one_vs_rest
from sparkauc.api.query import ColumnOrName
from sparkauc.plotting.queries import PlotQuery
from sparkauc.plotting.series import PlotData, PlotSeries

MAX_CLASSES = 20


class ClassPlotQuery:
    """Computes plot data for the `max_classes` classes with the largest total weight."""

    def __init__(
        self,
        df: DataFrame,
        scores: ColumnOrName,
        label: ColumnOrName,
        weight: ColumnOrName | None,
        classes: ClassLabels,
        max_classes: int,
    ) -> None:
        self._query_inputs = df, scores, label, weight, classes
        self._weight_column = None if weight is None else "weight"
        # This query also validates every row, which `explode_one_vs_rest` does not.
        rows = class_confusion(df, scores, label, weight=weight, classes=classes).collect()
        cells = pd.DataFrame(rows, columns=["actual", "predicted", "weight"])
        support = cells.groupby("actual")["weight"].sum()
        observed = {*cells["actual"], *cells["predicted"]}
        names: Sequence[object] = sorted(observed) if classes is None else [*map(str, classes)]
        largest = sorted(names, key=lambda name: -support.get(name, 0))[:max_classes]
        self._class_indices: dict[object, Any] = {
            name: name if classes is None else index
            for index, name in enumerate(names)
            if name in largest
        }
        is_truncated = len(largest) < len(names)
        self._truncation_note = (
            f"the {len(largest)} largest of {len(names):,} classes" if is_truncated else ""
        )
        selected = list(self._class_indices)
        cells = cells[cells["actual"].isin(selected)]
        is_prediction_selected = cells["predicted"].isin(selected)
        matrix = cells[is_prediction_selected].pivot(index="actual", columns="predicted")
        self._confusion_matrix = (
            matrix.droplevel(0, axis=1).reindex(index=selected, columns=selected).fillna(0.0)
        )
        if is_truncated:
            other_weights = cells[~is_prediction_selected].groupby("actual")["weight"].sum()
            self._confusion_matrix["(others)"] = other_weights.reindex(selected).fillna(0.0)

    def get_confusion_matrix(self) -> PlotData:
        """Return one series, with a row per actual class and a column per predicted class."""
        return PlotData([PlotSeries("", self._confusion_matrix)], [], self._truncation_note)

    def compute_curves(self, max_points: int) -> PlotData:
        """Return the one-vs-rest curve of each class."""
        if not self._class_indices:
            return PlotData([])
        # `PlotQuery` orders groups of equal size by key as text. Zero padding keeps class order.
        indices_by_key = {f"{index:04}": index for index in self._class_indices.values()}
        rows = explode_one_vs_rest(*self._query_inputs, indices_by_key)
        query = PlotQuery(
            rows, "score", "label", "class_key", self._weight_column, len(indices_by_key)
        )
        curves = zip(self._class_indices, query.compute_curves(max_points).series, strict=True)
        series = [PlotSeries(str(name), curve.rows) for name, curve in curves]
        return PlotData(series, [], self._truncation_note)
