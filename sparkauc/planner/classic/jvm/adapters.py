"""Java adapters for Spark's extension points. They contain no metric or planning logic.

The extension points are abstract classes, and py4j implements only interfaces. So Janino, which
Spark includes, compiles these adapters on the driver. They are never sent to executors.
"""

from collections.abc import Callable
from typing import Any, Protocol

from pyspark.sql import SparkSession
from pyspark.sql.types import DataType

from sparkauc.planner.classic.jvm.bridge import (
    Expression,
    Plan,
    ScalaFunction,
    from_seq,
    get_classic_class,
    get_java_class,
    start_callback_server,
    to_seq,
)

_JAVA_SOURCE = """
import scala.Option;
import scala.collection.immutable.IndexedSeq;
import scala.collection.immutable.Seq;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.plans.QueryPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.catalyst.trees.*;
import org.apache.spark.sql.execution.aggregate.ScalaUDAF;
import org.apache.spark.sql.expressions.*;
import org.apache.spark.sql.types.*;

// An aggregate with a name and a result type, which Spark analyzes and optimizes like avg.
public class SparkaucPlaceholder extends UserDefinedAggregateFunction {
  private String metricName;
  private DataType resultType;
  private scala.Function1 validateCallback;
  private Object originalArguments;
  public void configure(String metricName, DataType resultType, scala.Function1 validateCallback) {
    this.metricName = metricName;
    this.resultType = resultType;
    this.validateCallback = validateCallback;
  }
  public SparkaucPlaceholder copyForCall() {
    SparkaucPlaceholder copy = new SparkaucPlaceholder();
    copy.configure(metricName, resultType, validateCallback);
    return copy;
  }
  public Object getOriginalArguments() { return originalArguments; }
  public void validateCall(ScalaUDAF call) {
    ((scala.util.Try) validateCallback.apply(call)).get();
    originalArguments = call.children();
  }
  // Equality by metric name lets Spark deduplicate equal calls.
  public int hashCode() { return metricName.hashCode(); }
  public boolean equals(Object other) {
    return other instanceof SparkaucPlaceholder
      && metricName.equals(((SparkaucPlaceholder) other).getMetricName());
  }
  public String getMetricName() { return metricName; }
  public StructType inputSchema() { return new StructType(); }
  public DataType dataType() { return resultType; }
  public boolean deterministic() { return true; }
  public StructType bufferSchema() { return new StructType(); }
  public void initialize(MutableAggregationBuffer buffer) { evaluate(buffer); }
  public void update(MutableAggregationBuffer buffer, Row row) { evaluate(buffer); }
  public void merge(MutableAggregationBuffer buffer, Row row) { evaluate(buffer); }
  public Object evaluate(Row buffer) { return writeReplace(); }
  // Java serialization calls this, so a placeholder is never sent to an executor.
  public Object writeReplace() {
    throw new IllegalStateException("sparkauc: the planner did not see this query. Call "
      + "sparkauc.register on its session, and do not exclude SparkaucRule.");
  }
}

// A call that Python validates once Spark has resolved the types of its arguments.
public class SparkaucCall extends ScalaUDAF {
  private boolean isValidated;
  public SparkaucCall(
      Seq arguments, UserDefinedAggregateFunction function, int mutableBufferOffset,
      int inputBufferOffset, Option name) {
    super(arguments, function, mutableBufferOffset, inputBufferOffset, name);
  }
  public org.apache.spark.sql.catalyst.analysis.TypeCheckResult checkInputDataTypes() {
    if (!isValidated) ((SparkaucPlaceholder) udaf()).validateCall(this);
    isValidated = true;
    return super.checkInputDataTypes();
  }
  public ScalaUDAF withNewChildrenInternal(IndexedSeq arguments) {
    if (isValidated) return new ScalaUDAF(arguments, udaf(), 0, 0, udafName());
    return new SparkaucCall(arguments, udaf(), 0, 0, udafName());
  }
}

// The function builder in Spark's registry. It maps arguments to a call.
public class SparkaucFunction extends scala.runtime.AbstractFunction1 {
  private SparkaucPlaceholder placeholder;
  private String name;
  public void configure(SparkaucPlaceholder placeholder, String name) {
    this.placeholder = placeholder;
    this.name = name;
  }
  public Object apply(Object arguments) {
    return new SparkaucCall(
      (Seq) arguments, placeholder.copyForCall(), 0, 0, Option.apply(name));
  }
}

// Calls Python for each plan node that has a placeholder. Other queries stay in the JVM.
public class SparkaucNodeRewriter extends scala.runtime.AbstractPartialFunction {
  private scala.Function1 rewriteCallback;
  public void configure(scala.Function1 rewriteCallback) { this.rewriteCallback = rewriteCallback; }
  public boolean isDefinedAt(Object node) {
    return containsPlaceholder(((QueryPlan) node).expressions());
  }
  public Object applyOrElse(Object node, scala.Function1 fallback) {
    if (!isDefinedAt(node)) return fallback.apply(node);
    return ((scala.util.Try) rewriteCallback.apply(node)).get();
  }
  public boolean isPlaceholder(Object node) {
    return node instanceof ScalaUDAF && ((ScalaUDAF) node).udaf() instanceof SparkaucPlaceholder;
  }
  public boolean containsPlaceholder(Object expressions) {
    scala.collection.Iterator iterator = ((scala.collection.Iterable) expressions).iterator();
    while (iterator.hasNext()) {
      TreeNode node = (TreeNode) iterator.next();
      if (isPlaceholder(node)) return true;
      if (node.containsPattern(TreePattern.AGGREGATE_EXPRESSION())
          && containsPlaceholder(node.children())) {
        return true;
      }
    }
    return false;
  }
}

public class SparkaucRule extends Rule {
  private SparkaucNodeRewriter nodeRewriter;
  private scala.Function1 finalizeCallback;
  private ThreadLocal currentQuery = new ThreadLocal();
  public Object getCurrentQuery() { return currentQuery.get(); }
  public void configure(SparkaucNodeRewriter nodeRewriter, scala.Function1 finalizeCallback) {
    this.nodeRewriter = nodeRewriter;
    this.finalizeCallback = finalizeCallback;
  }
  public TreeNode apply(TreeNode plan) {
    // Spark first optimizes each subquery separately. It is rewritten later, with its outer query.
    if (nodeRewriter == null || plan.nodeName().equals("Subquery")) return plan;
    Object outerQuery = currentQuery.get();
    currentQuery.set(plan);
    try {
      Object rewritten = ((QueryPlan) plan).transformUpWithSubqueries(nodeRewriter);
      if (rewritten == plan) return plan;
      return (TreeNode) ((scala.util.Try) finalizeCallback.apply(rewritten)).get();
    } finally {
      currentQuery.set(outerQuery);
    }
  }
}

// Spark calls this whenever it lists the optimizer rules of a session with these extensions.
public class SparkaucRuleInjector extends scala.runtime.AbstractFunction1 {
  private Rule rule;
  private Rule noOpRule = new SparkaucRule();
  public void configure(Rule rule) { this.rule = rule; }
  public synchronized Object apply(Object session) {
    org.apache.spark.sql.ExperimentalMethods methods =
      ((org.apache.spark.sql.classic.SparkSession) session).experimental();
    java.util.List rules = new java.util.ArrayList();
    Object existingRules = methods.extraOptimizations();
    scala.collection.Iterator iterator = ((scala.collection.Iterable) existingRules).iterator();
    while (iterator.hasNext()) rules.add(iterator.next());
    if (!rules.contains(rule)) {
      rules.add(rule);
      methods.extraOptimizations_$eq(org.apache.spark.api.python.PythonUtils.toSeq(rules));
    }
    return noOpRule;
  }
}
"""


