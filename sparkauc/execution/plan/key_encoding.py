"""Normalizes group keys to short, flat columns, in which equal keys have equal bytes.

A type that is not listed here cannot be normalized, and uses the collect fallback.
"""

import re
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkauc.execution.config import is_connect
from sparkauc.execution.sql import optimizer_barriers
from sparkauc.execution.sql.expressions import to_sql
from sparkauc.execution.sql.grouping import aggregate_by_keys

_FIXED_WIDTH_TYPES = (
    T.BooleanType,
    T.IntegralType,
    T.DecimalType,
    T.DateType,
    T.TimestampType,
    T.TimestampNTZType,
)
_FLOAT_TYPES = T.FloatType, T.DoubleType
# Spark can join on these and sort them.
_COMPARABLE_TYPES = (T.NullType, T.StringType, T.AnsiIntervalType, T.TimeType)
# A string of at least this many bytes is replaced by its SHA-512 hex digest. That has this length,
# so it equals no shorter string. Batches and bins are sized in rows, so long keys can fill a heap.
_DIGEST_THRESHOLD_BYTES = 128


def is_normalizable(key: T.StructField) -> bool:
    """Return whether `key` can be normalized. Session windows cannot: overlapping ones merge."""
    return "spark.sessionWindow" not in key.metadata and _is_supported_type(key.dataType)


def _is_supported_type(data_type: T.DataType) -> bool:
    if isinstance(data_type, T.StructType):
        return all(_is_supported_type(field.dataType) for field in data_type)
    if isinstance(data_type, T.ArrayType):
        return _is_supported_type(data_type.elementType)
    if isinstance(data_type, T.MapType):
        return _is_supported_type(data_type.keyType) and _is_supported_type(data_type.valueType)
    is_dictionary_type = isinstance(data_type, (*_COMPARABLE_TYPES, T.CalendarIntervalType))
    return is_dictionary_type or _can_flatten(data_type)


def _can_flatten(data_type: T.DataType) -> bool:
    """Return whether each leaf of `data_type` can be normalized without a dictionary."""
    if isinstance(data_type, T.StructType):
        names = {name.lower() for name in data_type.names}
        # Spark takes a field's name only as a single string literal.
        has_simple_names = all(re.fullmatch(r"[\w .-]+", name) for name in names)
        has_distinct_names = len(names) == len(data_type) > 0
        return (
            has_simple_names
            and has_distinct_names
            and all(_can_flatten(field.dataType) for field in data_type)
        )
    is_bytes = data_type in (T.StringType(), T.BinaryType())  # Not a collated string.
    return is_bytes or isinstance(data_type, _FIXED_WIDTH_TYPES + _FLOAT_TYPES)


@dataclass(frozen=True)
class _KeyLookup:
    """A table that maps each distinct value of `key` to its normalized columns."""

    key: str
    table_builder: Callable[[DataFrame], DataFrame]
    """Builds the table, given the frame to which it will be joined."""
    result_join_condition: str
    """The SQL condition that joins a result to the table."""
    input_join_condition: Column | None = None
    """The condition that joins the input to the table, if that supplies the normalized columns."""


