"""The parameters of metrics: their accepted types, validators and error messages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any, Protocol

from sparkauc.core.spec.type_categories import CLASS_SCORES, NUMERIC, TEXT
from sparkauc.core.spec.values import ClassScores, Value, get_magnitude
from sparkauc.errors import InputError


class Validator(Protocol):
    """Returns whether each element of `value` is valid."""

    def __call__[V: Value](self, value: V, /) -> V: ...


class ClassScoresValidator(Protocol):
    """Returns whether each row's list of `scores` is valid."""

    def __call__[V: Value](self, scores: ClassScores[V], /) -> V: ...


@dataclass(frozen=True)
class Parameter:
    """A parameter whose argument is a column, and so may differ by row."""

    name: str
    requirement: str
    type_categories: frozenset[str] | None = NUMERIC
    """The accepted type categories, besides an untyped NULL. None accepts any, as a group key."""
    validator: Validator | None = None
    """The predicate for valid values, or None for an argument that is not decoded to a number.

    It must reject NaN, which is unordered in NumPy and greater than every number in Spark.
    An upper bound rejects it in both.
    """
    fix_hint: str = "Correct those rows, or make the value NULL to skip them."
    fields: tuple[str, ...] = ()
    """For a map argument: the keys whose values are decoded, each to a numeric field."""
    keyword_override: str = ""
    """The keyword of `evaluate` that binds to it, if that differs from `name`."""
    optional: bool = False
    skips_null_rows: bool = True
    """Whether a row in which it is NULL is skipped."""
    is_binary_label: bool = False
    """Whether the negative class is -1 or 0. A group must not contain all of -1, 0 and 1."""
    is_sort_key: bool = False
    """Whether rows are ordered by it, so that an integer must be exact as a double."""
    positives_only: bool = False
    """Whether it is read only in rows whose `label` is positive. In the others it is 0."""
    is_class_scores: bool = False
    """Whether it is decoded to `ClassScores`, a list with one number per class."""
    class_scores_validator: ClassScoresValidator | None = None
    """Which lists of class scores are valid. By default, `validator` checks each list's maximum."""
    is_validated: bool = True
    """Whether the validators apply. If not, the argument is only decoded."""
    is_class_index: bool = False
    """Whether it must also be less than the length of the preceding class scores argument."""
    example: float | None = None
    """If the argument is usually a literal: a value for tests and benchmarks."""

    @property
    def keyword(self) -> str:
        return self.keyword_override or self.name

    @property
    def is_key(self) -> bool:
        return self.type_categories is None

    @property
    def is_item_list(self) -> bool:
        return self.validator is None and not self.is_key

    def with_name(self, name: str, keyword: str = "") -> Parameter:
        return replace(self, name=name, keyword_override=keyword or self.keyword)

    def get_error_message_parts(self) -> tuple[str, str]:
        """Return the prefix and suffix that surround an invalid value in the error message."""
        return f"{self.name} must be {self.requirement}, but got ", f". {self.fix_hint}"

    def format_nan_error(self, source_text: str | None = None) -> str:
        """Return the error message for NaN. `source_text` is the argument's SQL, if known."""
        rows = f"some rows of {source_text}" if source_text else "some rows"
        expression = source_text or self.name
        return (
            f"{self.name} is NaN in {rows}. Correct them, filter them out with "
            f"NOT isnan({expression}), or skip them with nanvl({expression}, NULL)."
        )


@dataclass(frozen=True)
class ConstantParameter:
    """A parameter whose argument is constant within a group."""

    name: str
    requirement: str
    validator: Callable[[Any], bool]
    parser: Callable[[str], Any] = float
    type_categories: frozenset[str] | None = NUMERIC
    default: Any = None
    optional: bool = False
    example: object = None
    """A value for tests and benchmarks."""

    @property
    def keyword(self) -> str:
        return self.name

    def parse_value(self, argument: object) -> Any:
        try:
            value = self.parser(str(argument))
            if argument is not None and self.validator(value):
                return value
        except InputError:
            raise
        except ValueError:
            pass
        argument_text = "NULL" if argument is None else argument
        raise InputError(f"{self.name} must be {self.requirement}, but got {argument_text}.")


def is_number[V: Value](value: V) -> V:
    return get_magnitude(value) <= inf


def is_finite[V: Value](value: V) -> V:
    return get_magnitude(value) < inf


def is_finite_nonnegative[V: Value](value: V) -> V:
    return (value >= 0) & (value < inf)


def is_valid_weight[V: Value](value: V) -> V:
    # Within these bounds, sums of products of two or three weights neither overflow nor underflow.
    return ((value >= 1e-100) & (value <= 1e100)) | (value == 0)


def _is_binary_label[V: Value](value: V) -> V:
    # Arithmetic rather than three comparisons: labels are random, so branches mispredict.
    return get_magnitude(value) * (get_magnitude(value) - 1) == 0


def clamp_label[V: Value](label: V) -> V:
    """Map a `label` of -1 to 0 without branching. Values from 0 to 1 are unchanged."""
    return (label + get_magnitude(label)) * 0.5


_SCORE_TYPE_CATEGORIES = NUMERIC | CLASS_SCORES
_LABEL_TYPE_CATEGORIES = NUMERIC | {"boolean"}
_LABEL_FIX_HINT = (
    "Say which value is the positive class, as in label = 'Poor' or label = 1, and check the "
    "order of the arguments: the score comes before the label."
)

SCORE = Parameter("score", "a number", _SCORE_TYPE_CATEGORIES, is_number, is_sort_key=True)
PROB = Parameter(
    "prob",
    "a probability from 0 to 1",
    _SCORE_TYPE_CATEGORIES,
    lambda value: (value >= 0) & (value <= 1),
    "Turn a logit into a probability with 1 / (1 + exp(-score)), and divide a percentage by 100.",
    keyword_override="score",
)
LABEL = Parameter(
    "label",
    "a label: BOOLEAN, 0/1 or -1/1",
    _LABEL_TYPE_CATEGORIES,
    _is_binary_label,
    _LABEL_FIX_HINT,
    is_binary_label=True,
)
SOFT_LABEL = replace(
    LABEL,
    requirement="a label: BOOLEAN, -1/1, or from 0 to 1",
    validator=lambda value: _is_binary_label(value) | ((value > 0) & (value < 1)),
)
WEIGHT = Parameter(
    "weight", "zero, or from 1e-100 to 1e100", validator=is_valid_weight, optional=True
)
THRESHOLD = Parameter("threshold", "a number", validator=is_number, example=0.5)
BETA = Parameter("beta", "finite and not negative", validator=is_finite_nonnegative, example=2.0)
CLICK_VALUE = replace(BETA, name="click_value", example=3.0, positives_only=True)
IMPRESSION_COST = replace(BETA, name="impression_cost", example=0.25)


def make_key_parameter(name: str) -> Parameter:
    """Create a grouping key parameter, which accepts any type. NULL is a group of its own."""
    return Parameter(name, "a value to group by", type_categories=None, skips_null_rows=False)


def make_choice_parameter(name: str, choices: Sequence[str]) -> ConstantParameter:
    """Create an optional string parameter that accepts `choices` and defaults to the first."""
    requirement = f"one of {', '.join(map(repr, choices))}"
    return ConstantParameter(
        name, requirement, choices.__contains__, str, TEXT, choices[0], optional=True
    )
