"""The parts of the parallel path that are common to Columns and SQL text.

The user's aggregation stays as it is. An additive call becomes an expression of Spark's sums. For
any other, the engine computes the same groups, its results are joined to the input's rows, and the
call becomes an aggregate that selects the joined result.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkauc.core.spec.binding import bind_arguments, bind_to_overload
from sparkauc.errors import InputError
from sparkauc.execution.plan.aggregate import BuiltinAggregates, group_by
from sparkauc.execution.plan.inputs import InputProperties, can_rescan, ensure_repeatable
from sparkauc.execution.plan.key_encoding import (
    has_incomparable_type,
    is_normalizable,
)
from sparkauc.execution.sql.arguments import MetricCall
from sparkauc.execution.sql.expressions import to_sql
from sparkauc.execution.sql.grouping import aggregate_by_keys
from sparkauc.execution.sql.type_categories import get_type_category
from sparkauc.planner.connect import client
from sparkauc.planner.connect.context import Purpose, RewriteContext
from sparkauc.planner.connect.input_analysis import InputAnalysis, get_physical_plan
from sparkauc.planner.fallback import UnsupportedPlanError

type KeySets = list[tuple[str, ...]]

_MAX_KEY_SETS = 16
_MAX_BROADCAST_BYTES = 10 << 20
_RESULT_ROW_BYTES = 100
_SAMPLE_FRACTION = 0.01
_SAMPLE_SEED = 0x2B7E_1516
_CONTENT_MISMATCH = InputError(
    "the input changed while the query was reading it, or a metric read other rows than its "
    "aggregation. Run it again on an input that nothing writes to, or use sparkauc.evaluate."
)
# Functions whose result is known not to depend on the order of the rows.
_ORDER_INSENSITIVE = re.compile(
    r"\W+|count|count_if|sum|avg|mean|min|max|std\w*|var\w*|corr|covar_\w+|median|percentile"
    r"|approx_count_distinct|bool_\w+|grouping\w*|round|abs|coalesce|nvl|nullif|if|when|and|or|not"
    r"|negative|sqrt|ln|log|floor|ceil|int|bigint|double|string|struct|inline|explode|isn\w+"
)


def expand_rollup(key_groups: Sequence[tuple[str, ...]]) -> KeySets:
    return [sum(key_groups[:count], ()) for count in range(len(key_groups) + 1)]


def expand_cube(key_groups: Sequence[tuple[str, ...]]) -> KeySets:
    if 2 ** len(key_groups) > _MAX_KEY_SETS:
        raise UnsupportedPlanError(f"it has over {_MAX_KEY_SETS} grouping sets")
    counts = range(len(key_groups) + 1)
    return [sum(subset, ()) for count in counts for subset in combinations(key_groups, count)]


@dataclass(frozen=True)
class UnboundCall:
    """A metric call whose argument types are not resolved yet."""

    metric: str
    columns: tuple[str, ...]
    """The input column of each argument."""
    source_texts: tuple[str, ...]
    is_distinct: bool

    def bind(
        self, types: Mapping[str, T.DataType], output: str, evaluate: Callable[[str], object]
    ) -> MetricCall:
        """Return the bound call. `evaluate` returns the constant value of a column."""
        bound = bind_arguments(
            self.metric, self.columns, lambda column: get_type_category(types[column])
        )
        source_texts = bind_to_overload(bound.overload, self.source_texts).columns
        metric = bound.create_metric(evaluate)
        return MetricCall(metric, bound.columns, output, self.is_distinct, source_texts)


def require_order_insensitive(analysis: InputAnalysis, function_names: Iterable[str]) -> None:
    """Reject order-sensitive functions such as `first` on sorted input: the join reorders rows."""
    for name in function_names if analysis.is_sorted else ():
        if not _ORDER_INSENSITIVE.fullmatch(name.lower()):
            raise UnsupportedPlanError(
                f"its input is sorted, and {name} may depend on the order of the rows"
            )


def share_input(context: RewriteContext, rows: DataFrame, analysis: InputAnalysis) -> DataFrame:
    """Return a frame in which every branch of the plan reads the same `rows`."""
    if analysis.needs_checkpoint and context.purpose is Purpose.STORE:
        raise UnsupportedPlanError("it is a view of a nondeterministic or mutable input")
    rows, properties = analysis.prepare_frame(rows)
    if not can_rescan(rows, properties):
        raise UnsupportedPlanError("spark.sql.exchange.reuse is off")
    return ensure_repeatable(rows, properties)


def require_valid_plan(frame: DataFrame, is_streaming: bool) -> None:
    """Raise UnsupportedPlanError or AnalysisException unless Spark can plan `frame`."""
    if is_streaming:  # A stream is planned only when it starts.
        _ = frame.schema
    else:
        get_physical_plan(frame)


def _has_few_groups(rows: DataFrame, keys: Sequence[T.StructField]) -> bool:
    """Return whether a sample shows that a row per group of `keys` is small enough to broadcast.

    Spark has no size estimate for the engine's results, so it would shuffle every input row for
    the join before adaptive execution could find that they are small.
    """
    if not keys or not all(isinstance(key.dataType, T.AtomicType) for key in keys):
        return False
    names = [key.name for key in keys]
    sample = rows.select(*names).sample(_SAMPLE_FRACTION, _SAMPLE_SEED)
    groups = aggregate_by_keys(sample, names, ["count(*) AS sampled_rows"])
    row_bytes = [str(_RESULT_ROW_BYTES)] + [
        f"ifnull(octet_length({key.name}), 0)"
        for key in keys
        if isinstance(key.dataType, T.StringType | T.BinaryType)
    ]
    # A group with one sampled row also represents the groups that the sample missed.
    weight = f"if(sampled_rows = 1, {1 / _SAMPLE_FRACTION}D, 1D)"
    [[estimated_bytes]] = groups.selectExpr(f"sum({weight} * ({' + '.join(row_bytes)}))").collect()
    return bool((estimated_bytes or 0) <= _MAX_BROADCAST_BYTES)


@dataclass(frozen=True)
class ResultTable:
    frame: DataFrame
    """A row per group of one set of keys. Each column's name starts with `prefix`."""
    prefix: str
    keys: tuple[str, ...]


