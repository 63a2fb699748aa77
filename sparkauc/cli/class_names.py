"""Infers which label value each score of a multiclass model belongs to."""

import re
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import takewhile
from typing import NamedTuple

from sparkauc.errors import InputError

type ClassKey = float | str


class ClassNames(NamedTuple):
    """The correspondence between the scores of a multiclass model and the label values."""

    labels: list[str]
    """The label value of each score, in the order of the scores."""
    is_positional: bool = False
    """Whether the labels were matched by position and not by name."""


def normalize_label(value: str) -> ClassKey:
    """Return one key for all spellings of a label: Yes and yes, or 1, 1.0 and true."""
    text = value.strip().casefold()
    if re.fullmatch(r"[+-]?\d+(\.\d*)?", text):
        return float(text)
    return {"true": 1.0, "false": 0.0}.get(text, text)


def infer_class_names(
    columns: Sequence[str],
    class_count: int,
    labels: Set[ClassKey],
    read_unfiltered_labels: Callable[[], Set[ClassKey]],
) -> ClassNames:
    """Match `labels` to the names of `columns`, or else to positions that start at 0 or at 1.

    `columns` is empty for an array. `read_unfiltered_labels` returns the labels before --where,
    which can remove the class that shows where the positions start. The result may lack some of
    `labels`: the caller reports those.
    """
    names = max(
        (_match_label_spellings(stems, labels) for stems in _strip_affixes(columns)),
        key=lambda stems: len(labels & {*map(normalize_label, stems)}),
        default=[],
    )
    keys = [*map(normalize_label, names)]
    numbers = {key for key in labels if isinstance(key, float)}
    zero_based, one_based = ({*map(float, range(start, class_count + start))} for start in (0, 1))
    if {*keys} == one_based and names != list(columns) and class_count not in numbers:
        # The columns p1, p2 and p3 also occur with the labels 0, 1 and 2.
        unfiltered = read_unfiltered_labels()
        if 0 in numbers and class_count not in unfiltered:
            return ClassNames([f"{float(key) - 1:.0f}" for key in keys], is_positional=True)
        if numbers and 0 in unfiltered and (0 in numbers or class_count not in unfiltered):
            raise _build_ambiguity_error(class_count)
    if labels & {*keys} or (columns and not numbers):
        return ClassNames(names)
    if numbers and numbers <= zero_based & one_based:
        numbers = {key for key in read_unfiltered_labels() if isinstance(key, float)}
        if (0 in numbers) == (class_count in numbers):
            raise _build_ambiguity_error(class_count)
    start = int(class_count in numbers and 0 not in numbers)
    return ClassNames([*map(str, range(start, class_count + start))], is_positional=True)


def _strip_affixes(columns: Sequence[str]) -> Iterator[list[str]]:
    """Yield `columns` without each part of their common prefix and suffix, whole names first."""
    max_prefix_length = _get_common_prefix_length(columns)
    max_suffix_length = _get_common_prefix_length([column[::-1] for column in columns])
    for start in range(max_prefix_length + 1) if columns else ():
        for suffix_length in range(max_suffix_length + 1):
            stems = [column[start : len(column) - suffix_length] for column in columns]
            splits_number = any(
                index and re.fullmatch(r"\d\d", column[index - 1 : index + 1])
                for column in columns
                for index in (start, len(column) - suffix_length)
            )
            is_distinct = len({*map(normalize_label, stems)}) == len(stems)
            if not (start or suffix_length) or (all(stems) and is_distinct and not splits_number):
                yield stems


def _get_common_prefix_length(names: Sequence[str]) -> int:
    """Return the length of the prefix that `names` share, in any letter case."""
    characters = ({*map(str.casefold, column)} for column in zip(*names, strict=False))
    return len([*takewhile(lambda distinct: len(distinct) == 1, characters)])


def _match_label_spellings(names: list[str], labels: Set[ClassKey]) -> list[str]:
    """Replace a name such as red_fox by the label `red fox`, if only separators differ."""
    spellings: dict[str, list[str]] = {}
    for label in labels - {*map(normalize_label, names)}:
        if isinstance(label, str):
            spellings.setdefault(_normalize_separators(label), []).append(label)
    respelled = []
    for name in names:
        matches = spellings.get(_normalize_separators(name), [])
        is_replaced = len(matches) == 1 and normalize_label(name) not in labels
        respelled.append(matches[0] if is_replaced else name)
    return respelled if len({*respelled}) == len(names) else names


def _normalize_separators(name: str) -> str:
    return re.sub(r"(?<=[^\W_])[\s._/-]+(?=[^\W_])", "", name.casefold())


def _build_ambiguity_error(class_count: int) -> InputError:
    def format_range(start: int) -> str:
        labels = [*map(str, range(start, class_count + start))]
        return ",".join(labels if class_count <= 12 else [*labels[:2], "...", labels[-1]])

    return InputError(
        f"there are {class_count} scores per row, and the labels do not show whether the first "
        "is for the label 0 or 1. "
        f"Add --classes {format_range(0)} or --classes {format_range(1)}."
    )
