"""Decodes and validates the arguments of several calls, once each, as columns of one frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame

from sparkauc.core.spec.metric import Metric
from sparkauc.core.spec.operators import Operator, PythonProject, SumAggregate
from sparkauc.core.spec.parameters import Parameter
from sparkauc.core.spec.row import Row
from sparkauc.core.spec.validation import DecodedArguments, decode_arguments
from sparkauc.execution.sql import optimizer_barriers
from sparkauc.execution.sql.collation import encode_collated_items
from sparkauc.execution.sql.decoder import (
    FrameDecoder,
    Projection,
    TypedSql,
    build_error_message_sql,
)
from sparkauc.execution.sql.expressions import Sql, SqlOps, build_row_weight, result_to_sql
from sparkauc.execution.sql.udfs import build_python_projection


@dataclass(frozen=True)
class MetricCall:
    """A metric applied to columns."""

    metric: Metric
    columns: Mapping[str, str]
    """The column of each bound parameter, by parameter name. No column name needs quoting."""
    output: str
    is_distinct: bool = False
    source_texts: Mapping[str, str] = field(default_factory=dict)
    """The source text of each parameter's argument, for error messages."""

    def get_columns_by_parameter(self) -> dict[Parameter, str]:
        parameters = self.metric.get_column_parameters(self.columns)
        return {parameter: self.columns[parameter.name] for parameter in parameters}

    def get_operators(self) -> Sequence[Operator]:
        """Return the metric's operators without a PythonProject, which `ArgumentPlan` runs."""
        operators = self.metric.get_operators()
        return [operator for operator in operators if not isinstance(operator, PythonProject)]


def get_labels_to_check(decoded: DecodedArguments[TypedSql, Sql], is_streaming: bool) -> list[Sql]:
    """Return the labels in `decoded` that must not have three values in one group.

    A stream has none, because the check would add to the state that its checkpoints store.
    """
    return [] if is_streaming else decoded.binary_labels


def replace_row_weight(row: Row[Sql], weight: Sql) -> Row[Sql]:
    """Return the decoded `row` with `weight`, which is NULL in skipped rows."""
    return row.with_fields(weight=Sql(weight.text, is_unit_weight="weight" not in row))


def build_formula_sql(call: MetricCall, ops: SqlOps, row: Row[Sql], labels: Sequence[Sql]) -> str:
    """Return SQL for `call`, which must be one SumAggregate, with the check of `labels`."""
    [operator] = call.get_operators()
    assert isinstance(operator, SumAggregate)
    return ops.check_labels(labels, result_to_sql(operator.formula(ops, row)))


class ArgumentPlan:
    """The projections and checks that turn `frame` into the input rows of `calls`."""

    def __init__(self, frame: DataFrame, calls: Sequence[MetricCall]) -> None:
        self._decoder, self._weight_projection = FrameDecoder(frame), Projection("row_weight")
        # By (constraint, message): an ordered set of the skip conditions of the calls that have it.
        # A row that all of those calls skip may violate the constraint.
        self._checks: dict[tuple[str, str], dict[str, None]] = {}
        self._python_projections: dict[object, tuple[str, Column]] = {}
        self._is_streaming = frame.isStreaming
        self.labels: dict[str, list[Sql]] = {}
        """By output: the labels to check for three values."""
        self.rows = {call.output: self._decode_call(call) for call in calls}
        """By output: the first operator's input. `weight` is NULL in skipped rows."""
        self.unvalidated_frame = self._decoder.build_frame()
        """A frame with every argument except `weight`."""

    def build_validated_frame(self) -> DataFrame:
        """Return a frame with every argument, which raises on a row that violates a constraint."""
        checks = " AND ".join(
            f"if({is_valid}, true, {' AND '.join(is_skipped)} OR boolean(raise_error({message})))"
            for (is_valid, message), is_skipped in self._checks.items()
        )
        frame = self.unvalidated_frame
        if checks:
            frame = optimizer_barriers.add_validation_barrier(frame, checks)
        return self.add_computed_columns(frame)

    def add_computed_columns(self, frame: DataFrame) -> DataFrame:
        """Add the weights and Python projections to `frame`, a subset of `unvalidated_frame`."""
        frame = self._weight_projection.append_columns(frame)
        python_columns = dict(self._python_projections.values())
        return frame.withColumns(python_columns) if python_columns else frame

    def _decode_call(self, call: MetricCall) -> Row[Sql]:
        arguments = {
            parameter: self._decoder.resolve_column(name)
            for parameter, name in call.get_columns_by_parameter().items()
        }
        decoded = decode_arguments(self._decoder, arguments)
        self.labels[call.output] = get_labels_to_check(decoded, self._is_streaming)
        is_skipped = decoded.is_skipped.text
        for constraint in decoded.constraints:
            source_text = call.source_texts.get(constraint.parameter.name)
            message = build_error_message_sql(constraint, source_text)
            self._checks.setdefault((constraint.is_valid.text, message), {})[is_skipped] = None
        weight = f"if({is_skipped}, NULL, {build_row_weight(decoded.row).text})"
        row = replace_row_weight(decoded.row, self._weight_projection.add_expression(weight))
        first_operator = call.metric.get_operators()[0]
        if not isinstance(first_operator, PythonProject):
            return row
        item_lists = {
            parameter.name: column
            for parameter, column in arguments.items()
            if parameter.is_item_list
        }
        row = row.with_fields(**encode_collated_items(item_lists))
        return self._add_python_projection(first_operator, row)

    def _add_python_projection(self, operator: PythonProject, row: Row[Sql]) -> Row[Sql]:
        """Return the output row of `operator`. Calls with equal arguments share one UDF call."""
        arguments = {name: row[name].text for name in row.fields}
        alias = f"python_projection{len(self._python_projections)}"
        column, _ = self._python_projections.setdefault(
            (operator, *arguments.items()), (alias, build_python_projection(operator, arguments))
        )
        fields = {name: Sql(f"{column}.{name}") for name in operator.fields}
        return Row[Sql](**fields, weight=row.weight)
