"""Generates a random query from a seed, as SQL or a DataFrame program, with its oracle in built-in SQL."""

import random
import re
from dataclasses import dataclass

from differential import oracle_sql
from differential.programs import PROGRAM_PREFIX

COLUMNS = "id, s, b, y, w, d, u"
SOURCES = [
    "flat",
    "flat",
    "parted",
    "bucketed",
    "as_orc",
    "global_temp.cached",
    "global_temp.from_rdd",
    "global_temp.in_the_plan",
    "global_temp.live",
    "(SELECT * FROM flat WHERE id > 1000)",
    "(SELECT * FROM flat WHERE false)",
    "(SELECT * FROM parted WHERE d < 3)",
    "(SELECT * FROM flat ORDER BY id LIMIT 50)",
    "(SELECT * FROM flat WHERE rand(7) < 0.8)",
    "(SELECT id, same(s) AS s, b, y, w, d, u FROM flat)",
    "(SELECT * FROM flat DISTRIBUTE BY d SORT BY s DESC)",
    "(SELECT /*+ REPARTITION(3) */ * FROM parted)",
    f"(SELECT DISTINCT {COLUMNS} FROM flat)",
    f"(SELECT {COLUMNS} FROM flat UNION ALL SELECT {COLUMNS} FROM parted WHERE d = 1)",
    "(SELECT t.* FROM parted t JOIN days USING (d) WHERE days.name != 'c')",
    "(SELECT t.* FROM flat t LEFT JOIN days ON t.d = days.d + 1)",
    "(SELECT * FROM flat WHERE d IN (SELECT d FROM days WHERE name < 'c'))",
    "(SELECT * FROM flat WHERE s < (SELECT max(s) FROM parted))",
    "(SELECT flat.* FROM flat LATERAL VIEW explode(sequence(0, d % 2)) AS copy)",
    "(SELECT id, s, avg(b) OVER (PARTITION BY u) AS b, y, w, d, u FROM flat)",
]
KEYS = [
    *("d", "d", "u", "d % 2 = 0", "nullif(u % 3, 1)", "tinyint(d)", "NULL + 1"),
    "array(0D, double('-0.0'), double('nan'), -double('nan'), NULL)[u % 5]",
    "float(d - 1) * 0",
    "CAST(d / 4 AS DECIMAL(30, 2))",
    "array('a', '', NULL, 'A')[u % 4]",
    "repeat(string(d), 126 + d)",
    "string(unhex(concat('E', d)))",
    "binary(repeat(string(u % 3), d * 70))",
    "date_add(date'1500-01-01', d)",
    "timestamp_micros(u % 3)",
    "CAST(timestamp_seconds(d) AS TIMESTAMP_NTZ)",
    "make_ym_interval(d)",
    "make_dt_interval(u % 3)",
    "make_interval(0, d % 2, 0, 30 * (u % 2))",
    "if(d = 2, NULL, named_struct('a.b', nullif(d, 1), 'c', struct(float(-0.0 * u), repeat('x', d * 99))))",
    "struct(NULL, d)",
    "struct(d, d)",
    "named_struct('a', d, 'A', make_interval(u % 2))",
    "array(array(1, NULL), array(NULL, 1), array(), NULL)[d]",
    "array((d - 1) * 0D, double(u % 2))",
    "array(string(unhex(concat('E', d))))",
    "array(timestamp_micros(d))",
    "collate(array('a', 'A', 'b', NULL)[u % 4], 'UTF8_LCASE')",
    "array(collate(array('a', 'A', 'b')[u % 3], 'UNICODE_CI'))",
    "if(u % 2 = 1, map(1, d, 2, 0), map(2, 0, 1, d))",
    "array(map('k', d), map(string(u % 2), NULL))",
    "struct(map(d, array(1.5D)), d)",
]
TIME_KEYS = [
    "window(timestamp_seconds(id * 7), '2 minutes')",
    "window(timestamp_seconds(id * 7), '4 minutes', '2 minutes')",
    "session_window(timestamp_seconds(id * id), '1 minute')",
]
GROUPINGS = [
    *["{keys}"] * 6,
    "ROLLUP({keys})",
    "CUBE({keys})",
    "GROUPING SETS (({keys}), (), (k0))",
]
ARGUMENTS = {
    "s": ["s", "s", "1 - s", "round(s, 1) * 0.9 + 0.05", "if(d = 1, NULL, s)", "string(s)", "0.5"],
    "y": ["y", "y", "y = 1", "nullif(y, d)"],
    "w": ["w", "2"],
    "b": ["b"],
    "u": ["u", "string(u % 4)", "array(u % 3)", "d"],
}
CONDITIONS = ["d > 0", "u % 2 = 0", "s > 0.3", "id < 0", "nullif(d, 1) < 3", "id < 2"]
BUILTIN_AGGREGATES = [
    *("count(*)", "count(*)", "sum(id)", "avg(s)", "max(string(u))", "count(s)"),
    *("count(DISTINCT u)", "count(DISTINCT d)", "count(DISTINCT id % 4)", "sum(DISTINCT w)"),
    *("count(*) FILTER (WHERE y = 1)", "count(DISTINCT u) FILTER (WHERE d > 0)"),
    *("size(collect_set(d))", "sum(CAST(w AS DECIMAL(9, 2)))", "max_by(u, id)"),
]
FRAMES = [
    "",
    "PARTITION BY {key}",
    "PARTITION BY d ORDER BY id",
    "ORDER BY d",
    "ORDER BY d RANGE 1 PRECEDING",
    "PARTITION BY u % 2 ORDER BY nullif(d, 2) DESC RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING",
    "ORDER BY nullif(d, 0) NULLS LAST RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING",
    "ORDER BY date_add(date'2020-01-01', d) RANGE BETWEEN INTERVAL 2 DAYS PRECEDING AND INTERVAL 1 DAY PRECEDING",
    "PARTITION BY {key} ORDER BY d, u RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
    "ORDER BY id ROWS BETWEEN 5 PRECEDING AND 1 PRECEDING",
]
# For each setting, the probability that a query overrides it, and the values to choose from.
SETTINGS = {
    "spark.sparkauc.binRows": (0.6, [8, 30]),
    "spark.sql.ansi.enabled": (0.4, ["true", "false"]),
    "spark.sql.codegen.wholeStage": (0.7, ["false"]),
    "spark.sql.codegen.factoryMode": (0.7, ["NO_CODEGEN"]),
    "spark.sql.adaptive.enabled": (0.2, ["false"]),
    "spark.sql.adaptive.coalescePartitions.enabled": (0.1, ["false"]),
    "spark.sql.autoBroadcastJoinThreshold": (0.1, [-1]),
    "spark.sql.caseSensitive": (0.05, ["true"]),
    "spark.sql.crossJoin.enabled": (0.05, ["false"]),
    "spark.sql.exchange.reuse": (0.05, ["false"]),
    "spark.sql.execution.arrow.compression.codec": (0.05, ["lz4", "zstd"]),
    "spark.sql.execution.arrow.maxRecordsPerBatch": (0.1, [3, 0]),
    "spark.sql.execution.arrow.useLargeVarTypes": (0.05, ["true"]),
    "spark.sql.execution.pythonUDF.arrow.enabled": (0.05, ["true", "false"]),
    "spark.sql.groupByAliases": (0.05, ["false"]),
    "spark.sql.legacy.timeParserPolicy": (0.05, ["LEGACY"]),
    "spark.sql.ansi.doubleQuotedIdentifiers": (0.05, ["true"]),
    "spark.sql.parser.escapedStringLiterals": (0.05, ["true"]),
    "spark.sql.parser.quotedRegexColumnNames": (0.05, ["true"]),
    "spark.sql.retainGroupColumns": (0.1, ["false"]),
    "spark.sql.session.timeZone": (0.1, ["Asia/Kathmandu"]),
    "spark.sql.shuffle.partitions": (0.1, [1, 3]),
    "spark.sql.optimizer.excludedRules": (
        0.05,
        [
            f"org.apache.spark.sql.catalyst.optimizer.{rule}"
            for rule in ("ConstantFolding", "ColumnPruning")
        ],
    ),
}


