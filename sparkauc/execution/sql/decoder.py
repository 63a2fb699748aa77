"""Decodes and validates arguments as SQL expressions."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkauc.core.spec.type_categories import VECTOR, VECTOR_FIELDS
from sparkauc.core.spec.validation import MAX_MESSAGE_VALUE_LENGTH, ArgumentDecoder, RowConstraint
from sparkauc.core.spec.values import GroupKey
from sparkauc.errors import InputError
from sparkauc.execution.sql.arrays import SqlArray, SqlVector
from sparkauc.execution.sql.expressions import Sql, SqlOps, build_call, to_sql
from sparkauc.execution.sql.type_categories import get_type_category

# Repeating such a cast is faster than a projection of its own.
_CHEAP_CAST_TYPES = T.BooleanType, T.IntegralType, T.FloatType, T.DoubleType, T.NullType


@dataclass(frozen=True)
class TypedSql:
    """A SQL expression and its Spark data type."""

    text: str
    data_type: T.DataType


class Projection:
    """New columns for one `select`. Equal expressions become one column."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._names_by_expression: dict[str, str] = {}

    def add_expression(self, expression: str) -> Sql:
        new_name = f"{self._prefix}{len(self._names_by_expression)}"
        return Sql(self._names_by_expression.setdefault(expression, new_name))

    def append_columns(self, frame: DataFrame) -> DataFrame:
        added = [f"{sql} AS {name}" for sql, name in self._names_by_expression.items()]
        return frame.selectExpr("*", *added) if added else frame


class ExpressionDecoder(ArgumentDecoder[TypedSql, Sql]):
    """Decodes arguments to self-contained SQL expressions."""

    ops = SqlOps()

    def get_type_category(self, column: TypedSql) -> str:
        return get_type_category(column.data_type)

    def is_wide_integer(self, column: TypedSql) -> bool:
        if isinstance(column.data_type, T.DecimalType):
            return column.data_type.scale == 0 and column.data_type.precision > 15
        return column.data_type == T.LongType()

    def is_null(self, column: TypedSql) -> Sql:
        return Sql(f"({column.text} IS NULL)")

    def cast_to_double(self, column: TypedSql) -> Sql:
        is_integral = self.get_type_category(column) in ("integer", "boolean")
        return Sql(f"double({column.text})", is_integral=is_integral)

    def parse_double(self, text: TypedSql, pattern: str) -> Sql:
        # The cast removes any collation, which RLIKE does not support.
        matches = f"string(binary({text.text})) RLIKE {to_sql(pattern)}"
        return Sql(f"if({matches}, try_cast({text.text} AS DOUBLE), double('nan'))")

    def get_field(self, column: TypedSql, name: str) -> TypedSql:
        data_type = column.data_type
        if isinstance(data_type, T.MapType):
            return TypedSql(f"try_element_at({column.text}, {to_sql(name)})", data_type.valueType)
        if isinstance(data_type, T.StructType) and name in data_type.names:
            return TypedSql(f"{column.text}[{to_sql(name)}]", data_type[name].dataType)
        return TypedSql("NULL", T.NullType())

    def get_array_size(self, array: TypedSql) -> Sql:
        return Sql(f"array_size({array.text})")

    def get_element(self, array: TypedSql, index: int) -> TypedSql:
        assert isinstance(array.data_type, T.ArrayType)
        return TypedSql(f"get({array.text}, {index})", array.data_type.elementType)

    def to_group_key(self, column: TypedSql) -> GroupKey[Sql]:
        return GroupKey([Sql(column.text)])

    def to_number_lists(self, column: TypedSql) -> SqlArray:
        if self.get_type_category(column) != VECTOR:
            return SqlArray(f"CAST({column.text} AS ARRAY<DOUBLE>)")
        return SqlVector(*(self.get_field(column, name).text for name in VECTOR_FIELDS))

    def to_raw_value(self, column: TypedSql) -> Sql:
        return Sql(column.text)


class FrameDecoder(ExpressionDecoder):
    """A decoder for the columns of `frame`, which projects subexpressions as new columns."""

    def __init__(self, frame: DataFrame) -> None:
        self._frame = frame
        self._types = {field.name: field.dataType for field in frame.schema}
        self._projection = Projection("number")

    def build_frame(self) -> DataFrame:
        """Return the frame with the columns that the expressions decoded so far reference."""
        return self._projection.append_columns(self._frame)

    def resolve_column(self, name: str) -> TypedSql:
        data_type = self._types[name]
        if isinstance(data_type, T.UserDefinedType) and get_type_category(data_type) == VECTOR:
            # `unwrap_udt` has no SQL function.
            self._frame = self._frame.withColumn(f"{name}_struct", F.unwrap_udt(F.col(name)))
            return TypedSql(f"{name}_struct", data_type.sqlType())
        return TypedSql(name, data_type)

    def to_number_lists(self, column: TypedSql) -> SqlArray:
        lists = super().to_number_lists(column)
        return lists.with_text(self._projection.add_expression(lists.text).text)

    def bind_subexpression(self, number: Sql, column: TypedSql) -> Sql:
        is_cheap = isinstance(column.data_type, _CHEAP_CAST_TYPES)
        return number if is_cheap else self._projection.add_expression(number.text)


def build_error_message_sql(
    constraint: RowConstraint[TypedSql, Sql], source_text: str | None
) -> str:
    """Return SQL for the error message of `constraint`. `source_text` is the user's argument."""
    if constraint.message:
        return to_sql(str(InputError(constraint.message)))
    prefix, suffix = constraint.parameter.get_error_message_parts()
    value = Sql(f"left(string({constraint.column.text}), {MAX_MESSAGE_VALUE_LENGTH})")
    message = build_call("concat", str(InputError(prefix)), value, suffix)
    if constraint.may_be_nan and constraint.decoded_value is not None:
        nan_message = str(InputError(constraint.parameter.format_nan_error(source_text)))
        message = build_call(
            "if", build_call("isnan", constraint.decoded_value), nan_message, message
        )
    return message.text
