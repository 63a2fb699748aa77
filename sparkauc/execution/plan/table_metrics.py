"""Plans metrics that return many rows per group, without collecting those rows in one task."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from sparkauc.core.spec.operators import GroupBy
from sparkauc.execution.code_archive import distribute_package
from sparkauc.execution.plan.aggregate import (
    BuiltinAggregates,
    analyze_branch_input,
    build_single_aggregate,
)
from sparkauc.execution.plan.compiler import compile_operators, compile_partials_table
from sparkauc.execution.plan.inputs import InputAnalyzer, InputProperties, ensure_repeatable
from sparkauc.execution.sql.arguments import MetricCall


def build_metric_table(
    frame: DataFrame,
    keys: Sequence[str],
    call: MetricCall,
    analyze_input: InputAnalyzer,
    names: Sequence[str],
) -> DataFrame:
    """Return `keys` and the fields `names`: per subgroup after a GroupBy, else per partial row."""
    distribute_package(frame.sparkSession)
    frame, properties = analyze_branch_input(frame, keys, [call], analyze_input)
    if not properties:
        groups = build_single_aggregate(frame, keys, [call], BuiltinAggregates()).frame
        return groups.selectExpr(*keys, f"inline({call.output})").select(*keys, *names)
    frame = ensure_repeatable(frame, properties)
    if any(isinstance(operator, GroupBy) for operator in call.get_operators()):
        return _build_subgroup_table(frame, keys, call, properties, names)
    return compile_partials_table(frame, keys, call, properties, names)


def _build_subgroup_table(
    frame: DataFrame,
    keys: Sequence[str],
    call: MetricCall,
    properties: InputProperties,
    names: Sequence[str],
) -> DataFrame:
    state = compile_operators(frame, keys, [call], properties)
    row = state.calls[0].row
    columns = (f"double({row[name].text}) AS {name}" for name in names)
    return state.frame.where(f"{row.weight.text} > 0").selectExpr(*keys, *columns)
