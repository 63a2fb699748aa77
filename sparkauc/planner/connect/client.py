"""Every private part of the Spark Connect client that sparkauc uses."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql.types import StructType

# These need gRPC, which classic Spark does without.
lazy from pyspark.sql.connect import proto as proto
lazy from pyspark.sql.connect.client import SparkConnectClient
lazy from pyspark.sql.connect.column import Column as RemoteColumn
lazy from pyspark.sql.connect.dataframe import DataFrame as RemoteFrame
lazy from pyspark.sql.connect.expressions import Expression
lazy from pyspark.sql.connect.plan import LocalRelation, LogicalPlan
lazy from pyspark.sql.connect.session import SparkSession as RemoteSession

type Client = Any
# Protocol buffer messages.
type Message = Any
type Relation = Any
type ProtoExpression = Any

# Messages that can be large, and contain neither a relation nor a call.
_LEAF_MESSAGES = {"Literal", "DataType", "PythonUDF", "LocalRelation"}


class RequestHooks(Protocol):
    def may_rewrite(self, client: Client, message: Message) -> bool:
        """Return False only if `rewrite_request` would not change `message`."""

    def rewrite_request(self, client: Client, request: Message) -> Message:
        """Return the request to send in place of `request`, which must not be changed."""

    def copy_session(self, source: Client, clone: Client) -> None: ...


class _Stub:
    """Wraps a client's gRPC stub, through which every request with a plan goes."""

    def __init__(self, client: Client, stub: Any, rewrite: Callable[..., Message]) -> None:
        self._client, self._stub, self._rewrite = client, stub, rewrite

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stub, name)

    def ExecutePlan(self, request: Message, **options: Any) -> Any:  # noqa: N802 - gRPC's name.
        return self._stub.ExecutePlan(self._rewrite(self._client, request), **options)

    def AnalyzePlan(self, request: Message, **options: Any) -> Any:  # noqa: N802 - gRPC's name.
        return self._stub.AnalyzePlan(self._rewrite(self._client, request), **options)


def install_hooks(hooks: RequestHooks) -> None:
    """Patch the client class, since a Column can reach any session of the process.

    Raises AttributeError, and changes nothing, if this PySpark lacks one of the methods.
    """
    client_class: Any = SparkConnectClient
    stub, set_plan = client_class._stub, client_class._try_compress_and_set_plan
    execute_command, clone = client_class.execute_command, client_class.clone

    def set_plan_uncompressed(
        client: Client, plan: Message, message: Message, op_type: int
    ) -> None:
        # Python cannot parse a deep plan back, so compression waits until after the rewrite.
        if hooks.may_rewrite(client, message):
            is_command = message.DESCRIPTOR.name == "Command"
            (plan.command if is_command else plan.root).CopyFrom(message)
        else:
            set_plan(client, plan, message, op_type)

    def rewrite_and_compress(client: Client, request: Message) -> Message:
        rewritten = hooks.rewrite_request(client, request)
        if rewritten is not request:
            operations = proto.Plan.CompressedOperation
            for plan in _find_plans(rewritten):
                if plan.HasField("root"):
                    set_plan(client, plan, copy_message(plan.root), operations.OP_TYPE_RELATION)
                elif plan.HasField("command"):
                    set_plan(client, plan, copy_message(plan.command), operations.OP_TYPE_COMMAND)
        return rewritten

    def execute_and_restore_query(
        client: Client, command: Message, *args: Any, **kwargs: Any
    ) -> Any:
        # For a query the server returns the rewritten SQL. The DataFrame keeps the original
        # instead, so that each action plans it for the current state of the tables.
        result = execute_command(client, command, *args, **kwargs)
        relation = result[1].get("sql_command_result")
        is_query = relation is not None and relation.WhichOneof("rel_type") in (
            "sql",
            "with_relations",
        )
        if is_query and hooks.may_rewrite(client, command):
            result[1]["sql_command_result"] = copy_message(command.sql_command.input)
        return result

    def clone_with_state(client: Client, *args: Any, **kwargs: Any) -> Client:
        cloned = clone(client, *args, **kwargs)
        hooks.copy_session(client, cloned)
        return cloned

    client_class._stub = stub.getter(
        lambda self: _Stub(self, stub.fget(self), rewrite_and_compress)
    )
    client_class._try_compress_and_set_plan = set_plan_uncompressed
    client_class.execute_command = execute_and_restore_query
    client_class.clone = clone_with_state