class PlannerHooks(Protocol):
    """The callbacks from the JVM. If one raises, the query fails with its message."""

    def validate_call(self, metric: str, arguments: list[Expression]) -> None:
        """Validate one call. Spark invokes this once per call, during analysis."""

    def rewrite_node(self, node: Plan) -> Plan:
        """Return `node` without placeholders. Spark visits the nodes that have one bottom-up."""

    def finalize_plan(self, query: Plan) -> Plan:
        """Return the final plan for `query`, after all of its nodes are rewritten."""


class Adapters:
    """The compiled Java adapters. Create one per JVM: py4j caches methods by class name."""

    def __init__(self, hooks: PlannerHooks) -> None:
        session_class = get_classic_class("SparkSession")._java_lang_class
        compiler = get_java_class("org.codehaus.janino.SimpleCompiler")()
        compiler.setParentClassLoader(session_class.getClassLoader())
        compiler.cook(_JAVA_SOURCE)
        self._class_loader = compiler.getClassLoader()
        start_callback_server()
        self._validate_callback = _wrap_callback(
            lambda call: hooks.validate_call(call.udaf().getMetricName(), from_seq(call.children()))
        )
        self._node_rewriter = self._create_instance(
            "SparkaucNodeRewriter", _wrap_callback(hooks.rewrite_node)
        )
        self._rule = self._create_instance(
            "SparkaucRule", self._node_rewriter, _wrap_callback(hooks.finalize_plan)
        )
        self._rule_injector = self._create_instance("SparkaucRuleInjector", self._rule)
        collections = get_java_class("java.util.Collections")
        self._injected_extensions = collections.newSetFromMap(
            get_java_class("java.util.WeakHashMap")()
        )
        self._function_builders: dict[tuple[str, str], Any] = {}

    def _create_instance(self, class_name: str, *arguments: Any) -> Any:
        instance = self._class_loader.loadClass(class_name).newInstance()
        instance.configure(*arguments)
        return instance

    def add_rule(self, spark: SparkSession) -> None:
        """Add the rule to `spark` and to all current and future sessions that share its extensions.

        `newSession` creates such sessions, and a Column or a view can be used in any of them.
        """
        session: Any = spark._jsparkSession
        extensions = session.extensions()
        if extensions not in self._injected_extensions:
            extensions.injectPreCBORule(self._rule_injector)
            self._injected_extensions.add(extensions)

    def get_function_builder(
        self, spark: SparkSession, metric: str, result_type: DataType, name: str
    ) -> Any:
        """Return a Scala function from arguments to a placeholder call that is shown as `name`."""
        if (metric, name) not in self._function_builders:
            java_type = spark._jsparkSession.parseDataType(result_type.json())
            placeholder = self._create_instance(
                "SparkaucPlaceholder", metric, java_type, self._validate_callback
            )
            self._function_builders[metric, name] = self._create_instance(
                "SparkaucFunction", placeholder, name
            )
        return self._function_builders[metric, name]

    def get_original_arguments(self, function: Expression) -> list[Expression]:
        """Return a placeholder's arguments from before PIVOT or a projection rewrote them."""
        return from_seq(function.udaf().getOriginalArguments())

    def get_current_query(self) -> Plan:
        """Return the whole plan that contains the node of the current `rewrite_node` call."""
        return self._rule.getCurrentQuery()

    def get_metric_name(self, function: Expression) -> str | None:
        """Return the metric name of an aggregate `function`, or None if it is not a placeholder."""
        is_placeholder = self._node_rewriter.isPlaceholder(function)
        return str(function.udaf().getMetricName()) if is_placeholder else None

    def has_placeholder(self, expression: Expression) -> bool:
        return bool(self._node_rewriter.containsPlaceholder(to_seq([expression])))


def register_function(spark: SparkSession, name: str, function: Any) -> None:
    registry = spark._jsparkSession.sessionState().functionRegistry()
    registry.createOrReplaceTempFunction(name, function, "scala_udf")


def _wrap_callback(function: Callable[[Any], Any]) -> ScalaFunction:
    """Return `function` as a Scala function that returns a `Try`.

    An exception that crossed py4j would reach the user inside two stack traces.
    """

    def call_as_try(argument: Any) -> Any:
        try:
            return get_java_class("scala.util.Success")(function(argument))
        except Exception as error:  # noqa: BLE001 - The JVM rethrows it from the Failure.
            exception_class = get_java_class("java.lang.IllegalArgumentException")
            return get_java_class("scala.util.Failure")(exception_class(str(error) or repr(error)))

    return ScalaFunction(call_as_try)
