"""Suppresses PySpark's FutureWarning about pandas 3 in calls that pass only Arrow data."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# Warning filters are global, so two threads must not save and restore them at the same time.
_lock = threading.RLock()


@contextmanager
def suppress_pandas_warning() -> Iterator[None]:
    """Ignore the warning within the block. The user's own pandas calls still get it."""
    with _lock, warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "PySpark does not yet fully support pandas", FutureWarning
        )
        yield