def _find_plans(message: Message) -> Iterator[Message]:
    for child in get_children(message):
        yield from [child] if child.DESCRIPTOR.name == "Plan" else []
        if child.DESCRIPTOR.containing_type is not None:
            yield from _find_plans(child)


def get_client(spark: Any) -> Client:
    return spark.client


def wrap_client(client: Client) -> SparkSession:
    """Return a session object for `client`, built as `cloneSession` builds one."""

    class BorrowedSession(RemoteSession):
        def __del__(self) -> None:
            """The user's session object closes the client."""

    spark: Any = object.__new__(BorrowedSession)
    spark._client, spark._session_id = client, client._session_id
    session: SparkSession = spark
    return session


def copy_message(message: Message) -> Message:
    copy = type(message)()
    copy.CopyFrom(message)
    return copy


def get_children(message: Message) -> Iterator[Message]:
    for field, value in message.ListFields():
        message_type = field.message_type
        if message_type is None or message_type.name in _LEAF_MESSAGES:
            continue
        if not message_type.GetOptions().map_entry:
            yield from value if field.is_repeated else [value]


def find_relations(message: Message) -> list[tuple[Relation, int | None]]:
    """Return each relation in `message` before its inputs, with the list index of its parent."""
    relations: list[tuple[Relation, int | None]] = []
    stack: list[tuple[Message, int | None]] = [(message, None)]
    while stack:  # A plan can be deeper than Python's recursion limit.
        node, parent_index = stack.pop()
        if node.DESCRIPTOR.name == "Relation":
            relations.append((node, parent_index))
            parent_index = len(relations) - 1
        stack += [(child, parent_index) for child in get_children(node)]
    return relations


def find_expressions(message: Message) -> list[ProtoExpression]:
    """Return each expression of `message` before its arguments, but none of another relation."""
    expressions, stack = [], [message]
    while stack:
        node = stack.pop()
        if node.DESCRIPTOR.name == "Expression":
            expressions.append(node)
        stack += [child for child in get_children(node) if child.DESCRIPTOR.name != "Relation"]
    return expressions


def to_frame(spark: Any, relation: Relation) -> DataFrame:
    snapshot = copy_message(relation)

    class FixedPlan(LogicalPlan):
        def plan(self, session: Any) -> Relation:
            return snapshot

    return RemoteFrame(FixedPlan(None), spark)


def to_column(expression: ProtoExpression) -> Column:
    snapshot = copy_message(expression)

    class FixedExpression(Expression):
        def to_plan(self, session: Any) -> ProtoExpression:
            return snapshot

    return RemoteColumn(FixedExpression())


def to_relation(frame: Any) -> Relation:
    return frame._plan.plan(get_client(frame.sparkSession))


def to_expression(spark: SparkSession, column: Any) -> ProtoExpression:
    return column._expr.to_plan(get_client(spark))


def create_stub_frame(spark: Any, schema: StructType) -> DataFrame:
    """Return a frame without rows, whose plan is quick to analyze."""
    return RemoteFrame(LocalRelation(None, schema.json()), spark)


def substitute_input(frame: DataFrame, stub: DataFrame, input_frame: DataFrame) -> DataFrame:
    """Return `frame` with the plan of `input_frame` in place of each use of `stub`."""
    root, replacement = copy_message(to_relation(frame)), to_relation(input_frame)
    stub_id = to_relation(stub).common.plan_id
    for relation, _ in find_relations(root):
        if relation.HasField("local_relation") and relation.common.plan_id == stub_id:
            relation.CopyFrom(replacement)
    return to_frame(frame.sparkSession, root)


def create_lazy_checkpoint(spark: SparkSession, relation: Relation) -> DataFrame:
    """Return `relation` after `localCheckpoint(eager=False)`. That method fails on a deep plan."""
    command = proto.Command()
    command.checkpoint_command.relation.CopyFrom(relation)
    command.checkpoint_command.local = True
    frame: DataFrame = get_client(spark).execute_command(command)[1]["checkpoint_command_result"]
    return frame


def explain_frame(frame: Any, mode: str) -> str:
    """Return the plan as text, or the error message that the server returns instead."""
    return str(frame._explain_string(mode=mode))
