"""Intercepts each request that a Spark Connect client sends, and rewrites its metric calls."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from weakref import WeakKeyDictionary

from pyspark.sql import SparkSession

from sparkauc.execution.sql.udfs import AGGREGATE_UDF_TAG
from sparkauc.planner.connect import client
from sparkauc.planner.connect.checkpoints import CHECKPOINT_HINT, resolve_checkpoint_hints
from sparkauc.planner.connect.client import Client, Message, Relation
from sparkauc.planner.connect.context import Purpose, RewriteContext, SessionState
lazy from sparkauc.planner.connect.column_rewriter import rewrite_columns
lazy from sparkauc.planner.connect.sql_rewriter import rewrite_sql

_SCHEMA_REQUESTS = {"schema", "is_local", "is_streaming", "tree_string"}
_lock = threading.Lock()


def get_session_state(spark: SparkSession) -> SessionState:
    """Return the state of `spark`, and install the interceptor if it is not installed yet."""
    with _lock:
        return _install_interceptor().get_state(client.get_client(spark))


@cache
def _install_interceptor() -> Interceptor:
    interceptor = Interceptor()
    client.install_hooks(interceptor)
    return interceptor


class Interceptor:
    """Rewrites the outgoing requests of every Spark Connect client in this process."""

    def __init__(self) -> None:
        self._states: WeakKeyDictionary[Client, SessionState] = WeakKeyDictionary()
        self._thread = threading.local()

    def get_state(self, session_client: Client) -> SessionState:
        return self._states.setdefault(session_client, SessionState())

    def copy_session(self, source: Client, clone: Client) -> None:
        state = self.get_state(source)
        self._states[clone] = replace(
            state, functions=dict(state.functions), unverified_names=set(state.unverified_names)
        )

    def may_rewrite(self, session_client: Client, message: Message) -> bool:
        if getattr(self._thread, "is_rewriting", False):  # A rewrite sends requests of its own.
            return False
        data = message.SerializeToString().lower()
        functions = self.get_state(session_client).functions
        # EXECUTE IMMEDIATE can take a query with metric calls from a variable.
        markers = [CHECKPOINT_HINT, *functions, *(["immediate"] if functions else [])]
        return AGGREGATE_UDF_TAG in data or any(marker.encode() in data for marker in markers)

    def rewrite_request(self, session_client: Client, request: Message) -> Message:
        if not self.may_rewrite(session_client, request):
            return request
        spark, state = client.wrap_client(session_client), self.get_state(session_client)
        context = RewriteContext(spark, state, _get_purpose(request))
        rewritten = client.copy_message(request)
        self._thread.is_rewriting = True
        try:
            if state.is_planner_enabled:
                _rewrite_relations(context, rewritten)
            resolve_checkpoint_hints(context, rewritten)
        finally:
            self._thread.is_rewriting = False
        _track_definitions(state, request)
        return rewritten


def _get_purpose(request: Message) -> Purpose:
    if request.DESCRIPTOR.name == "AnalyzePlanRequest":
        return Purpose.SCHEMA if request.WhichOneof("analyze") in _SCHEMA_REQUESTS else Purpose.PLAN
    is_view = request.plan.command.HasField("create_dataframe_view")
    return Purpose.STORE if is_view else Purpose.EXECUTE


def _rewrite_relations(context: RewriteContext, request: Message) -> None:
    """Rewrite `request` in place, bottom-up."""
    relations = client.find_relations(request)
    is_sql_command = request.DESCRIPTOR.name == "ExecutePlanRequest" and (
        request.plan.command.HasField("sql_command")
    )

    def get_ancestors(index: int | None) -> Iterator[Relation]:
        while index is not None:
            ancestor, index = relations[index]
            yield ancestor

    for relation, parent_index in reversed(relations):
        if relation.HasField("sql"):
            parent = next(get_ancestors(parent_index), None)
            if parent is None or not parent.with_relations.root.HasField("sql"):
                rewrite_sql(context, relation, is_command=is_sql_command and parent is None)
        elif relation.with_relations.root.HasField("sql"):
            rewrite_sql(context, relation, is_command=is_sql_command and parent_index is None)
        else:
            rewrite_columns(context, relation, get_ancestors(parent_index))


def _track_definitions(state: SessionState, request: Message) -> None:
    """Record in `state` each registered function name that `request` may drop or redefine."""
    if request.DESCRIPTOR.name != "ExecutePlanRequest":
        return
    udf = request.plan.command.register_function
    if udf.function_name and AGGREGATE_UDF_TAG not in udf.python_udf.command:
        state.functions.pop(udf.function_name.lower(), None)
    statement = request.plan.command.sql_command.SerializeToString().lower()
    if b"function" in statement:
        state.unverified_names |= {name for name in state.functions if name.encode() in statement}
