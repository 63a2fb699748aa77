"""Buffers a worker's input while its output is blocked, to break a deadlock with the JVM.

Spark streams both ways over one TCP connection. If the worker's receive buffer overflows, some
Linux kernels also drop the JVM's window updates. The worker then blocks on a write and the JVM on a
read, until the worker reads a few MB of its input.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pyarrow as pa

_WRITE_TIMEOUT_SECONDS = 1.0
_READ_INCREMENT_BYTES = 16 << 20
# A JVM that is merely slow must not exhaust the worker's memory.
_MAX_BUFFER_BYTES = 64 << 20


def run_with_read_ahead(
    task: Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]],
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """Yield the output of `task`. Spark writes each batch before it requests the next."""
    source = _BufferedInput(batches)
    with ThreadPoolExecutor(1) as executor:
        for batch in task(source):
            write_done = Event()
            future = executor.submit(source.read_ahead_until, write_done)
            try:
                yield batch
            finally:
                write_done.set()
            # Only one thread reads at a time, and an error in the read-ahead thread fails the task.
            future.result()


class _BufferedInput(Iterator[pa.RecordBatch]):
    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._source = iter(batches)
        self._buffer: deque[pa.RecordBatch] = deque()

    def __next__(self) -> pa.RecordBatch:
        return self._buffer.popleft() if self._buffer else next(self._source)

    def read_ahead_until(self, write_done: Event) -> None:
        while not write_done.wait(_WRITE_TIMEOUT_SECONDS):
            buffered_bytes = sum(batch.get_total_buffer_size() for batch in self._buffer)
            target_bytes = min(buffered_bytes + _READ_INCREMENT_BYTES, _MAX_BUFFER_BYTES)
            while buffered_bytes < target_bytes and (batch := next(self._source, None)) is not None:
                self._buffer.append(batch)
                buffered_bytes += batch.get_total_buffer_size()
