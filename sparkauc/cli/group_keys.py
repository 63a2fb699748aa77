"""Interprets the text values of a --by column as numbers or dates, for sorting and for trends."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from sparkauc.cli.readers.csv_values import NULL_MARKERS
from sparkauc.plotting.series import to_comparable_times

# If several formats match a column, the first one decides the sort order.
_DATE_FORMATS = (
    *("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%m.%d.%Y", "%m-%d-%Y", "%d-%m-%Y"),
    *("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%m/%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y"),
    *("%b %Y", "%B %Y"),
)
_TIME_FORMATS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_DATE_AND_TIME = re.compile(r"(.*?)(?:[ T,]+(\d{1,2}:\d{2}.*))?", re.DOTALL)
_NUMBER_PATTERN = re.compile(
    r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?%?", re.IGNORECASE | re.ASCII
)

type SortKey = tuple[Any, ...]


def is_missing_key(key: Any) -> bool:
    return key is None or (isinstance(key, str) and key.strip().upper() in NULL_MARKERS)


def parse_times(keys: Sequence[Any]) -> list[date] | None:
    """Return `keys` as times, or None if one is not a time or day and month are ambiguous."""
    interpretations = _list_time_interpretations(keys)
    return interpretations[0] if len({*map(tuple, interpretations)}) == 1 else None


def build_sort_keys(keys: Sequence[Any]) -> list[SortKey]:
    """Return a sort key for each value of a column. Other types keep their order in `keys`."""
    texts = [key for key in dict.fromkeys(_filter_strings(keys)) if not is_missing_key(key)]
    interpretations = _list_time_interpretations(texts)
    values: dict[str, Any] = (
        dict(zip(texts, interpretations[0], strict=True))
        if interpretations
        else _parse_numbers(texts)
    )
    first_indexes: dict[str, int] = {}

    def build_sort_key(key: Any) -> SortKey:
        if isinstance(key, str):
            if key in values:
                return 1, values[key], key
            parts = re.split(r"([0-9]{1,18})", key.casefold())
            return 2, [int(part) if index % 2 else part for index, part in enumerate(parts)], key
        if isinstance(key, int | float | Decimal | date) and key == key:
            return 1, key
        return (0,) if key is None else (3, first_indexes.setdefault(repr(key), len(first_indexes)))

    return [*map(build_sort_key, keys)]


def _filter_strings(keys: Iterable[Any]) -> list[str]:
    return [key for key in keys if isinstance(key, str)]


def _parse_numbers(texts: list[str]) -> dict[str, Decimal]:
    """Return the value of each text that is a number, unless the texts are version numbers."""
    numbers = [text for text in texts if _NUMBER_PATTERN.fullmatch(text.strip())]
    versions = [re.fullmatch(r"\d+\.(0|[1-9]\d*)", text) for text in numbers]
    minors = [version[1] for version in versions if version]
    # No number format writes both 1.9 and 1.10.
    has_padded_minor = any(len(minor) > 1 and minor.endswith("0") for minor in minors)
    if all(versions) and has_padded_minor and len({*map(len, minors)}) > 1:
        return {}
    return {text: Decimal(text.strip().rstrip("%").replace(",", ".")) for text in numbers}


def _list_time_interpretations(keys: Sequence[Any]) -> list[list[date]]:
    """Return the times of `keys` under each date format that matches all of them."""
    if times := to_comparable_times(keys):
        return [times]
    if not keys or len(_filter_strings(keys)) < len(keys):
        return []
    interpretations: list[list[date]] = []
    for date_format in _DATE_FORMATS:
        try:
            interpretations.append([_parse_datetime(key, date_format) for key in keys])
        except ValueError:
            continue
    return interpretations


def _parse_datetime(text: str, date_format: str) -> datetime:
    parts = _DATE_AND_TIME.fullmatch(text.strip())
    assert parts
    if date_format == "%d.%m.%y" and len(parts[1]) != len("30.12.25"):
        raise ValueError(f"{text!r} is not zero-padded, so it may be a version number")
    day = datetime.strptime(parts[1], date_format)
    return datetime.combine(day, _parse_time_of_day(parts[2])) if parts[2] else day


def _parse_time_of_day(text: str) -> time:
    for time_format in _TIME_FORMATS:
        try:
            return time.strptime(text, time_format)
        except ValueError:
            continue
    raise ValueError(f"{text!r} matches none of the formats {_TIME_FORMATS}")
