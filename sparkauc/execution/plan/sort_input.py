"""The input of a sort: its projected columns, its sample, and the mappers that read them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from sparkauc.core.spec.operators import (
    ExplodeClasses,
    RankWindow,
    SortOperator,
    build_output_row,
    get_key_column_names,
    get_payload_key_columns,
)
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.values import GroupKey
from sparkauc.execution.config import is_connect
from sparkauc.execution.plan.inputs import get_bin_rows
from sparkauc.execution.plan.key_encoding import build_key_hashes
from sparkauc.execution.plan.plan_state import CallState, PlanState
from sparkauc.execution.plan.python_tasks import apply_projections, to_batch_schema
from sparkauc.execution.sql.expressions import Sql, to_sql
from sparkauc.execution.transport.batch_padding import build_array_padding
from sparkauc.execution.worker.class_explosion import SUBGROUP, ClassExploder
from sparkauc.execution.worker.map_task import SAMPLES_PER_BIN, Mapper
from sparkauc.execution.worker.sort_spec import SortSpec

# A seed that users also pass to rand() would correlate the sample with their scores.
_SAMPLE_SEED = 0x5A3C_91E7
_NULL_DOUBLE = Sql("double(NULL)")


def sample_frame(frame: DataFrame, is_exploded: bool = False) -> DataFrame:
    """Sample a fixed fraction of `frame`, so that the bin count grows with the row count."""
    return frame.sample(_get_sample_fraction(frame, is_exploded), _SAMPLE_SEED)


def _get_sample_fraction(frame: DataFrame, is_exploded: bool) -> float:
    # A few rows of a thousand classes fill many bins, and the usual fraction could miss them all.
    samples_per_bin = SAMPLES_PER_BIN * (16 if is_exploded else 1)
    return min(1.0, samples_per_bin / get_bin_rows(frame.sparkSession))


class SortInput:
    """The rows that a RangeSortPlan sends to Python, and the specs and mappers of its `sorts`."""

    def __init__(self, state: PlanState, sorts: Sequence[Sequence[SortOperator]]) -> None:
        self._state, self._last_operators = state, sorts[-1]
        self.keys = state.all_keys
        self._input_names_by_sql: dict[str, str] = {}
        """The columns to send to Python, by their SQL."""
        self._sample_score_sql: dict[str, str] = {}
        """For each score column, its SQL over the sample."""
        if state.pending_explode:
            self._init_exploded_input(state.pending_explode)
        else:
            self._init_row_input(sorts)

    def _init_row_input(self, sorts: Sequence[Sequence[SortOperator]]) -> None:
        state, spark = self._state, self._state.frame.sparkSession
        self.sort_specs = [self._build_first_specs(sorts[0]), *self._build_fused_specs(sorts)]
        inputs = (f"{sql} AS {name}" for sql, name in self._input_names_by_sql.items())
        self.frame = state.frame.selectExpr(*self.keys, *inputs)
        self.key_fields = build_fields(
            **{key: self.frame.schema[key].dataType for key in self.keys}
        )
        bin_rows, schema = get_bin_rows(spark), to_batch_schema(self.frame.schema)
        self.mappers = [Mapper(self.keys, specs, bin_rows, schema) for specs in self.sort_specs]
        # A fused sort receives the partitioner in a column, so the first sort must too.
        if is_connect(spark) and len(sorts) == 1 and not state.properties.is_small:
            self.mappers = [_enable_column_packing(self.mappers[0])]

    def _init_exploded_input(self, explode: ExplodeClasses) -> None:
        state, [call], [operator] = self._state, self._state.calls, self._last_operators
        self.frame = _project_explode_input(state.frame, state.keys, call)
        key_types = {key: self.frame.schema[key].dataType for key in state.keys}
        self.key_fields = build_fields(**key_types, **{SUBGROUP: T.LongType()})
        names = ["score", "positive", "weight"] if call.is_weighted else ["score", "positive"]
        self.sort_specs = [[SortSpec({name: name for name in names}, {}, {call.output: operator})]]
        # The input is oversampled, so the exploder reduces its rows to the usual fraction.
        input_fraction = _get_sample_fraction(state.frame, is_exploded=True)
        fraction = _get_sample_fraction(state.frame, is_exploded=False) / input_fraction
        schema = to_batch_schema(self.frame.schema)
        exploder = ClassExploder(explode, operator, state.keys, schema, fraction)
        bin_rows = get_bin_rows(state.frame.sparkSession)
        mapper = Mapper(self.keys, self.sort_specs[0], bin_rows, to_batch_schema(self.key_fields))
        self.mappers = [replace(mapper, exploder=exploder)]

    def build_sample(self) -> DataFrame:
        """Return the sampled keys and scores from which the bin boundaries are chosen."""
        state = self._state
        sample = sample_frame(state.frame) if state.sample is None else state.sample
        if state.pending_explode:
            return _project_explode_input(sample, state.keys, state.calls[0])
        scores = (f"{sql} AS {name}" for name, sql in self._sample_score_sql.items())
        return sample.selectExpr(*self.keys, *scores)

    def _build_first_specs(self, operators: Sequence[SortOperator]) -> list[SortSpec]:
        specs: dict[object, SortSpec] = {}
        for call, operator in zip(self._state.calls, operators, strict=True):
            columns = self._add_sort_columns(call, operator)
            key_columns = {
                name: self._add_key_columns(call.row.get_group_keys()[name])
                for name in operator.payload_keys
            }
            signature = (*columns.items(), *key_columns.items(), operator.can_combine_ties)
            spec = specs.setdefault(signature, SortSpec(columns, key_columns))
            spec.operators[call.output] = operator
        return list(specs.values())

    def _add_sort_columns(self, call: CallState, operator: SortOperator) -> dict[str, str]:
        sort_columns = operator.get_sort_columns(call.row)
        if call.is_weighted:
            sort_columns["weight"] = call.row.weight
        for label in call.labels:
            if sort_columns["positive"].text == (label == 1).text:
                # The map task must distinguish -1 from 0. A skipped row's label may be any number.
                sort_columns["positive"] = Sql(f"try_cast({label.text} AS TINYINT)")
        score = to_sql(sort_columns["score"])
        sort_columns["score"] = Sql(f"if({call.row.weight.text} IS NULL, NULL, {score})")
        columns = {name: self._add_input_column(value) for name, value in sort_columns.items()}
        self._sample_score_sql[columns["score"]] = score
        return columns

    def _add_key_columns(self, key: GroupKey[Sql]) -> tuple[str, ...]:
        columns = [column.text for column in key]
        types = [self._state.frame.schema[name].dataType for name in columns]
        is_integer = len(types) == 1 and isinstance(types[0], T.IntegralType)
        expressions = columns if is_integer else build_key_hashes(columns)
        return tuple(self._add_input_column(Sql(expression)) for expression in expressions)

    def _add_input_column(self, value: Sql) -> str:
        new_name = f"input{len(self._input_names_by_sql)}"
        return self._input_names_by_sql.setdefault(to_sql(value), new_name)

    def _build_fused_specs(self, sorts: Sequence[Sequence[SortOperator]]) -> list[list[SortSpec]]:
        """Return the specs of `sorts[1:]`. Their rows stay in Python: only the sample needs SQL."""
        specs = []
        call = self._state.calls[0]
        row = call.row
        for index, ([window, *_], [operator, *_]) in enumerate(pairwise(sorts)):
            assert isinstance(window, RankWindow)
            row = build_output_row(window, build_sample_projection(window, row))
            sort_columns = operator.get_sort_columns(row)
            columns = {name: f"sort{index}_{name}" for name in (*sort_columns, "weight")}
            self._sample_score_sql[columns["score"]] = to_sql(sort_columns["score"])
            key_columns: dict[str, tuple[str, ...]] = {
                name: get_key_column_names(name) for name in operator.payload_keys
            }
            specs.append([SortSpec(columns, key_columns, {call.output: operator})])
        return specs


def _project_explode_input(frame: DataFrame, keys: Sequence[str], call: CallState) -> DataFrame:
    """Project `frame` to the input columns of a ClassExploder."""
    row = call.row
    scores = f"if({row.weight.text} IS NULL, NULL, {row['scores'].text}) AS scores"
    weight = [f"{row.weight.text} AS weight"] if call.is_weighted else []
    rows = frame.selectExpr(*keys, scores, f"{row.label.text} AS label", *weight)
    return apply_projections(rows, build_array_padding(rows.columns, "scores"))


def build_sample_projection(operator: RankWindow, row: Row[Sql]) -> dict[str, Sql]:
    """Return the output columns of `operator` as SQL over `row`. The computed ones are NULL."""
    computed = ("label", "weight", *operator.fields, *get_payload_key_columns(operator))
    return operator.get_sort_columns(row) | dict.fromkeys(computed, _NULL_DOUBLE)


def _enable_column_packing(mapper: Mapper) -> Mapper:
    """Return `mapper` with fewer input columns, each of which is costly on Spark Connect."""
    score, positive = (mapper.sort_specs[0].columns[name] for name in ("score", "positive"))
    # Another score may be non-NULL in the rows that the first skips, and then needs their labels.
    has_other_scores = any(spec.columns["score"] != score for spec in mapper.sort_specs)
    packed_columns = () if has_other_scores else (score, positive)
    return replace(mapper, preamble_column=score, packed_columns=packed_columns)


def build_fields(**types: T.DataType) -> list[T.StructField]:
    return [T.StructField(name, data_type) for name, data_type in types.items()]
