"""The expression operations that the NumPy and SQL back ends both implement.

A formula or a validation rule is written once, with `Ops` and Python's operators. `ArrayOps`
evaluates it on NumPy arrays, and `execution.sql.expressions` translates it to SQL. An undefined
value is NaN in NumPy and NULL in SQL. Aggregates ignore skipped rows.
"""

from abc import ABC, abstractmethod

import numpy as np

from sparkauc.core.kernels.types import Floats, Integers
from sparkauc.core.spec.values import Array, Value
from sparkauc.errors import InputError


class Ops[V: Value](ABC):
    """The operations of a formula beyond Python's operators, for one back end."""

    @abstractmethod
    def to_constant(self, number: float) -> V: ...

    @abstractmethod
    def where(self, condition: V, then: V | float, otherwise: V | float) -> V: ...

    @abstractmethod
    def to_indicator(self, condition: V) -> V:
        """Return 1.0 where `condition` is true, else 0.0."""

    @abstractmethod
    def maximum(self, value: V, floor: float) -> V: ...

    @abstractmethod
    def log(self, value: V) -> V: ...

    @abstractmethod
    def sqrt(self, value: V) -> V: ...

    @abstractmethod
    def nullify_unless(self, condition: V, value: V) -> V:
        """Return `value` where `condition` is true, else undefined."""

    @abstractmethod
    def sum(self, term: V | float) -> V:
        """Return the weighted sum of `term`, or undefined if there are no rows."""

    @abstractmethod
    def variance(self, term: V) -> V:
        """Return the weighted population variance of `term`, stable for a large mean."""

    @abstractmethod
    def has_multiple_values(self, term: V) -> V:
        """Return whether `term` has more than one distinct value."""

    @abstractmethod
    def is_fractional(self, value: V) -> V:
        """Return whether the finite `value` is not an integer."""

    @abstractmethod
    def raise_error_if(self, condition: V, message: str, value: V) -> V:
        """Raise InputError with `message` if `condition` is true, else return `value`."""

    @abstractmethod
    def count_skipped_rows(self) -> V:
        """Return the number of rows that are skipped for a NULL argument or a zero weight."""

    def has_matching_row(self, condition: V) -> V:
        """Return whether `condition` is true in any row."""
        return self.sum(self.to_indicator(condition)) > 0

    @abstractmethod
    def count(self, condition: V | None = None) -> V:
        """Return the unweighted number of rows that satisfy `condition`, or of all if None."""

    def try_divide(self, numerator: V, denominator: V) -> V:
        return self.nullify_unless(denominator != 0, numerator / denominator)

    def mean(self, term: V | float) -> V:
        # Rows with zero weight are skipped, so this cannot be 0/0.
        return self.sum(term) / self.sum(1.0)


class ArrayOps(Ops[Array]):
    """The NumPy back end of `Ops`."""

    def __init__(self, weight: Floats | float = 1.0, group_ids: Integers | None = None) -> None:
        """Aggregate all rows, or each group if the rows' zero-based `group_ids` are given."""
        self._weight, self._group_ids = weight, group_ids

    def to_constant(self, number: float) -> Array:
        return np.asarray(number)

    def where(self, condition: Array, then: Array | float, otherwise: Array | float) -> Array:
        return np.where(condition, then, otherwise)

    def to_indicator(self, condition: Array) -> Array:
        return np.asarray(condition, dtype=np.float64)

    def maximum(self, value: Array, floor: float) -> Array:
        return np.maximum(value, floor)

    def log(self, value: Array) -> Array:
        return np.log(value)

    def sqrt(self, value: Array) -> Array:
        return np.sqrt(value)

    def nullify_unless(self, condition: Array, value: Array) -> Array:
        return np.where(condition, value, np.nan)

    def sum(self, term: Array | float) -> Array:
        terms = self._weight * term
        if self._group_ids is None:
            return np.asarray(np.sum(terms))
        return np.bincount(self._group_ids, terms)

    def count(self, condition: Array | None = None) -> Array:
        unweighted_ops = ArrayOps(np.ones_like(self._weight), self._group_ids)
        return unweighted_ops.sum(1.0 if condition is None else condition)

    def count_skipped_rows(self) -> Array:
        return self.to_constant(0.0)  # `decode_rows` has dropped them.

    def variance(self, term: Array) -> Array:
        assert self._group_ids is None, "variance does not support group_ids"
        shifted = term - term[0]  # The shift makes the variance of a constant exactly zero.
        return self.mean(np.square(shifted - self.mean(shifted)))

    def has_multiple_values(self, term: Array) -> Array:
        assert self._group_ids is None, "has_multiple_values does not support group_ids"
        return np.asarray(np.min(term) != np.max(term))

    def is_fractional(self, value: Array) -> Array:
        return np.asarray(value % 1 != 0)

    def raise_error_if(self, condition: Array, message: str, value: Array) -> Array:
        if np.any(condition):
            raise InputError(message)
        return value


ARRAY_OPS = ArrayOps()
