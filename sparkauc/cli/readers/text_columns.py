"""The key columns, whose source text is preserved instead of being parsed as numbers."""

import re
from collections.abc import Iterable

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class TextColumns:
    """A set of column names that ignores letter case, spaces, underscores and backticks."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {*map(_normalize_name, names)}

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: str) -> bool:
        return _normalize_name(name) in self._names


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_`]+", "", name).casefold()
