"""`drift`: the distance between each group's score distribution and a reference distribution."""

from pyspark.sql import DataFrame

from sparkauc.api.evaluation import evaluate
from sparkauc.api.query import (
    ColumnOrName,
    GroupColumns,
    MetricQuery,
    add_key_hashes,
    to_argument_column_name,
)
from sparkauc.core.metrics.stability import Drift, compute_psi_term
from sparkauc.execution.sql.expressions import Sql, SqlOps, build_call

_HASH_COLUMNS = "hash_high", "hash_low"
# Key hashes are integers, so this value cannot collide with the hash of a group.
_REFERENCE_HASH_SQL = "0.5D"


def drift(
    df: DataFrame,
    reference: DataFrame,
    score: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    n_bins: int = 10,
) -> DataFrame:
    """Compare the scores of each group of ``df`` with all of ``reference``, without labels.

    Parameters
    ----------
    df, reference : DataFrame
    score, weight : Column or str
        Columns of both DataFrames.
    by : Column, str or a list of them, optional
        The grouping keys of ``df``.
    n_bins : int
        The number of bins of `sparkauc.functions.psi`, at most 100.

    Returns
    -------
    DataFrame
        One row per group: ``rows``, ``psi``, and ``ks``, the largest difference between the two
        cumulative distributions. A row with a NULL is skipped. ``psi`` and ``ks`` are NULL if
        the group or ``reference`` has no remaining row.

    Examples
    --------
    >>> sparkauc.drift(predictions.where("day = 2"), predictions, "prob").first().ks
    0.2666...
    """
    metric = Drift(n_bins=n_bins)
    query = MetricQuery(df, by, score=score, weight=weight)
    keys = query.keys
    if keys:
        query.ensure_repeatable_input()
    names = ["score"] if weight is None else ["score", "weight"]
    reference_rows = MetricQuery(reference, None, score=score, weight=weight).frame.toDF(*names)
    current_rows = query.frame.select(*keys, *map(to_argument_column_name, names))
    current_rows = current_rows.toDF(*keys, *names)
    weight = None if weight is None else "weight"
    if not keys:  # With a single group, `psi` and `ks` share one sort.
        current_rows = current_rows.selectExpr("*", "true AS label")
        rows = current_rows.union(reference_rows.selectExpr("*", "false"))
        result = evaluate(
            rows, "score", "label", weight=weight, metrics=["psi", "ks"], n_bins=n_bins
        )
        return result.selectExpr("positives AS rows", "psi", "ks")

    current_rows = add_key_hashes(current_rows, keys, _HASH_COLUMNS)
    columns = {
        "score": "score",
        "label": "label",
        "weight": weight,
        "hash_high": "hash_high",
        "hash_low": "hash_low",
    }
    current_rows = current_rows.selectExpr(*keys, *names, *_HASH_COLUMNS, "true AS label")
    reference_rows = reference_rows.selectExpr(
        *names, _REFERENCE_HASH_SQL, _REFERENCE_HASH_SQL, "false"
    )
    union_query = MetricQuery(current_rows.drop(*keys).union(reference_rows), None, **columns)
    drift_call = union_query.build_call(Drift, "drift", n_bins=n_bins)
    distributions = union_query.compute_table_metric(drift_call, metric.result_type)

    count_query = MetricQuery(current_rows, [*keys, *_HASH_COLUMNS], **columns)
    counted_call = count_query.build_call(Drift, "unused")
    count_call = count_query.build_row_count_call([counted_call], "row_counts")
    row_counts = count_query.compute_aggregates(count_call).select(*count_query.keys, "row_counts")
    result = row_counts.toDF(*keys, *_HASH_COLUMNS, "row_counts").join(
        _compute_psi(distributions, metric.fraction_columns), list(_HASH_COLUMNS), "left"
    )
    column_sql = {"rows": "bigint(row_counts['rows'])", "psi": "psi", "ks": "ks"}
    return query.project_output(result, column_sql)


def _compute_psi(distributions: DataFrame, fraction_columns: list[str]) -> DataFrame:
    """Return the hashes, `ks` and `psi` of each row of `distributions`.

    One row describes the reference. A window copies its `fraction_columns` to the other rows.
    """

    def build_reference_sql(column: str) -> Sql:
        return Sql(
            f"max(if(hash_high = {_REFERENCE_HASH_SQL}, {column}, NULL))"
            " OVER (PARTITION BY weight > 0)"
        )

    terms = (
        compute_psi_term(SqlOps(), Sql(column), build_reference_sql(column))
        for column in fraction_columns
    )
    # Sum an array: a long chain of `+` exceeds the nesting limits of Spark's parser and Connect.
    psi = f"aggregate({build_call('array', *terms).text}, 0D, (total, term) -> total + term)"
    return distributions.selectExpr(*_HASH_COLUMNS, "ks", f"if(ks IS NULL, NULL, {psi}) AS psi")
