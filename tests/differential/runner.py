"""Runs generated queries in two sessions, one with sparkauc and one without, and compares."""

import re
import warnings

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

import sparkauc
from differential.grammar import generate_query
from differential.programs import apply_settings, is_equal, run_source
from differential.sessions import (
    create_connect_session,
    create_tables,
    drop_tables,
    register_test_udfs,
)
from sparkauc.planner.connect import client, interceptor

MATCHES_ORACLE, SAME_PLAN, INVALID = "matches the oracle", "same plan", "plain Spark rejects"
SAME_REQUEST, PARALLEL, SAFE_PATH, WINDOW = (
    "same request",
    "parallel",
    "safe path",
    "window aggregate",
)
MIXED_AGGREGATES = "rejected next to a pandas aggregate, as avg is"
_WINDOW_SHAPES = {"build_metric_window", "build_window_program"}


class MismatchError(AssertionError):
    """A query's rows, schema, plan or request differ from the reference session's."""


class Sessions:
    def __init__(self, spark, reference_session):
        """`reference_session` shares `spark`'s tables, but not its session extensions."""
        self.session_under_test = sparkauc.register(spark)
        self.reference_session = reference_session
        create_tables(self.reference_session)
        for session in (self.session_under_test, self.reference_session):
            register_test_udfs(session)

    def close(self):
        drop_tables(self.reference_session)

    def check(self, seed):
        """Run the query of `seed`. Return one of the outcomes above, or raise `MismatchError`."""
        query = generate_query(seed)
        try:
            with apply_settings([self.reference_session, self.session_under_test], query.settings):
                if query.has_metrics:
                    return self._check_metrics(query)
                return self._check_unchanged(query)
        except MismatchError as error:
            raise MismatchError(f"seed {seed}: {error}\n{query.source}\n{query.settings}") from None

    def _check_unchanged(self, query):
        # Spark orders some columns by the hash of their ids, so its own plan can vary.
        # A table gets new ids when the session's relation cache is invalidated.
        reference_plans = set()
        for _ in range(30):
            try:
                reference_plans.add(_get_plan(self.reference_session, query.source))
            except PySparkException, Py4JJavaError:
                return INVALID
            plan = _get_plan(self.session_under_test, query.source)
            if plan in reference_plans:
                return SAME_PLAN
            for session in (self.reference_session, self.session_under_test):
                session._jsparkSession.sessionState().catalog().invalidateAllCachedTables()
        # With many such columns no order recurs, so compare the nodes without their order of columns.
        if len(reference_plans) > 20 and _sort_tokens(plan) in map(_sort_tokens, reference_plans):
            return SAME_PLAN
        raise MismatchError("the optimized plan differs from the reference session's")

    def _check_metrics(self, query):
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "sparkauc")
            return self._compare_with_oracle(
                query, run_source(self.session_under_test, query.source)
            )

    def _compare_with_oracle(self, query, actual):
        expected = run_source(self.reference_session, query.oracle)
        if expected.error:
            return INVALID
        if actual.error:
            avg_error = run_source(self.reference_session, query.with_avg).error
            if avg_error and avg_error[:40] == actual.error[:40]:
                return INVALID
        if actual.error or not is_equal(actual.rows, expected.rows):
            raise MismatchError(
                f"got {actual.error or actual.rows!s:.600}, expected {expected.rows!s:.600}"
            )
        return MATCHES_ORACLE


class ConnectSessions(Sessions):
    """`Sessions` on Spark Connect. Column names and types must also match classic Spark's."""

    def __init__(self, server):
        super().__init__(server.session, create_connect_session(server.session))
        self._server = server

    def _check_unchanged(self, query):
        request = client.proto.ExecutePlanRequest()
        request.plan.command.sql_command.input.sql.query = query.source
        rewrite_request = interceptor._install_interceptor().rewrite_request
        if rewrite_request(self.session_under_test.client, request) != request:
            raise MismatchError("the interceptor changed a request without metrics")
        return SAME_REQUEST

    def _check_metrics(self, query):
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "sparkauc")
            actual = run_source(self.session_under_test, query.source)
        if "spread(" in query.source and "must be an Arrow UDF" in (actual.error or ""):
            return MIXED_AGGREGATES
        if self._compare_with_oracle(query, actual) == INVALID:
            return INVALID
        classic = self._server.run_on_classic(query.source, query.settings, collect=False)
        if actual.dtypes != classic.dtypes:
            raise MismatchError(
                f"got the columns {actual.dtypes}, expected {classic.dtypes or classic.error}"
            )
        if any("sparkauc" in str(warning.message) for warning in caught):
            return SAFE_PATH
        return WINDOW if query.shape in _WINDOW_SHAPES else PARALLEL


def _sort_tokens(plan):
    """Return the sorted names, literals and operators of each node of `plan`."""
    return [sorted(re.findall(r"\w+|[^\w\s]", line)) for line in plan.splitlines()]


def _get_plan(session, query):
    """Return the optimized plan, with its ids numbered in order of appearance."""
    text = session.sql(query)._jdf.queryExecution().optimizedPlan().toString()
    ids = {}
    return re.sub(
        r"(?<=#)\d+|(?<=CTERelationDef )\d+|(?<=CTERelationRef )\d+|(?<=propagatedFilter_)\d+|(?<=_common_expr_)\d+|(?<=lambda [a-z]_)\d+",
        lambda match: str(ids.setdefault(match[0], len(ids))),
        text,
    )
