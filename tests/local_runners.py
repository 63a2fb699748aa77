"""Two runners that compute a metric without Spark: local execution, and the worker tasks."""

from collections import Counter

import numpy as np
import pyarrow as pa
from samples import ROW_METRICS, build_arguments, get_constant_arguments

from sparkauc.core.local_execution import evaluate_function
from sparkauc.core.spec.metric import MAP_RESULT, SCALAR_RESULT
from sparkauc.core.spec.row import Row
from sparkauc.execution.worker.map_task import PARTITIONER_COLUMN, Mapper
from sparkauc.execution.worker.reduce_task import Reducer
from sparkauc.execution.worker.sort_spec import SortSpec
from sparkauc.execution.worker.task_runner import sort_by_bin, wrap_task


def run_metric(name, *columns):
    arrays = [column if isinstance(column, pa.Array) else pa.array(column) for column in columns]
    value = evaluate_function(name, arrays)
    is_map = isinstance(value, pa.MapScalar) and value.is_valid
    return dict(value.as_py()) if is_map else value.as_py()


def run_metric_on_frame(name, frame, weight=None):
    columns = [
        frame[argument] if isinstance(argument, str) else argument * len(frame)
        for argument in build_arguments(name, weight)
    ]
    return run_metric(name, *columns)


def _to_arrow_type(result_type):
    if isinstance(result_type, tuple):
        return pa.list_(pa.struct([(name, pa.float64()) for name in result_type]))
    arrow_types = {SCALAR_RESULT: pa.float64(), MAP_RESULT: pa.map_(pa.string(), pa.float64())}
    return arrow_types[result_type]


def _run_task(function, batches):
    return list(wrap_task(function, False, None)(batches))


class SimulatedCluster:
    """Simulates Spark for a metric with one or two sorts: sampling, three map tasks, shuffles."""

    def __init__(self, metric, frame, bin_rows, key="day", weight=None, partitioner=None):
        if isinstance(metric, str):
            metric = ROW_METRICS[metric](**get_constant_arguments(metric))
        first_operator, *later_operators = metric.get_operators()
        row = Row(
            **dict.fromkeys(["score", "score_a", "prob"], frame.score),
            **dict.fromkeys(["label", "is_current"], frame.label),
            score_b=frame.get("score_b"),
            weight=frame[weight].astype(float) if weight else np.ones(len(frame)),
        )
        columns = first_operator.get_sort_columns(row) | ({"weight": row.weight} if weight else {})
        rows = pa.table({"key": frame[key], **columns})
        sort_specs = [SortSpec({name: name for name in columns}, {}, {"value": first_operator})]
        mapper = Mapper(["key"], sort_specs, bin_rows, rows.schema)

        sample_columns = [name for name in ("key", "score", "score_b") if name in rows.schema.names]
        sample = rows.select(sample_columns)
        is_sampled = np.random.default_rng(0).random(len(rows)) < 64 / bin_rows
        self.partitioner = (
            partitioner
            or _run_task(mapper.build_partitioner, sample.filter(is_sampled).to_batches())[0]
        )
        partition_indices = np.array_split(np.arange(len(rows)), 3)
        partitions = (
            rows.take(indices).to_batches(bin_rows) for indices in partition_indices if len(indices)
        )
        self.shuffle_blocks = self.first_shuffle_blocks = self._run_map_stage(
            mapper.sort_and_partition, partitions
        )
        if later_operators:
            [second_operator] = later_operators
            sort_columns = second_operator.get_sort_columns(
                row.with_fields(placement_a=None, source_weight=None)
            )
            column_names = {name: name for name in (*sort_columns, "weight")} | {"score": "score_b"}
            second_spec = SortSpec(column_names, {}, {"value": second_operator})
            mapper = Mapper(["key"], [second_spec], bin_rows, rows.schema)
            blocks = pa.Table.from_batches(self.shuffle_blocks)
            is_even_bin = blocks["bin"].to_numpy() % 2 == 0
            partitions = (blocks.filter(mask).to_batches() for mask in (is_even_bin, ~is_even_bin))
            window_reducer = Reducer(["key"], sort_specs, None, mapper)
            self.shuffle_blocks = self._run_map_stage(
                window_reducer.rank_and_repartition, partitions
            )
        output_schema = pa.schema(
            [rows.field("key"), ("value", _to_arrow_type(metric.result_type))]
        )
        self.reducer = Reducer(["key"], mapper.sort_specs, output_schema)

    def _run_map_stage(self, function, partitions):
        def append_partitioner(batch):
            column = self.partitioner[PARTITIONER_COLUMN].take(np.zeros(len(batch), int))
            return pa.RecordBatch.from_arrays(
                [*batch.columns, column], [*batch.schema.names, PARTITIONER_COLUMN]
            )

        return sort_by_bin(
            batch
            for partition in partitions
            for batch in _run_task(function, map(append_partitioner, partition))
        )

    def compute_partials(self):
        return sort_by_bin(_run_task(self.reducer.aggregate_bins, self.shuffle_blocks))

    def compute_results(self):
        merged = _run_task(self.reducer.merge_groups, self.compute_partials())
        rows = [row for batch in merged for row in batch.to_pylist()]
        assert len({row["key"] for row in rows}) == len(rows)
        return {row["key"]: row["value"] for row in rows}


def compute_bin_sizes(shuffle_blocks, column="codes"):
    """Return each bin's row count, or its segment count if `column` is `key`."""
    sizes = Counter()
    for block in pa.Table.from_batches(shuffle_blocks).select(["bin", column]).to_pylist():
        sizes[block["bin"]] += len(block[column])
    return sizes
