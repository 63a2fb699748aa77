"""Starts a command's Spark session with its log suppressed, and shows progress on a terminal."""

import argparse
import contextlib
import logging
import os
import shutil
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from tqdm import tqdm

from sparkauc.api.registration import register
from sparkauc.cli.locations import parse_local_path
from sparkauc.cli.terminal import get_terminal_width
from sparkauc.errors import InputError
from sparkauc.execution.config import is_connect
from sparkauc.execution.pandas_warning import suppress_pandas_warning

# During a call to the JVM, py4j can turn KeyboardInterrupt into any of its own errors.
interrupt_event = threading.Event()
# At this limit Spark stops measuring the Arrow batch after every row. The engine keeps its own
# batches small, but only a classic session lets it avoid that cost by itself.
CONNECT_TUNING_CONFIG = {"spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1)}
_SMALL_INPUT_BYTES = 16 << 20
# On a small input, the optimizing JIT compiler and the concurrent collector take more time than
# they save. The first option selects the serial collector, unless the user has selected another.
_SHORT_RUN_JVM_OPTIONS = (
    "-XX:+NeverActAsServerClassMachine -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m"
)


def start_session(args: argparse.Namespace, input_path: str | None = None) -> SparkSession:
    """`input_path` is the command's only input, if it has one."""
    builder, config = SparkSession.builder, dict(args.conf)
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit has started and set up the JVM.
        with suppress_pandas_warning():
            return register(builder.config(map=config).getOrCreate())
    remote = args.remote or (not args.master and os.environ.get("SPARK_REMOTE"))
    address = remote or args.master or config.get("spark.master", "local[*]")
    builder = builder.remote(address) if remote else builder.master(address)
    if remote:
        config = CONNECT_TUNING_CONFIG | config
    if not address.startswith("sc://"):
        _require_java()
        config = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"} | config
    if address.startswith("local"):
        os.environ["PYSPARK_PYTHON"] = sys.executable
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        config.setdefault("spark.connect.grpc.binding.address", "127.0.0.1")
        if input_path and is_small_local_input(input_path):
            user_options = os.environ.get("SPARK_SUBMIT_OPTS", "")
            os.environ["SPARK_SUBMIT_OPTS"] = f"{_SHORT_RUN_JVM_OPTIONS} {user_options}"
    if not args.verbose:
        logging.disable(logging.ERROR)
        warnings.filterwarnings("ignore", module="pyspark")
    with (
        suppress_pandas_warning(),
        contextlib.nullcontext() if args.verbose else _redirect_jvm_output(),
    ):
        spark = register(builder.config(map=config).getOrCreate())
    # PySpark's handler calls the JVM in the middle of another call, which can fail instead of
    # interrupting. Jobs stop anyway, since the JVM ends with this process.
    signal.signal(signal.SIGINT, _handle_sigint)
    return spark


def is_small_local_input(path: str) -> bool:
    """Return whether `path` is a local file or directory of at most `_SMALL_INPUT_BYTES`."""
    root = parse_local_path(path)
    if root is None or not os.path.exists(root):
        return False
    files = root.rglob("*", recurse_symlinks=True) if root.is_dir() else [root]
    # Each entry counts as at least one page, which bounds the length of the listing.
    sizes = (max(4096, os.path.getsize(file) if os.path.isfile(file) else 0) for file in files)
    return all(total <= _SMALL_INPUT_BYTES for total in accumulate(sizes))


def _handle_sigint(*_: object) -> None:
    interrupt_event.set()
    raise KeyboardInterrupt


def _require_java() -> None:
    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(java_home, "bin")) if java_home else None):
        location = f"in JAVA_HOME, which is {java_home}" if java_home else "on the PATH"
        raise InputError(
            f"Spark needs Java, and there is none {location}. Install Java 17 or 21, and put it on "
            "the PATH or point JAVA_HOME at it."
        )


@contextlib.contextmanager
def _redirect_jvm_output() -> Iterator[None]:
    """Redirect stdout and stderr to a temporary file. A JVM started here inherits it."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        saved_descriptors = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
        try:
            for descriptor in saved_descriptors:
                os.dup2(log.fileno(), descriptor)
            yield
        except PySparkException as error:
            if error.getCondition() != "JAVA_GATEWAY_EXITED":
                raise
            log.seek(0)
            log_lines = [line for line in log if not line.startswith(("\t", "WARNING"))]
            raise InputError(
                "Spark did not start. It needs Java 17 or 21. The JVM's output ends with:\n"
                + "".join(log_lines[-3:]).strip()
            ) from error
        finally:
            for descriptor, saved_descriptor in saved_descriptors.items():
                os.dup2(saved_descriptor, descriptor)
                os.close(saved_descriptor)


@contextlib.contextmanager
def show_progress(spark: SparkSession) -> Iterator[None]:
    """Show the task counts on a terminal, after a delay of one second."""
    stop_event, bar_format = threading.Event(), "Working for {elapsed_s:.0f} s{postfix}"
    # A terminal may report a size of zero, on which tqdm would show nothing.
    size: dict[str, Any] = {"ncols": get_terminal_width(), "nrows": 2}
    with tqdm(bar_format=bar_format, delay=1, leave=False, disable=None, miniters=0, **size) as bar:

        def update_bar() -> None:
            while not bar.disable and not stop_event.wait(1):
                bar.set_postfix_str(_format_task_progress(spark), refresh=False)
                bar.update(0)

        thread = threading.Thread(target=update_bar, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join()


def _format_task_progress(spark: SparkSession) -> str:
    if is_connect(spark):
        return ""
    tracker = spark.sparkContext.statusTracker()
    stages = [*filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds()))]
    completed_count = sum(stage.numCompletedTasks for stage in stages)
    task_count = sum(stage.numTasks for stage in stages)
    return f"{completed_count} of {task_count} tasks in this step" if task_count else ""
