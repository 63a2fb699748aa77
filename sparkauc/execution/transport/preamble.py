"""Sends bytes ahead of a task's rows, as the first values of one of its columns of doubles.

Spark measures each column of an Arrow batch after every row, and a Spark Connect client cannot
serialize the rows itself. Without a column for the bytes, an AUC there took 5 to 40% less time,
depending on the JIT.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from sparkauc.execution.transport.types import Batches, Projections

# The header is this magic number and the length of the data in bytes.
MAGIC_NUMBER = -4.0e-300
_HEADER_LENGTH = 2


def to_doubles(data: bytes) -> list[float]:
    """Encode `data` at four bytes per double, so that each is an integer and never NaN."""
    words = np.frombuffer(data + bytes(-len(data) % 4), "<u4")
    return [MAGIC_NUMBER, float(len(data)), *words.astype(float)]


def build_preamble(columns: Sequence[str], array_column: str, target_column: str) -> Projections:
    """Turn the elements of `array_column` into leading rows, with the values in `target_column`.

    `array_column` has the result of `to_doubles` in a task's first row, and NULL in the others.
    """
    exploded = f"explode_outer(concat({array_column}, array(NULL))) AS preamble_value"
    target = f"coalesce(preamble_value, {target_column}) AS {target_column}"
    return [
        ["*", exploded],
        [target if name == target_column else name for name in columns if name != array_column],
    ]


def read_preamble(batches: Batches, column: str) -> tuple[bytes | None, Batches]:
    """Return the data in `column`, or None if rows have no preamble, and the remaining rows."""
    batches = iter(batches)
    values: list[float] = []
    for batch in batches:
        offset = 0
        while offset < len(batch) and (missing := _get_encoded_length(values) - len(values)) > 0:
            values += batch[column][offset : offset + missing].to_pylist()
            offset += missing
            if values[0] != MAGIC_NUMBER:
                return None, []
        if len(values) == _get_encoded_length(values):
            data = np.array(values[_HEADER_LENGTH:]).astype("<u4").tobytes()[: int(values[1])]
            return data, chain([batch.slice(offset)], batches)
    return b"", []


def _get_encoded_length(values: list[float]) -> int:
    if len(values) < _HEADER_LENGTH:
        return _HEADER_LENGTH
    return _HEADER_LENGTH + (int(values[1]) + 3) // 4
