"""Translates the arguments of a DataFrame function into metric calls, and names the output."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkauc.core.metrics.row_counts import RowCounts
from sparkauc.core.spec.binding import bind_keywords
from sparkauc.core.spec.metric import Metric
from sparkauc.core.spec.parameters import Parameter
from sparkauc.core.spec.registry import check_type_categories
from sparkauc.core.spec.validation import decode_arguments
from sparkauc.errors import InputError
from sparkauc.execution.plan.aggregate import BuiltinAggregates, group_by
from sparkauc.execution.plan.inputs import ensure_repeatable
from sparkauc.execution.plan.key_encoding import NormalizedKeys, build_key_hashes, is_normalizable
from sparkauc.execution.plan.table_metrics import build_metric_table
from sparkauc.execution.sql.arguments import MetricCall
from sparkauc.execution.sql.decoder import FrameDecoder
from sparkauc.execution.sql.type_categories import get_type_category
from sparkauc.planner.input_analysis import inspect_frame

type ColumnOrName = Column | str
type ColumnOrNumber = Column | str | float
type ScoreColumns = ColumnOrName | Sequence[ColumnOrName]
type GroupColumns = ColumnOrName | Sequence[ColumnOrName] | None


def to_column(value: ColumnOrNumber | None) -> Column:
    """Return the column named `value` if it is a string, a literal if a number, or the Column."""
    if isinstance(value, str):
        return F.col(value)
    return F.lit(value)


def to_columns(values: GroupColumns) -> list[Column]:
    if values is None:
        return []
    return [*map(to_column, [values] if isinstance(values, str | Column) else values)]


def validate_dataframe(df: DataFrame) -> DataFrame:
    if not isinstance(df, DataFrame):
        raise InputError(
            f"df must be a Spark DataFrame, but got a {type(df).__module__}.{type(df).__name__}. "
            "Convert a pandas DataFrame with spark.createDataFrame(df)."
        )
    return df


def to_argument_column_name(argument_name: str) -> str:
    """Return the name of the column of `MetricQuery.frame` that holds `argument_name`."""
    return f"argument_{argument_name}"


def add_key_hashes(frame: DataFrame, keys: Sequence[str], hash_columns: Sequence[str]) -> DataFrame:
    """Add two numeric `hash_columns` that identify each group, for `keys` of any type."""
    if not all(is_normalizable(frame.schema[key]) for key in keys):
        raise InputError(
            "this function cannot group by a session window or a user-defined type. "
            "Group by a number or a string that identifies it."
        )
    normalized_keys = NormalizedKeys(frame, keys)
    hashes = map(F.expr, build_key_hashes(normalized_keys.get_columns(keys)))
    hashes_by_name = dict(zip(hash_columns, hashes, strict=True))
    return normalized_keys.add_key_columns(frame).withColumns(hashes_by_name)


def _get_source_text(value: ColumnOrNumber) -> str:
    return str(value).removeprefix("Column<'").removesuffix("'>")


class MetricQuery:
    """A projection of the user's DataFrame to the grouping keys and the metrics' arguments.

    The columns of `frame` have generated names, which need no quoting.
    """

    def __init__(self, df: DataFrame, by: GroupColumns, **arguments: ColumnOrNumber | None) -> None:
        """Project `df` to the keys `by` and to the `arguments` that are not None."""
        df, key_columns = validate_dataframe(df), to_columns(by)
        self.keys = [f"key{index}" for index in range(len(key_columns))]
        self._key_names = df.select(*key_columns).columns if key_columns else []
        self._arguments = {name: value for name, value in arguments.items() if value is not None}
        self.frame = df.select(
            *(column.alias(key) for column, key in zip(key_columns, self.keys, strict=True)),
            *(
                to_column(value).alias(to_argument_column_name(name))
                for name, value in self._arguments.items()
            ),
        )
        self._type_categories = {
            field.name: get_type_category(field.dataType) for field in self.frame.schema
        }

    def build_call(
        self,
        overload: type[Metric],
        output: str,
        argument_names: Mapping[str, str] | None = None,
        /,
        **constants: object,
    ) -> MetricCall:
        """Bind `overload` to this query's arguments and to those `constants` that it declares.

        A parameter reads the argument named after its keyword, unless `argument_names` maps that
        keyword to another argument.
        """
        sources = {keyword: keyword for keyword in self._arguments} | dict(argument_names or {})
        metric, bound_sources = bind_keywords(
            overload,
            {keyword: name for keyword, name in sources.items() if name in self._arguments},
            {name: value for name, value in constants.items() if value is not None},
        )
        columns = {name: to_argument_column_name(source) for name, source in bound_sources.items()}
        check_type_categories(
            overload, {name: self._type_categories[column] for name, column in columns.items()}
        )
        source_texts = {
            name: _get_source_text(self._arguments[source])
            for name, source in bound_sources.items()
        }
        return MetricCall(metric, columns, output, source_texts=source_texts)

    def add_argument(self, name: str, sql: str, same_type_as: str) -> None:
        """Add or replace the argument `name`. `sql` has the type of the argument `same_type_as`."""
        column = to_argument_column_name(name)
        self.frame = self.frame.withColumn(column, F.expr(sql))
        self._arguments[name] = self._arguments[same_type_as]
        self._type_categories[column] = self._type_categories[to_argument_column_name(same_type_as)]

    def build_null_test(self, parameter: Parameter, column: str) -> str:
        """Return SQL that is true in the rows that `parameter` skips because of `column`."""
        decoder = FrameDecoder(self.frame)
        decoded = decode_arguments(decoder, {parameter: decoder.resolve_column(column)})
        flag_column = f"{column}_is_null"
        flagged = decoder.build_frame().withColumn(flag_column, F.expr(decoded.is_skipped.text))
        self.frame = flagged.select(*self.frame.columns, flag_column)
        return flag_column

    def build_row_count_call(self, calls: Sequence[MetricCall], output: str) -> MetricCall:
        """Return a call that counts the rows that none of `calls` skips."""
        columns_by_parameter = {
            parameter: column
            for call in calls
            for parameter, column in call.get_columns_by_parameter().items()
        }
        columns = {parameter.keyword: column for parameter, column in columns_by_parameter.items()}
        return MetricCall(RowCounts(list(columns_by_parameter)), columns, output)

    def compute_aggregates(self, *calls: MetricCall) -> DataFrame:
        """Return one row per group, with the keys and the output column of each of `calls`."""
        return group_by(self.frame, self.keys, calls, inspect_frame, BuiltinAggregates())

    def ensure_repeatable_input(self) -> None:
        """Make every scan of `frame` return the same rows, so that its results can be joined."""
        self.frame = ensure_repeatable(*inspect_frame(self.frame)).select(*self.frame.columns)

    def compute_table_metric(self, call: MetricCall, field_names: Sequence[str]) -> DataFrame:
        """Return the keys and `field_names` of a metric that has several rows per group."""
        return build_metric_table(self.frame, self.keys, call, inspect_frame, field_names)

    def project_output(self, result: DataFrame, column_sql: dict[str, str]) -> DataFrame:
        """Select the keys of `result` under the user's names, then `column_sql` (SQL by name)."""
        for name in self._key_names:
            if name.lower() in map(str.lower, column_sql):
                raise InputError(
                    f"the group column {name} has the same name as a result column. "
                    f"Rename the group column, as in by=F.col({name!r}).alias('group')."
                )
        return result.select(
            *(F.col(key).alias(name) for key, name in zip(self.keys, self._key_names, strict=True)),
            *(F.expr(sql).alias(name) for name, sql in column_sql.items()),
        )
