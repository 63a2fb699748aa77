"""The collect fallback accepts the keys that Spark cannot send to an Arrow UDF."""

import pytest

# The two users have the AUCs 1 and 0. The filter keeps every row, but is not repeatable.
ROWS = """(SELECT * FROM VALUES (0.9D, 1, 0), (0.6D, 0, 0), (0.4D, 1, 1), (0.7D, 0, 1) AS t(s, y, u)
    WHERE rand() < s + 1)"""


@pytest.mark.filterwarnings("ignore::sparkauc.PlannerWarning")
def test_keys_that_arrow_does_not_support_are_grouped(spark, override_config):
    keys = ["make_interval(0, u)", "make_ym_interval(u)", "struct(u, u)", "repeat('', u)"]
    calls = ", ".join(f"gauc(s, y, {key})" for key in keys)
    with (
        override_config("spark.sql.exchange.reuse", "false"),
        override_config("spark.sql.execution.arrow.compression.codec", "lz4"),
    ):
        assert spark.sql(f"SELECT {calls} FROM {ROWS}").collect() == [(0.5,) * 4]
