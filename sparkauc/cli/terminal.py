"""Formats a table of text to the terminal's width, without truncating a cell."""

import re
import shutil
from collections.abc import Sequence

from tabulate import tabulate
from wcwidth import wcswidth

# The header row, then the data rows.
type Grid = Sequence[Sequence[str]]
_MAX_TRANSPOSED_ROWS = 8
# The spaces between two columns.
_COLUMN_PADDING = 2
_NUMERIC_CELL = re.compile(r"[-+\d.,e]*(inf)?|NULL")


def get_terminal_width() -> int:
    """Return $COLUMNS, else the terminal's width, else 80."""
    return shutil.get_terminal_size().columns


def format_table_to_width(grid: Grid, key_column_count: int, width: float) -> str:
    """Format `grid`. If it exceeds `width`, transpose it or split its columns into several tables.

    Each table repeats the first `key_column_count` columns.
    """
    if not _fits_width(grid, width) and 0 < len(grid) - 1 <= _MAX_TRANSPOSED_ROWS:
        transposed = list(zip(*grid, strict=True))
        if _fits_width(transposed, width) or len(grid) <= 3:
            grid, key_column_count = transposed, 1
    widths = _compute_column_widths(grid)
    key_indexes = list(range(max(key_column_count, 1)))
    column_groups = [list(key_indexes)]
    for column_index in range(len(key_indexes), len(widths)):
        extended_width = sum(widths[index] for index in (*column_groups[-1], column_index))
        if extended_width - _COLUMN_PADDING > width and column_groups[-1] != key_indexes:
            column_groups.append(list(key_indexes))
        column_groups[-1].append(column_index)
    subgrids = ([[row[index] for index in indexes] for row in grid] for indexes in column_groups)
    return "\n".join(map(_format_table, subgrids))


def _fits_width(grid: Grid, width: float) -> bool:
    return sum(_compute_column_widths(grid)) - _COLUMN_PADDING <= width


def _compute_column_widths(grid: Grid) -> list[int]:
    return [
        _COLUMN_PADDING + max(wcswidth(header) + 2, *map(wcswidth, cells), 0)
        for header, *cells in zip(*grid, strict=True)
    ]


def _format_table(grid: Grid) -> str:
    header, *rows = grid
    alignments = [
        "right" if all(map(_NUMERIC_CELL.fullmatch, column)) else "left"
        for column in zip(*rows, strict=True)
    ]
    return tabulate(rows, header, disable_numparse=True, colalign=alignments) + "\n"
