"""The format and decoder of column blocks, which carry fixed-width columns from the JVM.

Spark's generated code writes each row into one byte array per task, and emits a copy whenever it
is full. A block starts with the number of rows of its partition that were written so far. Then it
has, for each column, a validity byte per row followed by the values.

A partition is sent as its full blocks, an empty value, and the tail, which is the array after the
last row. A partition of one row is sent as the tail alone. The decoder verifies this sequence and
every count, so a plan that evaluates the array at the wrong time fails, and never loses a row.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
import pyarrow as pa

from sparkauc.core.kernels.types import Booleans
from sparkauc.execution.transport.types import Batches

COLUMN_BLOCK_COLUMN = "sparkauc_block"
_HEADER_BYTES = 8
# A block fits in a core's L2 cache.
_MAX_BLOCK_BYTES = 1 << 19


def is_fixed_width(data_type: pa.DataType) -> bool:
    """Return whether Spark and Arrow both represent `data_type` as the same primitive."""
    types = pa.types
    tests = (
        types.is_boolean,
        types.is_integer,
        types.is_floating,
        types.is_date32,
        types.is_timestamp,
    )
    return any(test(data_type) for test in tests)


@dataclass(frozen=True)
class BlockLayout:
    """The positions of the columns of `schema` in a block."""

    schema: pa.Schema

    @cached_property
    def value_widths(self) -> list[int]:
        """The bytes per value of each column. A boolean takes one byte."""
        return [max(1, field.type.bit_width // 8) for field in self.schema]

    @cached_property
    def block_rows(self) -> int:
        """A power of two, and at least 8, which aligns every column."""
        row_bytes = sum(self.value_widths) + len(self.schema)
        return 1 << max(3, (_MAX_BLOCK_BYTES // row_bytes).bit_length() - 1)

    @cached_property
    def column_offsets(self) -> list[int]:
        """The start of each column's validity bytes, and then the size of a block."""
        sizes = ((1 + width) * self.block_rows for width in self.value_widths)
        return list(accumulate(sizes, initial=_HEADER_BYTES))

    def build_offset_sql(self, column_index: int, slot: str) -> tuple[str, str]:
        """Return SQL for the offsets of the validity byte and the value of the row in `slot`."""
        start, width = self.column_offsets[column_index], self.value_widths[column_index]
        return f"{start} + {slot}", f"{start + self.block_rows} + {slot} * {width}"

    def read_block(self, block: pa.Buffer, row_count: int) -> pa.RecordBatch:
        """Return the first `row_count` rows of `block`. Numeric values are not copied."""
        columns = []
        for field, start in zip(self.schema, self.column_offsets, strict=False):
            is_valid = np.frombuffer(block, np.bool_, row_count, start)
            validity = None if is_valid.all() else _to_bitmap(is_valid)
            values = block.slice(start + self.block_rows)
            if pa.types.is_boolean(field.type):
                values = _to_bitmap(np.frombuffer(values, np.bool_, row_count))
            else:
                values = values.slice(0, row_count * field.type.byte_width)
            columns.append(pa.Array.from_buffers(field.type, row_count, [validity, values]))
        return pa.record_batch(columns, schema=self.schema)


def decode_column_blocks(batches: Batches, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Yield the rows of the blocks in `batches`, which may come from several partitions."""
    layout = BlockLayout(schema)
    received_count, expects_tail = 0, False
    for block in (value.as_buffer() for batch in batches for value in batch[COLUMN_BLOCK_COLUMN]):
        if not block.size and not expects_tail:
            expects_tail = True
            continue
        written_count = int(np.frombuffer(block, np.int64, 1)[0]) if block.size else 0
        row_count = written_count - received_count
        if expects_tail:
            is_in_sequence = written_count > 1 and 0 <= row_count < layout.block_rows
        else:
            is_in_sequence = row_count == layout.block_rows or written_count == row_count == 1
        if not is_in_sequence:
            raise RuntimeError(
                f"sparkauc: a column block ends at row {written_count}, which cannot follow row "
                f"{received_count} in blocks of {layout.block_rows} rows."
            )
        yield layout.read_block(block, row_count)
        received_count = written_count if row_count == layout.block_rows else 0
        expects_tail = False
    if received_count or expects_tail:
        raise RuntimeError(f"sparkauc: the column block after row {received_count} is missing.")


def _to_bitmap(flags: Booleans) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
