"""The worker-side implementations of the UDFs in `sql.udfs`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sparkauc.core.kernels.arrow import is_not_null
from sparkauc.core.kernels.group_keys import serialize_keys
from sparkauc.core.kernels.lists import NumberLists
from sparkauc.core.local_execution import evaluate_function, execute_operators
from sparkauc.core.spec.arrow_reader import select_rows
from sparkauc.core.spec.operators import Operator, PythonProject
from sparkauc.core.spec.registry import METRICS
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import GroupKey
from sparkauc.execution.worker.task_runner import freeze_imports

# A field after a row's arguments. Where it is not NULL, it replaces a collated key.
KEY_INDEX_FIELD = "key_index"


def aggregate_group(name: str, arguments: Sequence[pa.Array]) -> pa.Scalar | None:
    freeze_imports()
    result = evaluate_function(name, arguments)
    return result if result.is_valid else None


def finalize_groups(names: pa.Array, groups: pa.Array, *, result_type: pa.DataType) -> pa.Array:
    """Return the metric `names[i]` of each array of structs `groups[i]`."""
    freeze_imports()
    results = []
    for name, group in zip(names.to_pylist(), groups, strict=True):
        arguments = dict(zip(group.values.type.names, group.values.flatten(), strict=True))
        key_indices = arguments.pop(KEY_INDEX_FIELD, None)
        columns = list(arguments.values())
        if key_indices is not None and key_indices.null_count < len(key_indices):
            columns[METRICS[name].get_key_index() or 0] = key_indices
        results.append(to_python(evaluate_function(name, columns)) if len(group) else None)
    return pa.array(results, result_type)


def run_python_projection(operator: PythonProject, columns: Mapping[str, pa.Array]) -> pa.Array:
    freeze_imports()
    row_indices = np.flatnonzero(is_not_null(columns["weight"]))
    row = Row(**{name: _doubles_to_numpy(column) for name, column in columns.items()})
    field_values = np.zeros((len(operator.fields), len(row.weight)))
    if len(row_indices):
        with np.errstate(all="ignore"):
            projected = operator.function(select_rows(row, row_indices))
        field_values[:, row_indices] = [projected[name] for name in operator.fields]
    return pa.StructArray.from_arrays(list(field_values), operator.fields)


def _doubles_to_numpy(column: pa.Array) -> Any:
    return column.to_numpy(zero_copy_only=False) if column.type == pa.float64() else column


def finalize_collected_rows(
    operators: Sequence[Operator], columns: Mapping[str, list[Any]], keys: Collection[str]
) -> Any:
    fields = {
        name: GroupKey([serialize_keys(values)]) if name in keys else _to_numeric_column(values)
        for name, values in columns.items()
    }
    return to_python(execute_operators(operators, Row(**fields)))


def _to_numeric_column(values: list[Any]) -> Any:
    has_lists = values and isinstance(values[0], list)
    return NumberLists.from_arrow(pa.array(values)) if has_lists else np.array(values, np.float64)


def to_python(result: pa.Scalar | None) -> Any:
    value = None if result is None else result.as_py()
    return dict(value) if value is not None and isinstance(result, pa.MapScalar) else value
