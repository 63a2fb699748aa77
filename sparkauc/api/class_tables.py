"""Per-class tables for a multiclass model, which has one score for each of K classes."""

from collections.abc import Mapping, Sequence
from numbers import Real

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkauc.api.query import (
    ColumnOrName,
    GroupColumns,
    MetricQuery,
    to_argument_column_name,
    to_column,
    validate_dataframe,
)
from sparkauc.core.metrics.multiclass import (
    LENGTH_MISMATCH_MESSAGE,
    SUBGROUP_ID_STRIDE,
    ClassAreas,
    ClassConfusion,
    ClassCounts,
    build_class_confusion,
)
from sparkauc.core.spec.row import Row
from sparkauc.errors import InputError
from sparkauc.execution.sql.decoder import FrameDecoder
from sparkauc.execution.sql.expressions import Sql, SqlOps, build_call, to_sql
from sparkauc.execution.sql.grouping import aggregate_by_keys
from sparkauc.execution.sql.type_categories import get_type_category

type ClassLabels = Sequence[object] | None


def class_report(
    df: DataFrame,
    scores: ColumnOrName,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    classes: ClassLabels = None,
) -> DataFrame:
    """Compute one-vs-rest metrics for each class.

    The predicted class is the first one with the highest score.

    Parameters
    ----------
    scores : Column or str
        An array or a Vector with a number for each of K classes.
    label : Column or str
        From 0 to K - 1, or one of ``classes``.
    classes : list of str or of numbers, optional
        The classes in the order of the scores. A string label is matched to them by value. If
        they are numbers, a label of any type is.
    df, by, weight
        As in `evaluate`.

    Returns
    -------
    DataFrame
        One row per group and ``class``: ``support`` (the total weight of the class), ``auc``,
        ``average_precision``, ``precision``, ``recall`` and ``f1``, each NULL where it is
        undefined. A row with a NULL in any argument is skipped.

    Examples
    --------
    >>> report = sparkauc.class_report(animals, "probs", "label", classes=["cat", "dog", "fox"])
    >>> report.where("class = 'dog'").select("support", "auc", "recall").first()
    Row(support=2.0, auc=0.75, recall=0.5)
    """
    query = _build_class_query(df, scores, label, by, weight, classes)
    query.ensure_repeatable_input()
    areas = query.compute_table_metric(
        query.build_call(ClassAreas, "areas"), ClassAreas.result_type
    )
    # Decode `subgroup` into the keys of `ClassCounts`: the array size and the class index.
    areas = areas.withColumns(
        {
            "class_count": F.expr(f"double(bigint(subgroup) DIV {SUBGROUP_ID_STRIDE})"),
            "class_index": F.col("subgroup") % SUBGROUP_ID_STRIDE,
        }
    )
    counts = query.compute_table_metric(
        query.build_call(ClassCounts, "counts"), ClassCounts.result_type
    )
    sums = [f"coalesce(sum({name}), 0D) AS {name}" for name in ("tp", "fp", "fn")]
    maxima = [f"max({name}) AS {name}" for name in ("auc", "average_precision")]
    # Every array size has a class 0, so the group of that class detects mixed sizes.
    rows = areas.unionByName(counts, allowMissingColumns=True)
    table = _aggregate_with_class_count_check(
        rows, [*query.keys, "class_index"], [*sums, *maxima], classes
    )

    ops = SqlOps()
    confusion = build_class_confusion(ops, Row(tp=Sql("tp"), fp=Sql("fp"), fn=Sql("fn")))
    rates = (
        confusion.compute_precision(),
        confusion.compute_tpr(),
        ops.try_divide(*confusion.compute_fbeta_terms(1.0)),
    )
    columns = {"class": _build_class_name_sql("class_index", classes), "support": "tp + fn"}
    columns |= {name: name for name in ("auc", "average_precision")}
    columns |= dict(zip(("precision", "recall", "f1"), map(to_sql, rates), strict=True))
    return query.project_output(table, columns)


