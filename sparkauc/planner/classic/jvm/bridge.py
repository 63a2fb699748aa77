"""Accesses Spark's Scala classes and collections through py4j."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from pyspark.sql import SparkSession

# Objects in the JVM.
type Plan = Any
type Expression = Any


def get_gateway() -> Any:
    from pyspark import SparkContext  # A Spark Connect client may not have it.

    return SparkContext._gateway


def get_java_class(name: str) -> Any:
    return _resolve_class(get_gateway(), name)


@cache
def _resolve_class(gateway: Any, name: str) -> Any:
    return getattr(gateway.jvm, name)


def get_spark_class(name: str) -> Any:
    return get_java_class(f"org.apache.spark.{name}")


def get_scala_object(name: str) -> Any:
    return getattr(get_spark_class(f"{name}$"), "MODULE$")


def get_classic_class(name: str) -> Any:
    return get_spark_class(f"sql.classic.{name}")


def get_active_session() -> SparkSession:
    """Return the session whose query this thread is planning, which may be a stream's clone."""
    from pyspark import SparkContext

    assert SparkContext._active_spark_context
    return SparkSession(
        SparkContext._active_spark_context, get_classic_class("SparkSession").active()
    )


def from_seq(seq: Any) -> list[Any]:
    return [seq.apply(index) for index in range(seq.size())]


def to_seq(values: Iterable[Any]) -> Any:
    return get_spark_class("api.python.PythonUtils").toSeq(list(values))


def to_map(pairs: Iterable[tuple[Any, Any]]) -> Any:
    entries = get_java_class("java.util.HashMap")()
    for key, value in pairs:
        entries.put(key, value)
    return get_spark_class("api.python.PythonUtils").toScalaMap(entries)


def to_option(value: Any) -> Any:
    return get_java_class("scala.Option").apply(value)


def get_class_name(instance: Any) -> str:
    return str(instance.getClass().getName())


def get_private_field(instance: Any, name: str) -> Any:
    field = instance.getClass().getDeclaredField(name)
    field.setAccessible(True)
    return field.get(instance)


def copy_node(node: Any, changes: Mapping[int, Any]) -> Any:
    """Return a copy of `node` with the constructor arguments in `changes` replaced, by index.

    Scala's `copy` needs every argument, and their number may differ in a vendor's build.
    """
    arguments = get_gateway().new_array(get_java_class("java.lang.Object"), node.productArity())
    for index in range(len(arguments)):
        arguments[index] = changes[index] if index in changes else node.productElement(index)
    return node.makeCopy(arguments)


class ScalaFunction:
    """A Python function that the JVM can call."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.apply = function

    class Java:
        implements = ("scala.Function1",)


def start_callback_server() -> None:
    """Start the server through which the JVM calls Python, and require the gateway's auth token.

    PySpark starts it without authentication, and may already have done so for `foreachBatch`.
    A running server reads these parameters for each new connection.
    """
    from py4j.java_gateway import JavaObject
    from py4j.protocol import unescape_new_line
    from pyspark.java_gateway import ensure_callback_server_started

    gateway = get_gateway()
    token = gateway.gateway_parameters.auth_token
    gateway.callback_server_parameters.auth_token = token
    ensure_callback_server_started(gateway)  # type: ignore[no-untyped-call,unused-ignore]
    # Setting the callback port resets the JVM's callback client, which clears its token.
    client = JavaObject("GATEWAY_SERVER", gateway._gateway_client).getCallbackClient()
    field = get_java_class("py4j.CallbackClient")._java_lang_class.getDeclaredField("authToken")
    field.setAccessible(True)
    field.set(client, unescape_new_line(token))
