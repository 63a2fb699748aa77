"""The validation rules: how arguments are decoded, and which rows are skipped or rejected.

The rules are written once, against `ArgumentDecoder`. `execution.sql.decoder` translates them to
SQL, and `arrow_reader` evaluates them on Arrow columns.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

from sparkauc.core.kernels.segments import EXACT_INTEGER_LIMIT
from sparkauc.core.spec.ops import Ops
from sparkauc.core.spec.parameters import Parameter, Validator
from sparkauc.core.spec.row import Field, Row
from sparkauc.core.spec.type_categories import CLASS_SCORES, VECTOR
from sparkauc.core.spec.values import ClassScores, GroupKey, Value, get_magnitude

# The patterns contain no backslash, so Arrow and Spark parse them alike under any configuration.
_WHITESPACE_PATTERN = "[ \t\r\n]*"
_NUMBER_PATTERN = (
    f"(?i)^{_WHITESPACE_PATTERN}"
    "[+-]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]+)?|inf|infinity)"
    f"{_WHITESPACE_PATTERN}$"
)
SCORE_LENGTH_MESSAGE = (
    "a score that is a Vector or an array must have length 2, as a binary classifier's does. For "
    "more classes use multiclass_auc, multiclass_logloss, multiclass_f1, top_k_accuracy or "
    "sparkauc.class_report."
)
# The size of a confusion matrix is quadratic in the class count.
MAX_CLASS_COUNT = 2000
CLASS_COUNT_MESSAGE = (
    f"there must be a score for each of 2 to {MAX_CLASS_COUNT:,} classes. For more, give the best "
    "classes of each row to hitrate or mrr, as a ranked list."
)
_INEXACT_SCORE_MESSAGE = (
    "scores are compared as DOUBLE, in which integers of 2^53 or more can tie. Subtract an offset "
    "from the score, or accept the rounding with double(score)."
)
# An error message truncates a value to this many characters.
MAX_MESSAGE_VALUE_LENGTH = 200


class ArgumentDecoder[TypedColumn, V: Value](ABC):
    """The operations on typed columns that the rules use. NULL decodes to an undefined value."""

    ops: Ops[V]

    @abstractmethod
    def get_type_category(self, column: TypedColumn) -> str: ...

    @abstractmethod
    def is_wide_integer(self, column: TypedColumn) -> bool:
        """Return whether `column` has an integral type whose range reaches 2^53."""

    @abstractmethod
    def is_null(self, column: TypedColumn) -> V: ...

    @abstractmethod
    def cast_to_double(self, column: TypedColumn) -> V:
        """Cast a boolean or numeric `column` to double."""

    @abstractmethod
    def parse_double(self, text: TypedColumn, pattern: str) -> V:
        """Parse `text` as a double where it matches `pattern`, and return NaN elsewhere."""

    @abstractmethod
    def get_field(self, column: TypedColumn, name: str) -> TypedColumn:
        """Return the field `name` of a map, struct or Vector `column`, or NULL if it is absent."""

    @abstractmethod
    def get_array_size(self, array: TypedColumn) -> V: ...

    @abstractmethod
    def get_element(self, array: TypedColumn, index: int) -> TypedColumn:
        """Return the element of `array` at `index`, or NULL if `index` is out of range."""

    @abstractmethod
    def to_group_key(self, column: TypedColumn) -> GroupKey[V]: ...

    @abstractmethod
    def to_number_lists(self, column: TypedColumn) -> ClassScores[V]:
        """Decode an array or Vector `column` to class scores.

        A sparse Vector is densified. One that is longer than `MAX_CLASS_COUNT` yields no scores.
        """

    @abstractmethod
    def to_raw_value(self, column: TypedColumn) -> V:
        """Return an array `column` undecoded, as the input of an operator."""

    def bind_subexpression(self, number: V, column: TypedColumn) -> V:
        """Mark `number`, which is decoded from `column`, as a common subexpression."""
        return number


@dataclass(frozen=True)
class RowConstraint[TypedColumn, V: Value]:
    """A predicate that every row must satisfy, unless the row is skipped."""

    is_valid: V
    parameter: Parameter
    column: TypedColumn
    decoded_value: V | None = None
    """The number that was decoded from `column`."""
    may_be_nan: bool = False
    """Whether a NaN in `decoded_value` comes from the input, and not from a parse failure."""
    message: str | None = None
    """Overrides the error message of `parameter`, which includes the invalid value."""


@dataclass(frozen=True)
class DecodedArguments[TypedColumn, V: Value]:
    """The decoded columns of one call, and the constraints that its rows must meet."""

    row: Row[V]
    """It has a `weight` field only if the call has a `weight` argument."""
    is_skipped: V
    constraints: list[RowConstraint[TypedColumn, V]]
    binary_labels: list[V]
    """The binary labels that could have three values in a group: see `label_sets`."""


def decode_arguments[TypedColumn, V: Value](
    decoder: ArgumentDecoder[TypedColumn, V], arguments: Mapping[Parameter, TypedColumn]
) -> DecodedArguments[TypedColumn, V]:
    """Decode `arguments`, which must be in parameter order. The constraints keep that order."""
    builder = _DecodedArgumentsBuilder(decoder)
    for parameter, column in arguments.items():
        builder.add_argument(parameter, column)
    return builder.build_result()


class _DecodedArgumentsBuilder[TypedColumn, V: Value]:
    """Accumulates the fields, skip conditions and constraints of one call's arguments."""

    _class_count: V
    """Set by the class scores argument, which precedes any class index argument."""

    def __init__(self, decoder: ArgumentDecoder[TypedColumn, V]) -> None:
        self._decoder = decoder
        self._row = Row[V]()
        self._skip_conditions: list[V] = []
        self._constraints: list[RowConstraint[TypedColumn, V]] = []
        self._binary_labels: list[V] = []

    def add_argument(self, parameter: Parameter, column: TypedColumn) -> None:
        self._skip_null_rows(parameter, column)
        if parameter.is_key:
            self._add_field(parameter.name, self._decoder.to_group_key(column))
        elif parameter.validator is None:
            self._add_field(parameter.name, self._decoder.to_raw_value(column))
        elif parameter.is_class_scores:
            self._add_class_scores(parameter, column, parameter.validator)
        else:
            self._add_numeric_argument(parameter, column, parameter.validator)

    def build_result(self) -> DecodedArguments[TypedColumn, V]:
        is_skipped = reduce(operator.or_, self._skip_conditions)
        return DecodedArguments(self._row, is_skipped, self._constraints, self._binary_labels)

    def _skip_null_rows(self, parameter: Parameter, column: TypedColumn) -> None:
        if parameter.positives_only:
            self._skip_conditions.append(self._decoder.is_null(column) & (self._row.label == 1))
        elif parameter.skips_null_rows:
            self._skip_conditions.append(self._decoder.is_null(column))

    def _add_class_scores(
        self, parameter: Parameter, column: TypedColumn, validator: Validator
    ) -> None:
        scores = self._decoder.to_number_lists(column)
        self._add_field(parameter.name, scores)
        self._skip_conditions.append(scores.has_null())
        self._class_count = scores.size()
        is_in_range = (self._class_count >= 2) & (self._class_count <= MAX_CLASS_COUNT)
        self._add_constraint(is_in_range, parameter, column, CLASS_COUNT_MESSAGE)
        if parameter.is_validated:
            list_validator = parameter.class_scores_validator
            is_valid = list_validator(scores) if list_validator else validator(scores.max())
            self._add_constraint(is_valid, parameter, column)

    def _add_numeric_argument(
        self, parameter: Parameter, column: TypedColumn, validator: Validator
    ) -> None:
        """Decode `column` to one numeric field, or to one for each of `parameter.fields`."""
        type_category = self._decoder.get_type_category(column)
        if type_category in CLASS_SCORES:
            self._require_two_classes(parameter, column)
        may_be_nan = type_category == "fraction" or type_category in CLASS_SCORES
        map_values = {name: self._decoder.get_field(column, name) for name in parameter.fields}
        for name, source in (map_values or {parameter.name: column}).items():
            value = self._decoder.bind_subexpression(decode_number(self._decoder, source), column)
            if parameter.positives_only:
                value = self._decoder.ops.where(self._row.label == 1, value, 0.0)
            self._add_field(name, value)
            if parameter.is_binary_label and type_category != "boolean":
                self._binary_labels.append(value)
            if parameter.is_sort_key and self._decoder.is_wide_integer(column):
                is_exact = get_magnitude(value) < EXACT_INTEGER_LIMIT
                self._add_constraint(is_exact, parameter, column, _INEXACT_SCORE_MESSAGE)
            if parameter.is_validated:
                is_valid = validator(value)
                if parameter.is_class_index:
                    is_valid = is_valid & (value < self._class_count)
                constraint = RowConstraint(is_valid, parameter, column, value, may_be_nan)
                self._constraints.append(constraint)
        if parameter.name == "weight":
            self._skip_conditions.append(self._row.weight == 0)

    def _require_two_classes(self, parameter: Parameter, column: TypedColumn) -> None:
        """Require length 2 of an array or Vector `column`. Skip rows whose element 1 is NULL."""
        has_two_classes = get_class_count(self._decoder, column) == 2
        self._add_constraint(has_two_classes, parameter, column, SCORE_LENGTH_MESSAGE)
        if self._decoder.get_type_category(column) != VECTOR:
            is_score_null = self._decoder.is_null(self._decoder.get_element(column, 1))
            self._skip_conditions.append(has_two_classes & is_score_null)

    def _add_field(self, name: str, field: Field[V]) -> None:
        self._row = self._row.with_fields(**{name: field})

    def _add_constraint(
        self, is_valid: V, parameter: Parameter, column: TypedColumn, message: str | None = None
    ) -> None:
        self._constraints.append(RowConstraint(is_valid, parameter, column, message=message))


