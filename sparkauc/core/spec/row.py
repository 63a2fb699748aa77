"""The named columns that one operator passes to the next."""

from collections.abc import Iterable
from typing import cast

from sparkauc.core.spec.values import ClassScores, GroupKey, Value

type Field[V: Value] = V | GroupKey[V] | ClassScores[V]


class _ArgumentField:
    """Gives `Row` a typed attribute for the numeric argument of the same name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__[V: Value](self, row: Row[V], owner: type) -> V:
        return row[self._name]


class Row[V: Value]:
    """An immutable set of columns of equal length. A formula reads it as if it were one row.

    A metric's first operator gets the call's arguments, under the names of their parameters. Later
    operators get the output of the one before. Common arguments are attributes, and any other
    numeric field is `row[name]`.
    """

    score = _ArgumentField()
    label = _ArgumentField()
    weight = _ArgumentField()
    prob = _ArgumentField()
    threshold = _ArgumentField()
    beta = _ArgumentField()
    click_value = _ArgumentField()
    impression_cost = _ArgumentField()
    predicted = _ArgumentField()
    actual = _ArgumentField()
    k = _ArgumentField()
    score_a = _ArgumentField()
    score_b = _ArgumentField()

    def __init__(self, **fields: Field[V]) -> None:
        self.fields: frozendict[str, Field[V]] = frozendict(fields)

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    def __getitem__(self, name: str) -> V:
        return cast("V", self.fields[name])

    def get_class_scores(self, name: str) -> ClassScores[V]:
        return cast("ClassScores[V]", self.fields[name])

    def get_group_keys(self) -> dict[str, GroupKey[V]]:
        return {name: field for name, field in self.fields.items() if isinstance(field, GroupKey)}

    def get_key_columns(self, names: Iterable[str]) -> list[V]:
        """Return the columns to group by for `names`, each a group key or a numeric field."""
        keys = self.get_group_keys()
        return [column for name in names for column in keys.get(name, (self[name],))]

    def select_fields(self, names: Iterable[str]) -> Row[V]:
        return Row(**{name: self.fields[name] for name in names})

    def with_fields(self, **fields: Field[V]) -> Row[V]:
        """Return a copy in which `fields` are added or replaced."""
        return Row(**{**self.fields, **fields})
