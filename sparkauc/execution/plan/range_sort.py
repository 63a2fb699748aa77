"""Plans a range-partitioned sort as a lazy DataFrame: sample, map, shuffle, reduce and merge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from sparkauc.core.spec.operators import (
    KeyedRankAggregate,
    RankWindow,
    SortOperator,
    build_output_row,
    get_payload_key_columns,
)
from sparkauc.execution.plan.plan_state import PlanState, RowCountSource
from sparkauc.execution.plan.python_tasks import (
    apply_projections,
    apply_python_task,
    to_batch_schema,
)
from sparkauc.execution.plan.sort_input import SortInput, build_fields, build_sample_projection
from sparkauc.execution.sql import optimizer_barriers
from sparkauc.execution.sql.expressions import Sql, to_sql
from sparkauc.execution.sql.grouping import aggregate_by_keys
from sparkauc.execution.sql.udfs import build_double_struct, to_spark_type
from sparkauc.execution.transport import preamble
from sparkauc.execution.transport.label_packing import build_label_packing
from sparkauc.execution.worker.map_task import PACKED_COLUMNS, PARTITIONER_COLUMN
from sparkauc.execution.worker.reduce_task import Reducer
from sparkauc.execution.worker.shuffle_block import BLOCK_COLUMNS
from sparkauc.execution.worker.sort_spec import LABEL_SET_FIELD, ROW_COUNT_COLUMN, get_field_column
from sparkauc.execution.worker.task_runner import Task, forward_batches, fuse_tasks


@dataclass(frozen=True)
class _PythonStep:
    """One `mapInArrow` call of a sort, with the requirements on its input."""

    task: Task
    output_fields: list[T.StructField]
    required_ordering: tuple[str, ...] = ()
    """The input must be partitioned by the first of these columns, and sorted by all."""
    needs_partitioner: bool = False


class RangeSortPlan:
    """Consecutive sorts, for calls that share a scan and the shuffles.

    Each item of `sorts` has an operator per call. All but the last have a single RankWindow.
    """

    def __init__(self, state: PlanState, sorts: Sequence[Sequence[SortOperator]]) -> None:
        self._state, self._last_operators = state, sorts[-1]
        self._input = SortInput(state, sorts)

    def build_state(self) -> PlanState:
        match self._last_operators[0]:
            case KeyedRankAggregate() as operator:
                return self._build_keyed_aggregate(operator)
            case RankWindow() as operator:
                return self._build_rank_window(operator)
        return self._build_sort_aggregate()

    def build_partials_table(self, names: Sequence[str]) -> DataFrame:
        """Return the keys and the columns `names` of the only call's partials, without a merge."""
        return self._build_reduced_frame(names, lambda reducer: reducer.emit_partials)

    def _build_sort_aggregate(self) -> PlanState:
        state, output_fields, next_calls = self._state, list(self._input.key_fields), []
        for call, operator in zip(state.calls, self._last_operators, strict=True):
            if state.subgroup_keys:
                names = (*operator.fields, LABEL_SET_FIELD) if call.labels else operator.fields
                columns = [get_field_column(call.output, name) for name in names]
                output_fields += build_double_struct(columns).fields
                next_calls.append(state.build_subgroup_state(call, names))
            else:
                output_fields.append(T.StructField(call.output, to_spark_type(call.result_type)))
        row_count_source = RowCountSource.UNAVAILABLE
        # A RankWindow drops the skipped rows, so a sort that is fused to one cannot count them.
        if state.row_count_source is RowCountSource.FRAME_ROWS and len(self._input.sort_specs) == 1:
            output_fields.append(T.StructField(ROW_COUNT_COLUMN, T.LongType()))
            row_count_source = RowCountSource.COLUMN
        reducer = self._create_reducer(output_fields)
        partial_fields = build_fields(
            bin=T.LongType(), source_bin=T.LongType(), partials=T.BinaryType()
        )
        frame = self._build_frame(
            _PythonStep(reducer.aggregate_bins, partial_fields, ("bin",)),
            _PythonStep(reducer.merge_groups, output_fields, ("bin", "source_bin")),
        )
        next_state = state.with_shuffle(frame, next_calls, row_count_source)
        return replace(next_state, rows_per_group=len(self._input.sort_specs[-1]))

    def _build_rank_window(self, operator: RankWindow) -> PlanState:
        [call], [spec] = self._state.calls, self._input.sort_specs[-1]
        names = ["label", "weight", *spec.payload_names, *operator.fields]
        columns = {name: get_field_column(call.output, name) for name in names}
        frame = self._build_reduced_frame([*columns.values()], lambda reducer: reducer.rank_rows)
        row = build_output_row(operator, {name: Sql(column) for name, column in columns.items()})
        next_state = self._state.with_shuffle(frame, [replace(call, row=row, is_weighted=True)])
        if self._state.sample is None or len(self._input.sort_specs) > 1:
            return next_state
        projection = build_sample_projection(operator, call.row)
        values = (f"{to_sql(projection[name])} AS {column}" for name, column in columns.items())
        return replace(next_state, sample=self._state.sample.selectExpr(*self._input.keys, *values))

    def _build_keyed_aggregate(self, operator: KeyedRankAggregate) -> PlanState:
        [call], key_names = self._state.calls, get_payload_key_columns(operator)
        names = [*key_names, *operator.fields]
        columns = {name: get_field_column(call.output, name) for name in names}
        sums = [f"sum({columns[name]}) AS {columns[name]}" for name in operator.fields]
        keys = [*self._input.keys, *(columns[name] for name in key_names)]
        frame = self._build_reduced_frame(
            [*columns.values()], lambda reducer: reducer.aggregate_ranks_by_key
        )
        frame = optimizer_barriers.add_pushdown_barrier(aggregate_by_keys(frame, keys, sums))
        values = {name: Sql(column) for name, column in columns.items()}
        row = build_output_row(operator, values | {"weight": Sql("1D")})
        return self._state.with_shuffle(frame, [replace(call, row=row, is_weighted=False)])

    def _create_reducer(self, output_fields: list[T.StructField]) -> Reducer:
        return Reducer(self._input.keys, self._input.sort_specs[-1], to_batch_schema(output_fields))

    def _build_reduced_frame(
        self, double_columns: Sequence[str], get_task: Callable[[Reducer], Task]
    ) -> DataFrame:
        """Return the keys and `double_columns`, from a single reduce step after the sorts."""
        output_fields = self._input.key_fields + build_double_struct(double_columns).fields
        task = get_task(self._create_reducer(output_fields))
        return self._build_frame(_PythonStep(task, output_fields, ("bin",)))

    def _build_frame(self, *last_steps: _PythonStep) -> DataFrame:
        steps = [*self._build_map_steps(), *last_steps]
        frame, properties = self._input.frame, self._state.properties
        if properties.is_small:
            task = fuse_tasks([step.task for step in steps])
            return apply_python_task(frame.coalesce(1), task, steps[-1].output_fields)
        partitioner = self._build_partitioner_frame()
        if properties.batch_packer:
            frame = properties.batch_packer(frame)
        if packed_columns := self._input.mappers[0].packed_columns:
            frame = apply_projections(frame, build_label_packing(frame.columns, *packed_columns))
        binary_columns = [name for name in frame.columns if name in PACKED_COLUMNS]
        for step in steps:
            if ordering := step.required_ordering:
                frame = frame.repartition(ordering[0]).sortWithinPartitions(*ordering)
                properties = properties.with_shuffle()
            if step.needs_partitioner:
                frame = optimizer_barriers.preserve_sort_order(frame) if ordering else frame
                frame = self._attach_partitioner(frame, partitioner, properties.is_scan)
            frame = apply_python_task(frame, step.task, step.output_fields, binary_columns)
            binary_columns = [
                field.name for field in step.output_fields if field.dataType == T.BinaryType()
            ]
        return frame

    def _attach_partitioner(
        self, frame: DataFrame, partitioner: DataFrame, is_scan: bool
    ) -> DataFrame:
        """Send the row of `partitioner` to each task of `frame`, as a column or as a preamble."""
        frame = optimizer_barriers.broadcast_to_first_rows(
            frame, partitioner, PARTITIONER_COLUMN, is_scan
        )
        if target_column := self._input.mappers[0].preamble_column:
            projections = preamble.build_preamble(frame.columns, PARTITIONER_COLUMN, target_column)
            return apply_projections(frame, projections)
        return frame

    def _build_map_steps(self) -> list[_PythonStep]:
        block_fields = build_fields(
            **{
                name: T.LongType() if name.endswith("bin") else T.BinaryType()
                for name in BLOCK_COLUMNS
            },
            **{key.name: T.ArrayType(key.dataType) for key in self._input.key_fields},
        )
        first_mapper, *next_mappers = self._input.mappers
        steps = [_PythonStep(first_mapper.sort_and_partition, block_fields, needs_partitioner=True)]
        for specs, next_mapper in zip(self._input.sort_specs, next_mappers, strict=False):
            task = Reducer(self._input.keys, specs, pa.schema([]), next_mapper).rank_and_repartition
            steps.append(_PythonStep(task, block_fields, ("bin",), needs_partitioner=True))
        return steps

    def _build_partitioner_frame(self) -> DataFrame:
        """Return a frame with the partitioner in exactly one row, even if the input is empty."""
        sample = self._input.build_sample()
        if self._state.properties.is_cold_start:
            # This starts all workers at once. Otherwise the rest wait for the one that chooses the
            # bins, which makes a job's first query a seventh longer.
            sample = apply_python_task(sample, forward_batches, sample.schema.fields)
        sample = sample.repartition(1)
        mapper = self._input.mappers[0]
        data_type: T.DataType = T.BinaryType()
        empty_value = "X''"
        if mapper.preamble_column:
            data_type = T.ArrayType(T.DoubleType())
            empty_value = f"array({', '.join(map(to_sql, preamble.to_doubles(b'')))})"
        output_fields = [T.StructField(PARTITIONER_COLUMN, data_type)]
        return apply_python_task(sample, mapper.build_partitioner, output_fields).selectExpr(
            f"coalesce(first({PARTITIONER_COLUMN}), {empty_value}) AS {PARTITIONER_COLUMN}"
        )
