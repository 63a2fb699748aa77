"""Runs a task in a Python worker, with bounded JVM memory and low overhead per task."""

import gc
from collections.abc import Callable, Iterator
from functools import cache, wraps

import numpy as np
import pyarrow as pa

from sparkauc.execution.transport import lz4
from sparkauc.execution.transport.batch_padding import TARGET_BATCH_BYTES, drop_padding_rows
from sparkauc.execution.transport.types import Batches
from sparkauc.execution.worker.read_ahead import run_with_read_ahead

type Task = Callable[[Batches], Iterator[pa.RecordBatch]]


def wrap_task(task: Task, has_lz4_padding: bool, padded_column: str | None) -> Task:
    """Return `task` with the padding of its input removed and its large output batches split.

    `padded_column` is NULL exactly in the padding rows, if the input has any.
    """

    @wraps(task)
    def run_task(batches: Batches) -> Iterator[pa.RecordBatch]:
        freeze_imports()
        if has_lz4_padding:
            batches = map(lz4.strip_padding, batches)
        if padded_column:
            batches = (drop_padding_rows(batch, padded_column) for batch in batches)
        with np.errstate(all="ignore"):  # An undefined value is NaN.
            for batch in run_with_read_ahead(task, batches):
                row_count = max(1, len(batch) * TARGET_BATCH_BYTES // max(batch.nbytes, 1))
                for offset in range(0, len(batch), row_count):
                    yield batch.slice(offset, row_count)

    return run_task


def forward_batches(batches: Batches) -> Iterator[pa.RecordBatch]:
    return iter(batches)


def fuse_tasks(tasks: list[Task]) -> Task:
    """Return one task that runs `tasks` in sequence, for an input too small to need shuffles."""

    def run_fused_tasks(batches: Batches) -> Iterator[pa.RecordBatch]:
        for task in tasks[:-1]:
            batches = sort_by_bin(task(batches))
        return tasks[-1](batches)

    return run_fused_tasks


def sort_by_bin(batches: Batches) -> list[pa.RecordBatch]:
    """Sort `batches` by `bin` in memory, as the shuffle between two tasks would."""
    batches = list(batches)
    return pa.Table.from_batches(batches).sort_by("bin").to_batches() if batches else []


@cache
def freeze_imports() -> None:
    """Exclude the objects that exist at a worker's first task from garbage collection.

    Spark collects garbage after every task, and traversing pandas and pyarrow takes longer than a
    small task does.
    """
    gc.collect()
    gc.freeze()
