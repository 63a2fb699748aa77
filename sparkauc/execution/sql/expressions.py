"""Compiles formulas to SQL text. One parse is far cheaper than a py4j call per operator."""

import math
import re
from collections.abc import Callable, Iterable, Mapping

from sparkauc.core.spec.label_sets import THREE_LABELS_MASK, THREE_LABELS_MESSAGE
from sparkauc.core.spec.ops import Ops
from sparkauc.core.spec.row import Row
from sparkauc.errors import InputError


def to_sql(value: Sql | float | str) -> str:
    if isinstance(value, Sql):
        return value.text
    if isinstance(value, str):
        # The session's configuration decides how a literal with these characters is parsed.
        escaped = re.sub(r"['\\$]", lambda match: f"' || chr({ord(match[0])}) || '", value)
        return f"('{escaped}')"
    return f"{float(value)!r}D" if math.isfinite(value) else f"double('{value}')"


def quote_identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _make_binary_operator(
    symbol: str, reflected: bool = False
) -> Callable[[Sql, Sql | float], Sql]:
    def apply_operator(self: Sql, other: Sql | float) -> Sql:
        left, right = (other, self) if reflected else (self, other)
        return Sql(f"({to_sql(left)} {symbol} {to_sql(right)})")

    return apply_operator


class Sql:
    """A SQL expression that overloads Python's operators.

    `is_integral` marks the cast of an integer or boolean column. `is_unit_weight` marks the weight
    of a call without a `weight` argument.
    """

    def __init__(self, text: str, is_integral: bool = False, is_unit_weight: bool = False) -> None:
        self.text, self.is_integral, self.is_unit_weight = text, is_integral, is_unit_weight

    __add__ = _make_binary_operator("+")
    __radd__ = _make_binary_operator("+", reflected=True)
    __sub__ = _make_binary_operator("-")
    __rsub__ = _make_binary_operator("-", reflected=True)
    __mul__ = _make_binary_operator("*")
    __rmul__ = _make_binary_operator("*", reflected=True)
    __truediv__ = _make_binary_operator("/")
    __rtruediv__ = _make_binary_operator("/", reflected=True)
    __mod__ = _make_binary_operator("%")
    __lt__ = _make_binary_operator("<")
    __le__ = _make_binary_operator("<=")
    __gt__ = _make_binary_operator(">")
    __ge__ = _make_binary_operator(">=")
    __and__ = _make_binary_operator("AND")
    __or__ = _make_binary_operator("OR")
    __eq__ = _make_binary_operator("=")  # type: ignore[assignment]
    __ne__ = _make_binary_operator("!=")  # type: ignore[assignment]

    def __abs__(self) -> Sql:
        return build_call("abs", self)

    def __invert__(self) -> Sql:
        return Sql(f"(NOT {self.text})")

    def __bool__(self) -> bool:
        raise TypeError("a formula must use &, | and ops.where instead of `and`, `or` and `if`")


_FALSE = Sql("false")
_ONE = Sql(to_sql(1.0))


def build_call(function: str, *arguments: Sql | float | str) -> Sql:
    return Sql(f"{function}({', '.join(map(to_sql, arguments))})")


class SqlOps(Ops[Sql]):
    """Formula operations that build SQL, in which an undefined value is NULL.

    `weight` is NULL in skipped rows. An `over_clause` makes each aggregate a window function.
    """

    def __init__(self, weight: Sql = _ONE, over_clause: str = "") -> None:
        self.weight, self._over_clause = weight, over_clause

    def _call_aggregate(self, function: str, *terms: Sql) -> Sql:
        return Sql(f"{build_call(function, *terms).text} {self._over_clause}".rstrip())

    def to_constant(self, number: float) -> Sql:
        return Sql(to_sql(number))

    def where(self, condition: Sql, then: Sql | float, otherwise: Sql | float) -> Sql:
        return build_call("if", condition, then, otherwise)

    def to_indicator(self, condition: Sql) -> Sql:
        return build_call("double", condition)

    def maximum(self, value: Sql, floor: float) -> Sql:
        return build_call("greatest", value, floor)

    def log(self, value: Sql) -> Sql:
        return build_call("ln", value)

    def sqrt(self, value: Sql) -> Sql:
        return build_call("sqrt", value)

    def nullify_unless(self, condition: Sql, value: Sql) -> Sql:
        return Sql(f"CASE WHEN {to_sql(condition)} THEN {to_sql(value)} END")

    def sum(self, term: Sql | float) -> Sql:
        # The weight comes first, so that Spark does not evaluate `term` in a skipped row.
        return self._call_aggregate("sum", self.weight * term)

    def count(self, condition: Sql | None = None) -> Sql:
        counted = self.weight if condition is None else self.nullify_unless(condition, self.weight)
        return self._call_aggregate("count", counted)

    def count_skipped_rows(self) -> Sql:
        return self._call_aggregate("count", Sql("*")) - self.count()

    def variance(self, term: Sql) -> Sql:
        if self.weight.is_unit_weight:
            return self._call_aggregate("var_pop", self.weight * term)
        # Spark has no weighted variance, and sums of squares cancel far from zero. Its covariance
        # is accurate there, and E[w] var(x) = cov(w x, x) - mean(x) cov(w, x).
        term_covariance = self._call_aggregate("covar_pop", self.weight * term, term)
        weight_covariance = self._call_aggregate("covar_pop", self.weight, term)
        mean_weight = self._call_aggregate("avg", self.weight)
        return (term_covariance - self.mean(term) * weight_covariance) / mean_weight

    def has_multiple_values(self, term: Sql) -> Sql:
        counted = self.nullify_unless(self.weight > 0, term)
        return self._call_aggregate("min", counted) != self._call_aggregate("max", counted)

    def is_fractional(self, value: Sql) -> Sql:
        # Spark folds a constant false, so integer and boolean labels cost no check.
        return _FALSE if value.is_integral else value != build_call("rint", value)

    def has_matching_row(self, condition: Sql) -> Sql:
        return _FALSE if condition is _FALSE else super().has_matching_row(condition)

    def reject_three_labels(self, label_set: Sql, value: Sql) -> Sql:
        """Return `value`, or raise if a group's union of `label_set` has all three labels."""
        combined = self._call_aggregate(
            "bit_or", self.nullify_unless(build_call("isnotnull", self.weight), label_set)
        )
        return self.raise_error_if(combined == THREE_LABELS_MASK, THREE_LABELS_MESSAGE, value)

    def check_labels(self, labels: Iterable[Sql], value: str) -> str:
        """Return SQL for the aggregate `value` that raises if one of `labels` has three values."""
        checked = Sql(value)
        for label in labels:
            checked = self.reject_three_labels(Sql(f"shiftleft(1, int({label.text}) + 1)"), checked)
        return checked.text

    def raise_error_if(self, condition: Sql, message: str, value: Sql) -> Sql:
        error = build_call("raise_error", str(InputError(message)))
        return build_call("if", condition, error, value)


def build_row_weight(decoded: Row[Sql]) -> Sql:
    """Return the `weight` argument in `decoded`, or 1 for a call that has none."""
    return decoded.weight if "weight" in decoded else _ONE


def result_to_sql(result: Sql | Mapping[str, Sql]) -> str:
    """Return SQL for `result`: a number, or a map that is NULL if its first field is."""
    if not isinstance(result, Mapping):
        return to_sql(result)
    entries = build_call("map", *(part for entry in result.items() for part in entry))
    return f"CASE WHEN {to_sql(next(iter(result.values())))} IS NOT NULL THEN {entries.text} END"
