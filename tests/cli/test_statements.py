import pytest

from sparkauc.cli.statements import split_statements
from sparkauc.errors import InputError

BLOCK = """outer: BEGIN
  DECLARE x INT DEFAULT (SELECT CASE WHEN true THEN 1 END AS begin);
  IF x > 0 THEN BEGIN SET x = 2; END; END IF;
  WHILE x < 3 DO SET x = x + 1; END WHILE;
  SELECT x;
END outer"""


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT ';', \"\\\";\" AS `;`, r'\\'",
        "SELECT /* a /* nested; */ one; */ 1 -- it's; done\n + 1",
        "SELECT begin, end FROM t",
        "SHOW TABLES LIKE 'a;b'",
        "SET spark.x = a.b-c/d",
        "SET spark.x=data/*.parquet",
        "SET spark.x=data/*/*.csv",
        "SET spark.x=it's ready",
        "SET spark.x=pa$$word",
        "SET VAR x = concat('a;', r'\\')",
        "SELECT $$a;'$$, $tag$ $$; $TAG$ $tag$",
        "SELECT /*+ COALESCE(1) */* FROM t",
        "SELECT /* a /*+ hint; */ 1",
        "SELECT 1 -- off \\\n; DROP TABLE t;\n+ 1",
        "SELECT a FROM t WHERE b OR'\\';' = c",
        "BEGIN SELECT a begin FROM t ORDER BY begin; SELECT CASE WHEN a THEN begin END; END",
        "BEGIN NOT ATOMIC DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN SELECT 1; END; END",
        "BEGIN IF CASE WHEN a THEN begin END THEN x: BEGIN END x; ELSE BEGIN END; END IF; END",
        BLOCK,
    ],
)
def test_statement_is_not_split(statement):
    script = f"-- first\n{statement};; /* ; */ SELECT 2; -- end"
    assert split_statements(script) == [statement, "SELECT 2"]
    assert split_statements(statement) == [statement]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("-- off \\\nDROP TABLE t;\nSELECT 1", ["SELECT 1"]),
        ("SET a=it's;\n-- it's off; DROP TABLE t\nSELECT 1", ["SET a=it's", "SELECT 1"]),
        ("SET a=1/* off; DROP TABLE t; */", ["SET a=1/* off; DROP TABLE t; */"]),
        ("SET a=--verbose", ["SET a=--verbose"]),
    ],
)
def test_commented_text_is_not_a_statement(script, expected):
    assert split_statements(script) == expected


@pytest.mark.parametrize("script", ["SELECT 1 /* /* */; SELECT 2", "SET a=1 /* off;\nDROP TABLE t"])
def test_unclosed_comment_is_rejected(script):
    with pytest.raises(InputError, match="line 1 of the SQL is never closed"):
        split_statements(script)
