"""Bounds the bytes of an Arrow batch by following each large row with padding rows.

Spark ends a batch at 10,000 rows, and the options that change this belong to the user.
"""

from collections.abc import Sequence

import pyarrow as pa

from sparkauc.execution.transport.types import Projections

# Each running task holds a batch in the JVM's direct memory, which by default is as small as the
# heap. Rows of this size make a batch of about 5 MB.
TARGET_ROW_BYTES = 512
TARGET_BATCH_BYTES = 10_000 * TARGET_ROW_BYTES


def build_binary_padding(binary_columns: Sequence[str]) -> Projections:
    """Follow each row with a row of NULLs per `TARGET_ROW_BYTES` in `binary_columns`.

    Batches then have a few MB, so that 16 concurrent tasks fit in the default heap.
    """
    byte_count = " + ".join(f"length({name})" for name in binary_columns)
    padding_count = f"int(({byte_count}) / {TARGET_ROW_BYTES})"
    return [[f"inline(concat(array(struct(*)), array_repeat(NULL, {padding_count})))"]]


def drop_padding_rows(batch: pa.RecordBatch, binary_column: str) -> pa.RecordBatch:
    """Undo `build_binary_padding`. `binary_column` must be NULL only in padding rows."""
    return batch.filter(batch[binary_column].is_valid())


def build_array_padding(columns: Sequence[str], array_column: str) -> Projections:
    """Follow each row with a copy per `TARGET_ROW_BYTES` in `array_column`, an ARRAY<DOUBLE>.

    A copy's array is NULL, which marks a skipped row, so this needs no decoder. Rows with short
    arrays pass unchanged, and a thousand classes fit in the default heap.
    """
    copy_count = f"array_size({array_column}) DIV {TARGET_ROW_BYTES // 8}"
    copy_index = f"explode_outer(if({copy_count} > 0, sequence(0, {copy_count}), NULL))"
    array = f"if(copy_index > 0, NULL, {array_column}) AS {array_column}"
    return [
        ["*", f"{copy_index} AS copy_index"],
        [array if name == array_column else name for name in columns],
    ]
