"""Compares Spark Connect with classic Spark on recorded statements."""

import warnings

from differential.programs import is_equal, run_source
from differential.runner import PARALLEL, SAFE_PATH, MismatchError

BOTH_REJECT = "both reject"
MISSING_TABLE = "reads a table that only its test creates"


def compare_with_classic(server, source):
    """Return the path that Spark Connect took, or raise `MismatchError`."""
    expected = server.run_on_classic(source)
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "sparkauc")
        actual = run_source(server.session, source)
    if (
        expected.error
        and actual.error
        and ("sparkauc: " in actual.error or "sparkauc: " not in expected.error)
    ):
        return MISSING_TABLE if "TABLE_OR_VIEW_NOT_FOUND" in expected.error else BOTH_REJECT
    if actual.error or actual.dtypes != expected.dtypes or not is_equal(actual.rows, expected.rows):
        raise MismatchError(f"got {actual!s:.400},\nexpected {expected!s:.400}\n{source}")
    return SAFE_PATH if any("sparkauc" in str(warning.message) for warning in caught) else PARALLEL