def decode_number[TypedColumn, V: Value](
    decoder: ArgumentDecoder[TypedColumn, V], column: TypedColumn
) -> V:
    """Decode `column` to a double. Non-numeric text becomes NaN, which every validator rejects."""
    type_category = decoder.get_type_category(column)
    if type_category in CLASS_SCORES:
        return get_class_score(decoder, column, 1)
    if type_category == "text":
        return decoder.parse_double(column, _NUMBER_PATTERN)
    return decoder.cast_to_double(column)


def get_class_count[TypedColumn, V: Value](
    decoder: ArgumentDecoder[TypedColumn, V], scores: TypedColumn
) -> V:
    if decoder.get_type_category(scores) != VECTOR:
        return decoder.get_array_size(scores)
    values, sparse_size = decoder.get_field(scores, "values"), decoder.get_field(scores, "size")
    return decoder.ops.where(
        _is_dense(decoder, scores),
        decoder.get_array_size(values),
        decoder.cast_to_double(sparse_size),
    )


def get_class_score[TypedColumn, V: Value](
    decoder: ArgumentDecoder[TypedColumn, V], scores: TypedColumn, index: int
) -> V:
    """Return the element at `index` of `scores`, an array or a Vector of length 2."""

    def get_double(array: TypedColumn, element_index: int) -> V:
        return decoder.cast_to_double(decoder.get_element(array, element_index))

    if decoder.get_type_category(scores) != VECTOR:
        return get_double(scores, index)
    where = decoder.ops.where
    indices, values = decoder.get_field(scores, "indices"), decoder.get_field(scores, "values")
    second_entry_or_zero = where(get_double(indices, 1) == index, get_double(values, 1), 0.0)
    sparse_score = where(
        get_double(indices, 0) == index, get_double(values, 0), second_entry_or_zero
    )
    return where(_is_dense(decoder, scores), get_double(values, index), sparse_score)


def _is_dense[TypedColumn, V: Value](
    decoder: ArgumentDecoder[TypedColumn, V], vector: TypedColumn
) -> V:
    return decoder.cast_to_double(decoder.get_field(vector, "type")) == 1
