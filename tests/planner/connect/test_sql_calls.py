"""Detection of metric calls in SQL tokens. These tests need no Spark."""

import pytest

from sparkauc import InputError
from sparkauc.core.spec.registry import METRICS
from sparkauc.planner.connect.sql_calls import find_calls
from sparkauc.planner.connect.sql_text import SqlText


def find_call_texts(statement):
    sql = SqlText(statement)
    return [
        sql.render(call.span) for call in find_calls(sql, lambda name: name in METRICS and name)
    ]


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT * FROM VALUES (1, 2) AS r1(a, b) JOIN VALUES (1, 3) AS r2(a, c) USING (a)",
        "SELECT * FROM (SELECT 1, 2) r2(a, b), ks(1, 2)",
        "WITH r2(a, b) AS (SELECT 1, 2), ks(a, b) (SELECT 1, 2) SELECT 1",
        "INSERT INTO roi(a, b) SELECT 1, 2",
        "CREATE TABLE psi (a INT, b INT)",
        "CREATE TEMP FUNCTION mae(a INT, b INT) RETURN a - b",
        "SELECT 'auc(a, b)', `auc(a, b)`, other.auc(a, b), $$ + auc(a, b)$$, r'\\', ' + ks(a, b)'",
        "SELECT /* /* */ + auc(a, b) */ 1 -- continued \\\n + auc(a, b)",
    ],
)
def test_other_uses_of_a_name_are_not_calls(statement):
    assert find_call_texts(statement) == []


@pytest.mark.parametrize(
    "template",
    [
        "SELECT /*+ COALESCE(1) */ {} FROM t",
        "SELECT a IS DISTINCT FROM b, {} FROM t",
        "SELECT 1 IS DISTINCT FROM {} FROM t",
        "SELECT a FROM t, u GROUP BY a WITH ROLLUP ORDER BY a, {}",
        "SELECT extract(YEAR FROM day), CASE WHEN {} > 0 THEN 1 END FROM t",
        "FROM t |> AGGREGATE count(*), {}",
        "SELECT * FROM t PIVOT (count(*), {} FOR day IN (1))",
        "BEGIN SET x = (SELECT -{} FROM t); END",
    ],
)
def test_a_call_is_found_wherever_an_expression_starts(template):
    for call in (
        "auc(a, b)",
        "session.`AUC` (DISTINCT a, f(b, ')')) FILTER (WHERE c) OVER (ORDER BY d)",
    ):
        assert find_call_texts(template.format(call)) == [call]


@pytest.mark.parametrize(
    ("call", "message"),
    [("auc(a)", "it got 1 argument"), ("auc(a, b, weight => c)", "by position")],
)
def test_invalid_call_is_rejected(call, message):
    with pytest.raises(InputError, match=message):
        find_call_texts(f"SELECT {call} FROM t")