class NormalizedKeys:
    """Encodes `keys` of `frame` as normalized columns, and decodes those in a result."""

    def __init__(
        self, frame: DataFrame, keys: Sequence[str], already_normalized: Set[str] = frozenset()
    ) -> None:
        self._frame = frame
        self._lookups: list[_KeyLookup] = []
        self._sql_by_column: dict[str, str] = {}
        """The SQL of each normalized column, by name."""
        self._columns_by_key: dict[str, list[str]] = {}
        self._decoders: dict[str, str] = {}
        for key in keys:
            column_count = len(self._sql_by_column)
            if key in already_normalized:
                self._decoders[key] = self._add_column(key, key)
            else:
                self._decoders[key] = self._encode_key(key, key, frame.schema[key].dataType)
            self._columns_by_key[key] = list(self._sql_by_column)[column_count:]

    def get_columns(self, keys: Iterable[str]) -> list[str]:
        return [name for key in keys for name in self._columns_by_key[key]]

    def add_key_columns(self, frame: DataFrame) -> DataFrame:
        for lookup in self._lookups:
            if lookup.input_join_condition is not None:
                frame = frame.join(lookup.table_builder(frame), lookup.input_join_condition)
        added = [f"{sql} AS {name}" for name, sql in self._sql_by_column.items()]
        return frame.selectExpr("*", *added) if added else frame

    def restore_keys(self, frame: DataFrame, keys: Iterable[str]) -> DataFrame:
        """Replace the normalized columns of the result `frame` with `keys`."""
        if not self._sql_by_column:
            return frame
        other_columns = [name for name in frame.columns if name not in self._sql_by_column]
        decoders = {key: self._decoders[key] for key in keys}
        joined = frame
        for lookup in self._lookups:
            if lookup.key in decoders:
                condition = F.expr(lookup.result_join_condition)
                joined = joined.join(lookup.table_builder(frame), condition, "left")
        key_columns = (f"{sql} AS {key}" for key, sql in decoders.items())
        return joined.selectExpr(*key_columns, *other_columns)

    def _encode_key(self, key: str, value: str, data_type: T.DataType) -> str:
        """Normalize `value`, which is `key` or a field of it, and return the SQL to decode it."""
        if not _can_flatten(data_type):
            return self._encode_with_dictionary(key, data_type)
        if isinstance(data_type, _FIXED_WIDTH_TYPES):
            return self._add_column(key, value)
        if isinstance(data_type, _FLOAT_TYPES):
            type_name = data_type.simpleString()
            # Adding zero turns -0.0 into 0.0. NaN has many bit patterns.
            return self._add_column(key, f"nanvl({value} + {type_name}(0), {type_name}('nan'))")
        if isinstance(data_type, T.StructType):
            is_not_null = self._add_column(key, f"{value} IS NOT NULL")
            fields = []
            for field in data_type:
                name = to_sql(field.name)
                fields += [name, self._encode_key(key, f"{value}[{name}]", field.dataType)]
            return f"CASE WHEN {is_not_null} THEN named_struct({', '.join(fields)}) END"
        return self._encode_with_digest(key, value, data_type)

    def _add_column(self, key: str, expression: str) -> str:
        name = self._make_unique_name(f"{key}_normalized{len(self._sql_by_column)}")
        self._sql_by_column[name] = expression
        return name

    def _make_unique_name(self, name: str) -> str:
        """Add suffixes to `name` until it is unused. A window key may also be a cluster key."""
        while name in self._frame.columns:
            name += "_copy"
        return name

    def _encode_with_digest(self, key: str, value: str, data_type: T.DataType) -> str:
        """Normalize a string or binary `value`, replacing a long one with its digest."""

        def build_digest(sql: str) -> str:
            return f"{data_type.simpleString()}(sha2({sql}, 512))"

        is_long = f"octet_length({value}) >= {_DIGEST_THRESHOLD_BYTES}"
        name = self._add_column(key, f"if({is_long}, {build_digest(value)}, {value})")

        def build_table(result: DataFrame) -> DataFrame:
            long_keys = self._frame.where(is_long).selectExpr(f"{value} AS {name}_long")
            # On Connect, the deeper plan would more often be one that the client cannot read.
            if not is_connect(result.sparkSession):
                digest_rows = result.where(f"octet_length({name}) = {_DIGEST_THRESHOLD_BYTES}")
                long_keys = optimizer_barriers.gate_on_nonempty(long_keys, digest_rows)
            digests = [f"{build_digest(f'{name}_long')} AS {name}_digest"]
            return optimizer_barriers.disable_broadcast(
                aggregate_by_keys(long_keys, [f"{name}_long"], digests)
            )

        self._lookups.append(_KeyLookup(key, build_table, f"{name} = {name}_digest"))
        return f"coalesce({name}_long, {name})"

    def _encode_with_dictionary(self, key: str, data_type: T.DataType) -> str:
        """Dictionary-encode `key`, such as an array or a collated string, by Spark's equality.

        A key's code is its hash and its rank among the keys with that hash. Both depend only on
        the keys, so a retried task computes the same codes.
        """
        comparable = to_comparable(F.col(key), data_type)
        name = self._make_unique_name(f"{key}_lookup")
        values = self._frame.select(F.col(key), comparable.alias(name))
        # Keys that are equal under a collation can differ in their hash.
        aggregates = [f"first({key}) AS {name}_key", f"min(xxhash64({name})) AS {name}_hash"]
        rank = f"row_number() OVER (PARTITION BY {name}_hash ORDER BY {name}) AS {name}_rank"
        table = optimizer_barriers.disable_broadcast(
            aggregate_by_keys(values, [name], aggregates).selectExpr("*", rank)
        )
        codes = [f"{name}_hash", f"{name}_rank"]
        result_condition = " AND ".join(f"{self._add_column(key, code)} = {code}" for code in codes)
        input_condition = comparable.eqNullSafe(F.col(name))
        self._lookups.append(_KeyLookup(key, lambda _: table, result_condition, input_condition))
        return f"{name}_key"


def build_key_hashes(normalized_columns: Sequence[str]) -> list[str]:
    """Return SQL for two doubles that hash the key in `normalized_columns`.

    With their 104 bits, a billion distinct keys have a collision less than once in 10^13 times.
    """
    arguments = "".join(f", {name}, {name} IS NULL" for name in normalized_columns)
    return [f"double(shiftright(xxhash64({seed}{arguments}), 12))" for seed in (1, 2)]


def to_comparable(value: Column, data_type: T.DataType) -> Column:
    """Convert `value` losslessly to a type without maps and calendar intervals, for a join."""
    if isinstance(data_type, T.CalendarIntervalType):
        return value.cast("string")
    if isinstance(data_type, T.MapType):
        entries = F.transform(
            F.map_entries(value),
            lambda entry: F.struct(
                to_comparable(entry["key"], data_type.keyType).alias("key"),
                to_comparable(entry["value"], data_type.valueType).alias("value"),
            ),
        )
        return F.sort_array(entries)
    if isinstance(data_type, T.ArrayType) and has_incomparable_type(data_type):
        return F.transform(value, lambda element: to_comparable(element, data_type.elementType))
    if isinstance(data_type, T.StructType) and has_incomparable_type(data_type):
        # Field names may repeat, and a cast goes by position.
        fields = [
            T.StructField(f"f{index}", field.dataType) for index, field in enumerate(data_type)
        ]
        by_position = value.cast(T.StructType(fields))
        columns = [
            to_comparable(by_position[field.name], field.dataType).alias(field.name)
            for field in fields
        ]
        return F.when(value.isNotNull(), F.struct(*columns))
    return value


def has_incomparable_type(data_type: T.DataType) -> bool:
    if isinstance(data_type, T.StructType):
        return any(has_incomparable_type(field.dataType) for field in data_type)
    if isinstance(data_type, T.ArrayType):
        return has_incomparable_type(data_type.elementType)
    return isinstance(data_type, T.MapType | T.CalendarIntervalType)
