import socket
import threading
import time

import numpy as np
import pyarrow as pa
import pytest

from sparkauc.execution.worker import read_ahead
from sparkauc.execution.worker.task_runner import wrap_task

ROWS_IN_ONE_MB = 1 << 17
copy_batches = wrap_task(iter, False, None)


@pytest.fixture(autouse=True)
def shorten_write_timeout(monkeypatch):
    monkeypatch.setattr(read_ahead, "_WRITE_TIMEOUT_SECONDS", 0.01)


def build_megabyte_batch(number):
    return pa.record_batch([np.full(ROWS_IN_ONE_MB, number)], ["number"])


def send_batches(connection, batches):
    with (
        connection.makefile("wb") as file,
        pa.ipc.new_stream(file, build_megabyte_batch(0).schema) as stream,
    ):
        for batch in batches:
            stream.write_batch(batch)


def receive_batches(connection):
    return pa.ipc.open_stream(connection.makefile("rb"))


def echo_batches(connection):
    send_batches(connection, copy_batches(receive_batches(connection)))


def test_no_deadlock_if_the_peer_writes_all_input_before_reading():
    worker_socket, jvm_socket = socket.socketpair()
    with worker_socket, jvm_socket:
        jvm_socket.settimeout(20)
        threading.Thread(target=echo_batches, args=[worker_socket], daemon=True).start()
        send_batches(jvm_socket, map(build_megabyte_batch, range(40)))
        assert [batch["number"][0].as_py() for batch in receive_batches(jvm_socket)] == [*range(40)]


def test_input_buffer_is_bounded_under_a_slow_reader():
    numbers = iter(range(1000))
    output = copy_batches(map(build_megabyte_batch, numbers))
    next(output)
    time.sleep(0.3)
    output.close()
    assert next(numbers) <= 65


def test_read_ahead_error_propagates():
    has_failed = threading.Event()

    def generate_failing_input():
        yield build_megabyte_batch(0)
        has_failed.set()
        raise OSError("the connection was lost")

    output = copy_batches(generate_failing_input())
    next(output)
    assert has_failed.wait(20)
    with pytest.raises(OSError, match="was lost"):
        next(output)
