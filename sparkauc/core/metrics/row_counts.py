"""The row counts that `evaluate` reports next to the metrics."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sparkauc.core.spec.metric import MAP_RESULT, AdditiveMetric
from sparkauc.core.spec.ops import Ops
from sparkauc.core.spec.parameters import Parameter
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import Value


class RowCounts(AdditiveMetric):
    """Unweighted counts of the rows that the metrics evaluate and skip. It validates no value."""

    name = "rows"
    parameters = ()
    result_type = MAP_RESULT
    larger_is_better = None

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        """Apply the NULL handling of `parameters`, each renamed to its keyword in `evaluate`."""
        super().__init__()
        self._parameters_by_keyword = {
            parameter.keyword: replace(
                parameter,
                name=parameter.keyword,
                is_validated=False,
                is_binary_label=False,
                is_sort_key=False,
            )
            for parameter in parameters
            if parameter.skips_null_rows
        }

    def get_column_parameters(self, names: Collection[str]) -> list[Parameter]:
        return list(self._parameters_by_keyword.values())

    def compute_aggregate[V: Value](self, ops: Ops[V], row: Row[V]) -> dict[str, V]:
        label = self._parameters_by_keyword.get("label")
        is_binary = label and label.validator and not label.is_class_index
        positives = ops.count(row.label == 1) if is_binary else ops.to_constant(0.0)
        negatives = ops.count() - positives if is_binary else positives
        counts = {"rows": ops.count(), "skipped": ops.count_skipped_rows()}
        return counts | {"positives": positives, "negatives": negatives}
