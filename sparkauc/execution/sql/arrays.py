"""SQL expressions for an array of numbers per row, with the interface of `NumberLists`."""

from copy import copy
from typing import Self

from sparkauc.core.spec.validation import MAX_CLASS_COUNT
from sparkauc.execution.sql.expressions import Sql, build_call

_MAX_UNROLLED_LENGTH = 12


class SqlArray(Sql):
    """An ARRAY<DOUBLE>."""

    def with_text(self, text: str) -> Self:
        """Return a copy that reads the array from `text`, such as a column that holds it."""
        copied = copy(self)
        copied.text = text
        return copied

    def has_null(self) -> Sql:
        # Unlike a lambda, this is compiled. It is NULL if the array has a NULL and no NaN.
        return Sql(f"(array_contains({self.text}, double('nan')) IS NULL)")

    def size(self) -> Sql:
        return build_call("double", build_call("array_size", self))

    def get_element(self, index: Sql) -> Sql:
        return build_call("get", self, _cast_to_int(index))

    def sum(self) -> Sql:
        # The unrolled sum of a short array takes a fraction of the time of a lambda.
        terms = " + ".join(
            f"coalesce(get({self.text}, {index}), 0D)" for index in range(_MAX_UNROLLED_LENGTH)
        )
        add = Sql("(sparkauc_a, sparkauc_b) -> sparkauc_a + sparkauc_b")
        is_short = self.size() <= _MAX_UNROLLED_LENGTH
        return build_call("if", is_short, Sql(terms), build_call("aggregate", self, 0.0, add))

    def min(self) -> Sql:
        return build_call("array_min", self)

    def max(self) -> Sql:
        return build_call("array_max", self)

    def argmax(self) -> Sql:
        return build_call("double", build_call("array_position", self, self.max())) - 1

    def count_above(self, value: Sql) -> Sql:
        above = build_call("filter", self, Sql(f"sparkauc_a -> sparkauc_a > {value.text}"))
        return SqlArray(above.text).size()

    def count_equal(self, value: Sql) -> Sql:
        return self.size() - SqlArray(build_call("array_remove", self, value).text).size()


class SqlVector(SqlArray):
    """A dense or sparse Vector, whose `text` converts it to a dense array.

    The methods that validation uses read the stored values instead. Spark would inline the
    conversion into every constraint, which is slow even if every row is dense.
    """

    def __init__(self, vector_type: str, size: str, indices: str, values: str) -> None:
        previous_index = f"coalesce(get({indices}, sparkauc_offset - 1), -1)"
        zeros_before = f"array_repeat(0D, sparkauc_index - {previous_index} - 1)"
        padded_value = f"concat({zeros_before}, array({values}[sparkauc_offset]))"
        stored = f"transform({indices}, (sparkauc_index, sparkauc_offset) -> {padded_value})"
        zeros_after = f"array_repeat(0D, {size} - coalesce(array_max({indices}), -1) - 1)"
        sparse = (
            f"if({size} > {MAX_CLASS_COUNT}, array(), concat(flatten({stored}), {zeros_after}))"
        )
        super().__init__(f"if({vector_type} = 1, {values}, {sparse})")
        self._is_dense = Sql(f"({vector_type} = 1)")
        self._declared_size = Sql(f"double({size})")
        self._indices, self._stored_values = Sql(indices), SqlArray(values)

    def has_null(self) -> Sql:
        return self._stored_values.has_null()

    def size(self) -> Sql:
        return build_call("if", self._is_dense, self._stored_values.size(), self._declared_size)

    def get_element(self, index: Sql) -> Sql:
        sparse_index = build_call("array_position", self._indices, _cast_to_int(index)) - 1
        stored_index = build_call("if", self._is_dense, index, sparse_index)
        return build_call("coalesce", self._stored_values.get_element(stored_index), 0.0)

    def sum(self) -> Sql:
        return self._stored_values.sum()

    def min(self) -> Sql:
        return build_call("least", self._stored_values.min(), self._get_implicit_zero())

    def max(self) -> Sql:
        return build_call("greatest", self._stored_values.max(), self._get_implicit_zero())

    def _get_implicit_zero(self) -> Sql:
        return build_call("if", self.size() > self._stored_values.size(), 0.0, Sql("NULL"))


def _cast_to_int(number: Sql) -> Sql:
    return Sql(f"try_cast({number.text} AS INT)")
