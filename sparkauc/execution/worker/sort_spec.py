"""The description of a sort that the driver sends to the executors."""

from dataclasses import dataclass, field

from sparkauc.core.spec.operators import SortOperator, get_key_column_names

# The output column with each group's `count(*)`.
ROW_COUNT_COLUMN = "group_rows"
# The output field of a sort with each subgroup's label set.
LABEL_SET_FIELD = "label_set"
# All sort specs share one shuffle, so the bin ids of each start at a multiple of this.
BINS_PER_SORT_SPEC = 1 << 32


@dataclass(frozen=True)
class SortSpec:
    """A sort order and the operators that share it."""

    columns: dict[str, str]
    """The input column for `score`, `positive`, `weight` and each numeric payload field.

    `positive` is BOOLEAN, or a TINYINT label of -1, 0 or 1.
    """
    key_columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The input columns of each payload key."""
    operators: dict[str, SortOperator] = field(default_factory=dict)
    """The operators, by their call's output column."""

    @property
    def can_combine_ties(self) -> bool:
        return all(operator.can_combine_ties for operator in self.operators.values())

    @property
    def needs_weight_moments(self) -> bool:
        return any(operator.needs_weight_moments for operator in self.operators.values())

    @property
    def needs_group_statistics(self) -> bool:
        return any(operator.needs_group_statistics for operator in self.operators.values())

    @property
    def payload_names(self) -> list[str]:
        names = [name for name in self.columns if name not in ("score", "positive", "weight")]
        return names + [name for key in self.key_columns for name in get_key_column_names(key)]


def get_field_column(output: str, name: str) -> str:
    """Return the column of the intermediate field `name` of the call that computes `output`."""
    return f"{output}_{name}"
