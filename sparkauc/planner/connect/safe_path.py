"""Rewrites of one call that need no knowledge of the query around it.

Spark resolves every name and compares every key, so they are exact wherever `avg` is valid. Each
is written once, against a `CallSite`, which Columns and SQL text both implement.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from sparkauc.core.spec.registry import METRICS, get_overloads
from sparkauc.errors import InputError
from sparkauc.execution.plan.aggregate import validate_streaming_metric
from sparkauc.execution.sql.expressions import to_sql
from sparkauc.execution.sql.udfs import to_spark_type
from sparkauc.execution.worker.udf_bodies import KEY_INDEX_FIELD
from sparkauc.planner.connect.input_analysis import get_physical_plan
from sparkauc.planner.connect.size_limits import (
    BUFFERED_GROUP_COUNT,
    BUFFERED_ROWS_FACTOR,
    MAX_COLLECTED_ROWS_KEY,
)
from sparkauc.planner.fallback import UnsupportedPlanError, warn_about_fallback

_PARALLEL_ALTERNATIVE = (
    "Use the parallel path: sparkauc.evaluate, the Column functions in groupBy().agg(), or a plain "
    "SELECT ... GROUP BY passed to spark.sql"
)
_COLLATED_VALUES = InputError(
    "on Spark Connect, this query cannot compare collated list items or keys. "
    f"{_PARALLEL_ALTERNATIVE}."
)
# Substrings of `typeof(value)`. They are tested in SQL, since this path knows no argument types.
_COLLATED_TYPE = " collate "
_COLLATED_ARRAY_TYPE = f"array<string{_COLLATED_TYPE}"
# The text before and after a call's arguments, in the column name that Spark generates for a stub.
_STUB_START = re.compile(r"nvl2\(named_struct\(sparkauc_call_(\d+), count\(")
_STUB_END = re.compile(r", sparkauc_end, 0\), .*?a stub was run\)\)( AS \w+\))?, NULL\)")


class CallSite[Expression](ABC):
    """One call of a metric, with builders for the expressions that replace it."""

    def __init__(self, metric: str, name: str) -> None:
        self.metric, self.name = metric, name
        """`name` is the function's name in the query, with any prefix."""

    @abstractmethod
    def get_arguments(self) -> list[Expression]: ...

    @abstractmethod
    def parse(self, sql: str) -> Expression: ...

    @abstractmethod
    def call(self, function: str, *arguments: Expression) -> Expression: ...

    @abstractmethod
    def aggregate(self, function: str, *arguments: Expression) -> Expression:
        """Call `function` with this call's DISTINCT, FILTER and OVER."""

    @abstractmethod
    def finalize(self, *arguments: Expression) -> Expression:
        """Call the finalizer for this metric's result type."""

    @abstractmethod
    def count_buffered_rows(self, row_count: Expression) -> Expression:
        """Call the UDF of `create_buffered_rows_udf`."""

    @abstractmethod
    def build_first_in_partition(self, value: Expression, keys: Sequence[Expression]) -> Expression:
        """Return `first(value) OVER (PARTITION BY keys)`."""

    @abstractmethod
    def build_greater_than(self, value: Expression, limit: int) -> Expression: ...

    @abstractmethod
    def has_subquery(self) -> bool: ...

    def build_schema_stub(self, call_id: int = 0) -> Expression:
        """Return an expression of the call's type, whose name `decode_column_name` can read."""
        start, end = self.parse(f"'sparkauc_call_{call_id}'"), self.parse("'sparkauc_end'")
        count = self.aggregate("count", *self.get_arguments())
        marker = self.call("named_struct", start, count, end, self.parse("0"))
        typed_error = self.parse(
            f"CAST(raise_error('sparkauc: a stub was run') AS {self._get_type_name()})"
        )
        return self.call("nvl2", marker, typed_error, self.parse("NULL"))

    def build_size_check(self, max_rows: int) -> Expression:
        """Return a NULL of the call's type that raises if the groups are too large to collect."""
        row_count = self.aggregate("count", self._build_row())
        null = self.parse(f"CAST(NULL AS {self._get_type_name()})")
        max_total = BUFFERED_ROWS_FACTOR * max_rows
        checked = self._raise_if(
            self.build_greater_than(self.count_buffered_rows(row_count), max_total),
            _create_size_error(
                f"the {BUFFERED_GROUP_COUNT} largest groups have over {max_total:,}"
            ),
            null,
        )
        return self._reject_large_group(row_count, max_rows, checked)

    def build_collected(self, max_rows: int) -> Expression:
        """Return the finalizer over the group's collected rows."""
        rows = self.aggregate("collect_list", self._build_row())  # Spark evaluates it once.
        key_index = METRICS[self.metric].get_key_index()
        if key_index is None:
            checked = self._reject_collated(rows, _COLLATED_ARRAY_TYPE)
        elif self.has_subquery():  # Spark allows no subquery in a higher-order function.
            checked = self._reject_collated(rows, _COLLATED_TYPE)
        else:
            checked = self._encode_keys(rows, key_index)
        checked = self._reject_large_group(self.call("size", rows), max_rows, checked)
        return self.finalize(self.parse(f"'{self.metric}'"), checked)

    def build_window_arguments(self) -> list[Expression]:
        """Return the arguments for the Python window aggregate, which compares strings by bytes.

        OVER uses that aggregate, since `collect_list` would copy a partition for each row.
        """
        arguments = self.get_arguments()
        if (key_index := METRICS[self.metric].get_key_index()) is not None:
            key = arguments[key_index]
            arguments[key_index] = self.build_first_in_partition(key, [key])
        elif any(
            "array of text" in (overload.parameters[0].type_categories or ())
            for overload in get_overloads(self.metric)
        ):
            arguments[:2] = (
                self._reject_collated(items, _COLLATED_ARRAY_TYPE) for items in arguments[:2]
            )
        return arguments

    def _get_type_name(self) -> str:
        return to_spark_type(METRICS[self.metric].result_type).simpleString()

    def _build_row(self) -> Expression:
        fields = [
            (self.parse(f"'a{index}'"), argument)
            for index, argument in enumerate(self.get_arguments())
        ]
        return self.call("named_struct", *(part for field in fields for part in field))

    def _encode_keys(self, rows: Expression, key_index: int) -> Expression:
        """Add to `rows` the index of the first equal collated key, since Python compares bytes."""
        key = f"sparkauc_row.a{key_index}"
        first_index = f"array_position(sparkauc_rows.a{key_index}, {key})"
        fields = [f"sparkauc_row.a{index}" for index in range(len(self.get_arguments()))]
        is_collated = f"contains(typeof({key}), '{_COLLATED_TYPE}')"
        fields.append(f"if({is_collated}, {first_index}, NULL) AS {KEY_INDEX_FIELD}")
        encoded_rows = f"transform(sparkauc_rows, sparkauc_row -> struct({', '.join(fields)}))"
        function = self.parse(f"sparkauc_rows -> {encoded_rows}")
        return self.call(
            "get", self.call("transform", self.call("array", rows), function), self.parse("0")
        )

    def _reject_collated(self, value: Expression, type_text: str) -> Expression:
        is_collated = self.call(
            "contains", self.call("typeof", value), self.parse(f"'{type_text}'")
        )
        return self._raise_if(is_collated, _COLLATED_VALUES, value)

    def _reject_large_group(
        self, row_count: Expression, max_rows: int, value: Expression
    ) -> Expression:
        error = _create_size_error(f"a group has over {max_rows:,}")
        return self._raise_if(self.build_greater_than(row_count, max_rows), error, value)

    def _raise_if(self, condition: Expression, error: InputError, value: Expression) -> Expression:
        return self.call("if", condition, self.parse(f"raise_error({to_sql(str(error))})"), value)