class ResultLookup:
    """The engine's results for each grouping set, to be joined to the input rows."""

    def __init__(
        self,
        rows: DataFrame,
        schema: T.StructType,
        key_sets: KeySets,
        calls: Sequence[MetricCall],
        prefix: str,
        may_scan: bool,
    ) -> None:
        """`rows` must be repeatable, and have the columns of `schema`.

        With `may_scan`, this runs a job over the key columns to choose the join strategy.
        """
        key_sets = list(dict.fromkeys(tuple(sorted(set(keys))) for keys in key_sets))
        if len(key_sets) > _MAX_KEY_SETS:
            raise UnsupportedPlanError(f"it has over {_MAX_KEY_SETS} grouping sets")
        if not all(is_normalizable(schema[key]) for keys in key_sets for key in keys):
            raise UnsupportedPlanError("it groups by a session window or a user-defined type")
        if any(has_incomparable_type(schema[key].dataType) for keys in key_sets for key in keys):
            # Spark can neither join on these types nor sort by them, which `first` of a map needs.
            raise UnsupportedPlanError("it groups by a map or a calendar interval")
        self._schema = schema
        self._arguments = sorted({column for call in calls for column in call.columns.values()})
        # The engine sends many analysis requests, which would be slow on a large input plan.
        stub = client.create_stub_frame(rows.sparkSession, schema)
        properties = InputProperties(is_repeatable=True)
        builtin_aggregates = BuiltinAggregates(
            ["row_count"], {"checksum": F.expr(self._build_checksum({}))}
        )
        all_keys = sorted({key for keys in key_sets for key in keys})
        is_small = may_scan and _has_few_groups(rows, [schema[key] for key in all_keys])
        self.tables: list[ResultTable] = []
        for index, keys in enumerate(key_sets):
            results = group_by(
                stub, keys, calls, lambda frame: (frame, properties), builtin_aggregates
            )
            names = [*keys, "row_count", "checksum", *(call.output for call in calls)]
            results = results.selectExpr(*(f"{name} AS {prefix}_{index}_{name}" for name in names))
            frame = client.substitute_input(results, stub, rows.select(*schema.names))
            frame = F.broadcast(frame) if is_small or not keys else frame
            self.tables.append(ResultTable(frame, f"{prefix}_{index}", keys))

    def join_to(self, rows: DataFrame) -> DataFrame:
        """Return `rows`, which have the input columns, with the results of their groups."""
        for table in self.tables:
            condition = F.lit(True)
            for key in table.keys:
                condition &= F.col(key).eqNullSafe(F.col(f"{table.prefix}_{key}"))
            if table.keys:
                rows = rows.join(table.frame, condition, "left")
            else:
                rows = rows.crossJoin(table.frame)
        return rows

    def build_result_sql(self, output: str, input_texts: Mapping[str, str]) -> str:
        """Return an aggregate over the joined rows that replaces the call with this `output`.

        It selects a result only if the engine's row count and argument checksum equal those of
        Spark's group. So a misresolved table or key, or an input that changed, raises an error.
        `input_texts` has SQL for the input columns that the joined rows lack.
        """
        checksum = self._build_checksum(input_texts)
        cases = "".join(
            f" WHEN first({table.prefix}_row_count) = count(*)"
            f" AND first({table.prefix}_checksum) = {checksum}"
            f" THEN first({table.prefix}_{output})"
            for table in self.tables
        )
        raise_error = f"raise_error({to_sql(str(_CONTENT_MISMATCH))})"
        return f"(CASE WHEN count(*) = 0 THEN NULL{cases} ELSE {raise_error} END)"

    def _build_checksum(self, input_texts: Mapping[str, str]) -> str:
        values = []
        for name in self._arguments:
            text = input_texts.get(name, name)
            # Spark cannot hash a map.
            values.append(
                f"string({text})" if has_incomparable_type(self._schema[name].dataType) else text
            )
        # A sum of 32-bit hashes cannot overflow, and two equal rows do not cancel in it.
        return f"sum(hash({', '.join(values)}))"