def class_confusion(
    df: DataFrame,
    scores: ColumnOrName,
    label: ColumnOrName,
    *,
    by: GroupColumns = None,
    weight: ColumnOrName | None = None,
    classes: ClassLabels = None,
) -> DataFrame:
    """Compute the confusion matrix: ``actual``, ``predicted`` and ``weight`` per non-empty cell.

    Parameters
    ----------
    df, scores, label, by, weight, classes
        As in `class_report`.

    Returns
    -------
    DataFrame
        One row per group and cell. A row with a NULL in any argument is skipped.

    Examples
    --------
    >>> sparkauc.class_confusion(animals, "probs", "label").where("actual != predicted").collect()
    [Row(actual=1, predicted=0, weight=1.0)]
    """
    query = _build_class_query(df, scores, label, by, weight, classes)
    cells = query.compute_table_metric(
        query.build_call(ClassConfusion, "cells"), ClassConfusion.result_type
    )
    matrix = "collect_list(struct(actual, predicted, weight)) AS matrix"
    table = _aggregate_with_class_count_check(cells, query.keys, [matrix], classes)
    columns = {name: _build_class_name_sql(name, classes) for name in ("actual", "predicted")}
    rows = table.selectExpr(*query.keys, "inline(matrix)")
    return query.project_output(rows, columns | {"weight": "weight"})


def explode_one_vs_rest(
    df: DataFrame,
    scores: ColumnOrName,
    label: ColumnOrName,
    weight: ColumnOrName | None,
    classes: ClassLabels,
    class_indices: Mapping[str, int],
) -> DataFrame:
    """Return a binary row for each row of `df` and each entry of `class_indices`.

    The columns are `class_key` (the key in `class_indices`), `score` (NULL if any of the row's
    `scores` is), a boolean `label`, and `weight` unless it is None. The rows are not validated.
    """
    decoder = FrameDecoder(_build_class_query(df, scores, label, None, weight, classes).frame)
    score_array = decoder.to_number_lists(decoder.resolve_column(to_argument_column_name("score")))
    has_all_scores = ~F.expr(score_array.has_null().text)
    label_index = F.col(to_argument_column_name("label")).cast("double")
    structs = []
    for key, index in class_indices.items():
        score = F.when(has_all_scores, F.expr(score_array.get_element(Sql(str(index))).text))
        fields = {"class_key": F.lit(key), "score": score, "label": label_index == index}
        structs.append(F.struct(*(value.alias(name) for name, value in fields.items())))
    weights = [] if weight is None else [F.col(to_argument_column_name("weight")).alias("weight")]
    return decoder.build_frame().select(*weights, F.inline(F.array(*structs)))


def _build_class_query(
    df: DataFrame,
    scores: ColumnOrName,
    label: ColumnOrName,
    by: GroupColumns,
    weight: ColumnOrName | None,
    classes: ClassLabels,
) -> MetricQuery:
    df = validate_dataframe(df)
    if classes is not None:
        if isinstance(classes, str) or len(set(map(str, classes))) < max(len(classes), 2):
            raise InputError(
                f"classes must be a list with a different name for each score, but got {classes!r}."
            )
        type_category = get_type_category(df.select(label).schema[0].dataType)
        if type_category == "text":
            label = _find_class_index(to_column(label), F.expr(_build_name_array_sql(classes)))
        elif numbers := [name for name in classes if isinstance(name, Real)]:
            label = to_column(label).cast("int") if type_category == "boolean" else to_column(label)
            if len(numbers) < len(classes):
                raise InputError(f"classes must be all numbers or all names, but got {classes}.")
            label = _find_class_index(label, F.array(*map(F.lit, numbers)))
    return MetricQuery(df, by, score=scores, label=label, weight=weight)


def _find_class_index(label: Column, classes: Column) -> Column:
    index = F.call_function("array_position", classes, label) - 1
    prefix = F.lit(str(InputError("label must be one of `classes`, but got ")))
    return F.when(index < 0, F.raise_error(F.concat(prefix, label.cast("string")))).otherwise(index)


def _build_class_name_sql(index_column: str, classes: ClassLabels) -> str:
    index = f"int({index_column})"
    return index if classes is None else f"{_build_name_array_sql(classes)}[{index}]"


def _build_name_array_sql(classes: Sequence[object]) -> str:
    return build_call("array", *map(str, classes)).text


def _aggregate_with_class_count_check(
    rows: DataFrame, keys: Sequence[str], aggregates: Sequence[str], classes: ClassLabels
) -> DataFrame:
    """Aggregate `rows` by `keys`. Fail if `class_count` varies or is not `len(classes)`."""
    table = aggregate_by_keys(
        rows,
        keys,
        [*aggregates, "min(class_count) AS min_class_count", "max(class_count) AS class_count"],
    )
    ops, class_count = SqlOps(), Sql("class_count")
    is_valid = ops.raise_error_if(
        Sql("min_class_count") != class_count, LENGTH_MISMATCH_MESSAGE, Sql("true")
    )
    if classes is not None:
        message = f"classes has {len(classes)} names. It must have one for each score."
        is_valid = ops.raise_error_if(class_count != len(classes), message, is_valid)
    return table.where(is_valid.text)