def divide_row_limit(max_rows: int, calls: Sequence[CallSite[Any]]) -> int:
    """Return the limit for a query of `calls`. `max_rows` is for one call with two arguments."""
    argument_count = sum(len(call.get_arguments()) for call in calls)
    return 2 * max_rows // max(2, argument_count)


def _create_size_error(problem: str) -> InputError:
    return InputError(
        f"{problem} rows, and on Spark Connect this query holds groups in memory. "
        f"{_PARALLEL_ALTERNATIVE}. With a larger heap, raise {MAX_COLLECTED_ROWS_KEY}, which the "
        "arguments of the query's metrics share."
    )


def decode_column_name(
    column_name: str, function_names: Mapping[int, str]
) -> tuple[int, str] | None:
    """Return the id of the first stub in `column_name`, and the name that classic Spark gives.

    `function_names` has each call's function name by its id.
    """
    if (first_stub := _STUB_START.search(column_name)) is None:
        return None
    decoded = _STUB_START.sub(lambda stub: f"{function_names[int(stub[1])]}(", column_name)
    return int(first_stub[1]), _STUB_END.sub("", decoded)


def warn_about_safe_path(cause: Exception) -> None:
    warn_about_fallback(
        "a query cannot be planned in parallel", cause, "each group is collected on one core"
    )


def can_collect(size_checks: DataFrame, original: DataFrame, metrics: Sequence[str]) -> bool:
    """Run the query `size_checks`, which raises if a group is too large to collect.

    Return False if the aggregation has another Python aggregate. Spark combines that only with
    Python aggregates, so the `original` query must be sent.
    """
    try:
        if size_checks.isStreaming:
            for name in metrics:
                validate_streaming_metric(METRICS[name]())
        else:
            size_checks.write.format("noop").mode("overwrite").save()
    except PySparkException as error:
        if MAX_COLLECTED_ROWS_KEY in str(error):
            raise
        # The query reports any other error itself, unless that came from the NULLs of the checks.
        if error.getCondition() == "INVALID_PANDAS_UDF_PLACEMENT":
            _require_sequential_plan(original)
            return False
    return True


def _require_sequential_plan(original: DataFrame) -> None:
    try:
        get_physical_plan(original)
    except (UnsupportedPlanError, PySparkException) as error:  # Spark may fail an assertion here.
        raise InputError(
            "on Spark Connect, a Python aggregate beside a metric must be an Arrow UDF, and "
            "neither Spark's aggregates nor FILTER can be added. Use two aggregations."
        ) from error