@dataclass(frozen=True)
class Query:
    source: str
    oracle: str
    with_avg: str
    """`source` with `avg` for each metric. If Spark rejects this, it may also reject `source`."""
    settings: dict
    shape: str
    productions: frozenset
    """The (kind, production) pairs that it uses."""

    @property
    def has_metrics(self):
        return self.source != self.oracle


def generate_query(seed):
    return _QueryGenerator(seed).build_query()


class _QueryGenerator:
    """Builds one template, in which <<n>> marks a part that differs between the query's versions."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choose = self.random.choice
        self.has_metrics = self.draw_boolean(0.55)
        self.substitutions = []
        self.productions = set()
        self.allows_distinct = True
        self.pinned_settings = set()

    def draw_boolean(self, probability):
        return self.random.random() < probability

    def choose_production(self, kind, choices):
        production = self.choose(choices)
        self.productions.add((kind, production))
        return production

    def build_query(self):
        shape = self.choose(SHAPES if self.has_metrics else SQL_SHAPES)
        template = shape(self)
        versions = (
            re.sub(
                r"<<(\d+)>>",
                lambda match, index=index: self.substitutions[int(match[1])][index],
                template,
            )
            for index in range(3)
        )
        settings = {
            name: self.choose(values)
            for name, (probability, values) in SETTINGS.items()
            if self.draw_boolean(probability) and name not in self.pinned_settings
        }
        return Query(*versions, settings, shape.__name__, frozenset(self.productions))

    def add_placeholder(self, source, oracle, with_avg):
        self.substitutions.append((source, oracle, with_avg))
        return f"<<{len(self.substitutions) - 1}>>"

    def choose_source(self):
        return self.choose_production("source", SOURCES)

    def choose_metric(self):
        metric = self.choose_production("metric", oracle_sql.METRICS)
        arguments = {name: self.choose(choices) for name, choices in ARGUMENTS.items()}
        self.productions |= {
            ("argument", item) for item in arguments.items() if f"{{{item[0]}}}" in metric.call
        }
        return metric, arguments

    def build_aggregate(self, over=None):
        """Return a scalar aggregate: a metric if `has_metrics`, else a built-in function."""
        window = "" if over is None else f" OVER ({over})"
        if not self.has_metrics:
            return self.choose(BUILTIN_AGGREGATES[:6] if window else BUILTIN_AGGREGATES) + window
        metric, arguments = self.choose_metric()
        distinct = not window and self.allows_distinct and self.draw_boolean(0.12)
        filter_clause = (
            f" FILTER (WHERE {self.choose_production('condition', CONDITIONS)})"
            if self.draw_boolean(0.05 if window else 0.2)
            else ""
        )
        rows = oracle_sql.build_collect_sql(metric, arguments, distinct) + filter_clause + window
        return self.add_placeholder(
            oracle_sql.build_call_sql(metric, arguments, distinct, filter_clause + window),
            oracle_sql.build_oracle_sql(metric, rows),
            f"avg({'DISTINCT ' if distinct else ''}s){filter_clause}{window}",
        )

    def build_aggregate_list(self):
        calls = [self.build_aggregate() for _ in range(self.choose([1, 1, 2, 3]))]
        candidates = [
            call for call in BUILTIN_AGGREGATES if self.allows_distinct or "DISTINCT" not in call
        ]
        builtin_calls = self.random.sample(candidates, self.choose([0, 1, 1, 2, 3]))
        self.productions |= {("builtin", call) for call in builtin_calls}
        return ", ".join(calls + builtin_calls)

    def build_where(self):
        return f" WHERE {self.choose(CONDITIONS)}" if self.draw_boolean(0.4) else ""

    def build_scalar_query(self):
        return (
            f"SELECT {self.build_aggregate()} AS v FROM {self.choose_source()}{self.build_where()}"
        )

    def build_daily_query(self):
        return f"SELECT d, {self.build_aggregate()} AS v, count(*) AS n FROM {self.choose_source()} GROUP BY d"

    # Query shapes: SQL

    def build_global_aggregate(self):
        return (
            f"SELECT {self.build_aggregate_list()} FROM {self.choose_source()}{self.build_where()}"
        )

    def build_grouped_aggregate(self):
        keys = self.random.sample(KEYS, self.choose([1, 1, 1, 2]))
        self.productions |= {("key", key) for key in keys}
        names = [f"k{index}" for index in range(len(keys))]
        key_projection = ", ".join(
            f"{key} AS {name}" for key, name in zip(keys, names, strict=True)
        )
        is_sortable = "make_interval" not in key_projection
        groupings = GROUPINGS if is_sortable else GROUPINGS[:1]
        grouping = self.choose_production("grouping", groupings).format(keys=", ".join(names))
        # Plain Spark fails, or merges groups, when it has to sort by a calendar interval.
        self.allows_distinct = is_sortable
        having = f" HAVING {self.build_aggregate()} > 0.4321" if self.draw_boolean(0.15) else ""
        # Spark may return any of a group's equal keys, so normalize them.
        normalized_keys = ", ".join(
            f"hex(replace(lower(string({name})), '-0.0', '0.0'))" for name in names
        )
        rows = f"(SELECT *, {key_projection} FROM {self.choose_source()})"
        return f"SELECT {normalized_keys}, {self.build_aggregate_list()} FROM {rows} GROUP BY {grouping}{having}"

    def build_time_window_aggregate(self):
        key = self.choose_production("time key", TIME_KEYS)
        start = f"unix_micros({key.partition('(')[0]}.start)"
        return f"SELECT {start}, {self.build_aggregate_list()} FROM {self.choose_source()} GROUP BY d % 2, {key}"

    def build_scalar_subqueries(self):
        source = self.choose_source()
        queries = (
            f"(SELECT {self.build_aggregate()} FROM {source}{self.build_where()})" for _ in range(2)
        )
        return f"SELECT {', '.join(queries)}"

    def build_union(self):
        source = self.choose_source()
        queries = (
            f"SELECT {self.build_aggregate()} FROM {source}{self.build_where()}" for _ in range(2)
        )
        return " UNION ALL ".join(queries)

    def build_cross_join(self):
        return (
            f"SELECT * FROM ({self.build_scalar_query()}) CROSS JOIN ({self.build_scalar_query()})"
        )

    def build_correlated_subquery(self):
        inner = (
            f"SELECT {self.build_aggregate()} FROM {self.choose_source()} t WHERE t.d = days.d + 1"
        )
        return self.choose(
            [f"SELECT name, ({inner}) FROM days", f"SELECT * FROM days, LATERAL ({inner})"]
        )

    def build_in_subquery(self):
        subquery = f"SELECT d FROM {self.choose_source()} GROUP BY d HAVING {self.build_aggregate()} > 0.4321"
        operator = self.choose(["IN", "NOT IN"])
        return f"SELECT count(*), sum(id) FROM parted WHERE d {operator} ({subquery})"

    def build_pruning_join(self):
        subquery = f"SELECT * FROM ({self.build_daily_query()}) WHERE v > 0.4321 AND n > 1"
        return f"SELECT d, v, count(*) FROM parted JOIN ({subquery}) USING (d) GROUP BY d, v"

    def build_pruned_input(self):
        return f"SELECT * FROM ({self.build_daily_query()}) JOIN days USING (d) WHERE name < 'c'"

    def build_cte_self_join(self):
        joined = "SELECT x.d, x.v, y.v, y.n FROM c x LEFT JOIN c y ON x.d = y.d + 1"
        return f"WITH c AS ({self.build_daily_query()}) {joined}"

    def build_nested_metrics(self):
        score = f"(abs(floor({self.build_aggregate()} * 997 + 0.123)) % 9 + 1) / 10D"
        other_columns = (
            "min(id) AS id, u % 3 * 1D AS b, u % 2 AS y, 1D * count(*) AS w, u % 4 AS d, u"
        )
        inner = f"SELECT {score} AS s, {other_columns} FROM (SELECT * FROM {self.choose_source()}) t GROUP BY t.u"
        return f"SELECT {self.build_aggregate_list()} FROM ({inner})"

    def build_metric_window(self):
        def choose_frame():
            return self.choose_production("frame", FRAMES).format(key=self.choose(KEYS))

        first_frame = choose_frame()
        columns = [
            self.build_aggregate(first_frame),
            self.build_aggregate(self.choose([first_frame, choose_frame()])),
        ]
        columns += self.choose(
            [[], [f"count(*) OVER ({first_frame})"], ["rank() OVER (ORDER BY d)"]]
        )
        # A frame of ROWS needs an order without ties.
        has_rows_frame = "ROWS" in first_frame + repr(self.substitutions)
        rows = self.choose_production("source", SOURCES[:9] if has_rows_frame else SOURCES)
        return f"SELECT id, {', '.join(columns)} FROM {rows}"

    def build_mixed_pandas_aggregate(self):
        # For two DISTINCT groups Spark adds JVM aggregates, which it rejects next to a pandas UDF.
        self.allows_distinct = False
        self.pinned_settings = {"spark.sql.exchange.reuse"}  # The UDF needs its own plan branch.
        spread = "double(max(id) - min(id))"
        udf_call = (
            self.add_placeholder("spread(id)", spread, spread) if self.has_metrics else spread
        )
        return f"SELECT {udf_call}, {self.build_aggregate_list()} FROM {self.choose_source()} GROUP BY {self.choose(['d', 'u, d'])}"

    def build_window_over_aggregate(self):
        return f"SELECT d, max({self.build_aggregate()}) OVER (ORDER BY d) FROM {self.choose_source()} GROUP BY d"

    def build_pivot(self):
        rows = f"(SELECT id % 2 AS half, s, b, y, w, u, d FROM {self.choose_source()})"
        with_avg = f"SELECT * FROM {rows} PIVOT (avg(s) FOR d IN (0, 2, 9))"
        if not self.has_metrics:
            return with_avg
        metric = self.choose_production("metric", oracle_sql.METRICS)
        arguments = {name: name for name in ARGUMENTS}
        used_columns = ", ".join(name for name in ARGUMENTS if f"{{{name}}}" in metric.call)
        source = (
            f"SELECT half, {', '.join(f'{column}{metric.field}' for column in ('c0', 'c2', 'c9'))} "
            f"FROM (SELECT half, d, {used_columns} FROM {rows}) "
            f"PIVOT ({metric.call.format(**arguments)} FOR d IN (0 AS c0, 2 AS c2, 9 AS c9))"
        )
        collected = oracle_sql.build_collect_sql(metric, arguments, distinct=False)
        cells = (
            oracle_sql.build_oracle_sql(metric, f"{collected} FILTER (WHERE d = {day})")
            for day in (0, 2, 9)
        )
        oracle = f"SELECT half, {', '.join(cells)} FROM {rows} GROUP BY half"
        return self.add_placeholder(source, oracle, with_avg)

    def build_shadowing_cte(self):
        with_clause = self.choose(
            [
                "WITH RECURSIVE counter(n) AS (SELECT 1), days AS",
                "WITH days",
                "WITH r2(n) AS (SELECT 1), days AS",
            ]
        )
        inverted = f"SELECT id AS offset, id, 1 - s AS s, b, y, w, d, u FROM {self.choose_source()}"
        return f"{with_clause} ({inverted}) SELECT {self.build_aggregate_list()} FROM days WHERE offset > 2"

    def build_join_with_metric_alias(self):
        join = self.choose(["JOIN VALUES (0), (1) AS r2(e) ON d = e", ", (SELECT 1) ks(e)"])
        return f"SELECT d AS day, {self.build_aggregate_list()} FROM {self.choose_source()} AS t {join} GROUP BY {self.choose(['ALL', '1', 't.d'])}"

    def build_pipe_query(self):
        grouping = self.choose(["", " GROUP BY d"])
        return f"FROM {self.choose_source()} |> AGGREGATE {self.build_aggregate()} AS v, count(*){grouping}"

    def build_script(self):
        return f"BEGIN DECLARE floor_id INT DEFAULT 3; SELECT {self.build_aggregate()} AS v, count(*) FROM {self.choose_source()} WHERE id > floor_id; END"

    def build_star_argument(self):
        return f"SELECT d, {self.build_aggregate()}, count(DISTINCT *), sum(hash(*)) FROM {self.choose_source()} GROUP BY d"

    # Query shapes: DataFrame programs

    def build_column_and_oracle(self, over=None, suffix=""):
        """Return a metric as a Column, and as the oracle's SQL."""
        metric, arguments = self.choose_metric()
        window = f" OVER ({over})" if over else ""
        rows = oracle_sql.build_collect_sql(metric, arguments, distinct=False) + window
        column = oracle_sql.build_column_source(metric, arguments, suffix)
        return column, oracle_sql.build_oracle_sql(metric, rows)

    def create_program(self, method_calls, oracle, source):
        return self.add_placeholder(
            f"{PROGRAM_PREFIX}spark.sql({f'SELECT * FROM {source}'!r}){method_calls}",
            oracle,
            oracle,
        )

    def build_grouped_program(self):
        (column, oracle), source = self.build_column_and_oracle(), self.choose_source()
        method, grouping = self.choose(
            [("groupBy", "d, u % 2"), ("rollup", "ROLLUP(d, u % 2)"), ("cube", "CUBE(d, u % 2)")]
        )
        builtin = self.choose(BUILTIN_AGGREGATES)
        calls = f".{method}('d', F.col('u') % 2).agg({column}, F.expr({builtin!r}))"
        oracle = f"SELECT d, u % 2, {oracle}, {builtin} FROM {source} GROUP BY {grouping}"
        program = self.create_program(calls, oracle, source)
        self.pinned_settings = {"spark.sql.retainGroupColumns"}
        return program

    def build_global_program(self):
        (column, oracle), source = self.build_column_and_oracle(), self.choose_source()
        builtin, sql = self.choose(
            [
                ("F.count('*')", "count(*)"),
                ("F.count_distinct('*')", "count(DISTINCT *)"),
                ("F.sum(F.hash('*'))", "sum(hash(*))"),
            ]
        )
        calls = f".{self.choose(['agg', 'select'])}({column} * 2, {builtin})"
        return self.create_program(calls, f"SELECT {oracle} * 2, {sql} FROM {source}", source)

    def build_deep_program(self):
        (column, oracle), source = self.build_column_and_oracle(), self.choose_source()
        chain = (
            "reduce(lambda rows, i: rows.withColumn(f'c{i}', F.col('id') + i), range(60), frame)"
        )
        calls = f".transform(lambda frame: {chain}).agg({column}, F.max('c59'))"
        return self.create_program(calls, f"SELECT {oracle}, max(id + 59) FROM {source}", source)

    def build_ordering_program(self):
        (column, oracle), source = self.build_column_and_oracle(), self.choose_source()
        calls = (
            f".groupBy('d').agg(F.count('*')).orderBy(F.round({column}, 9).desc(), 'd').limit(2)"
        )
        self.pinned_settings = {"spark.sql.retainGroupColumns"}
        rows = f"SELECT d, count(*) AS n, round({oracle}, 9) AS v FROM {source} GROUP BY d"
        return self.create_program(
            calls, f"SELECT d, n FROM ({rows}) ORDER BY v DESC, d LIMIT 2", source
        )

    def build_window_program(self):
        key, source = self.choose(KEYS), self.choose_source()
        column, oracle = self.build_column_and_oracle(
            f"PARTITION BY {key}", f".over(Window.partitionBy(F.expr({key!r})))"
        )
        return self.create_program(
            f".select('id', {column})", f"SELECT id, {oracle} FROM {source}", source
        )

    def build_embedded_sql_program(self):
        """Return a program with SQL in a subquery expression, a view or EXECUTE IMMEDIATE."""
        metric, arguments = self.choose_metric()
        call = oracle_sql.build_call_sql(metric, arguments, False, "")
        rows = oracle_sql.build_collect_sql(metric, arguments, distinct=False)
        oracle = oracle_sql.build_oracle_sql(metric, rows)
        query_suffix = f"+ count(*) AS v FROM {self.choose_source()}{self.build_where()}"
        query = f"SELECT {call} {query_suffix}"
        query_literal = "'" + query.replace("'", "' || chr(39) || '") + "'"
        program = self.choose(
            [
                f"spark.range(1).selectExpr({f'({query})'!r})",
                f"[spark.sql({f'CREATE OR REPLACE TEMP VIEW stored AS {query}'!r}), spark.table('stored')][1]",
                f"spark.sql({f'EXECUTE IMMEDIATE {query_literal}'!r})",
            ]
        )
        return self.add_placeholder(
            PROGRAM_PREFIX + program,
            f"SELECT {oracle} {query_suffix}",
            f"SELECT avg(s) {query_suffix}",
        )


