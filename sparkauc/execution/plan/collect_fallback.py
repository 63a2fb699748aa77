"""The slow fallback for any key type: Spark groups the rows, and collects each group's."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkauc.execution.sql.arguments import ArgumentPlan, MetricCall
from sparkauc.execution.sql.collation import encode_array_elements, has_collation
from sparkauc.execution.sql.expressions import SqlOps
from sparkauc.execution.sql.udfs import create_collect_fallback_udf


def build_collect_sql(arguments: ArgumentPlan, call: MetricCall) -> str:
    """Return the aggregate that collects the rows of `call`, for `finalize_collected_groups`."""
    row = arguments.rows[call.output]
    values = {name: row.get_key_columns([name])[0] for name in row.fields}
    fields = [f"{value.text} AS {name}" for name, value in values.items()]
    collect = "collect_list"
    if call.is_distinct:
        # Distinct raw values can decode to the same number, as '1' and '1.0' do.
        fields += [f"{column} AS raw_{name}" for name, column in call.columns.items()]
        collect = "collect_set"
    element = f"if({row.weight.text} IS NULL, NULL, struct({', '.join(fields)}))"
    rows = SqlOps(row.weight).check_labels(arguments.labels[call.output], f"{collect}({element})")
    return f"{rows} AS {call.output}"


def finalize_collected_groups(
    groups: DataFrame, arguments: ArgumentPlan, calls: Sequence[MetricCall]
) -> DataFrame:
    results = {}
    for call in calls:
        row = arguments.rows[call.output]
        udf = create_collect_fallback_udf(
            call.get_operators(), call.metric.result_type, [*row.fields], [*row.get_group_keys()]
        )
        arrays = {name: f"{call.output}.{name}" for name in row.fields}
        for name in row.get_group_keys():
            if has_collation(arguments.unvalidated_frame.schema[call.columns[name]].dataType):
                arrays[name] = encode_array_elements(arrays[name], arrays[name])
        results[call.output] = udf(*map(F.expr, arrays.values()))
    return groups.withColumns(results)