# A repeated entry is chosen more often. The order determines each seed's query.
SQL_SHAPES = [
    *[_QueryGenerator.build_global_aggregate] * 2,
    _QueryGenerator.build_time_window_aggregate,
    _QueryGenerator.build_scalar_subqueries,
    _QueryGenerator.build_union,
    _QueryGenerator.build_cross_join,
    _QueryGenerator.build_correlated_subquery,
    _QueryGenerator.build_in_subquery,
    _QueryGenerator.build_pruning_join,
    _QueryGenerator.build_pruned_input,
    _QueryGenerator.build_cte_self_join,
    _QueryGenerator.build_pivot,
    _QueryGenerator.build_nested_metrics,
    _QueryGenerator.build_window_over_aggregate,
    _QueryGenerator.build_mixed_pandas_aggregate,
    _QueryGenerator.build_shadowing_cte,
    _QueryGenerator.build_join_with_metric_alias,
    _QueryGenerator.build_pipe_query,
    _QueryGenerator.build_star_argument,
    *[_QueryGenerator.build_metric_window] * 3,
    *[_QueryGenerator.build_grouped_aggregate] * 7,
]
SHAPES = [
    *SQL_SHAPES,
    _QueryGenerator.build_script,
    *[_QueryGenerator.build_grouped_program] * 2,
    _QueryGenerator.build_global_program,
    _QueryGenerator.build_deep_program,
    _QueryGenerator.build_ordering_program,
    _QueryGenerator.build_window_program,
    _QueryGenerator.build_embedded_sql_program,
]
