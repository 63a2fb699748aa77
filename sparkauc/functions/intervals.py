"""Confidence intervals and hypothesis tests for the AUC."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from sparkauc.api.query import ColumnOrName
from sparkauc.api.registration import build_aggregate_column


def auc_ci(
    score: ColumnOrName,
    label: ColumnOrName,
    level: float = 0.95,
    weight: ColumnOrName | None = None,
    weight_kind: str | None = None,
) -> Column:
    """Return the AUC with DeLong's confidence interval.

    The result is a map of ``auc``, ``variance``, ``lower`` and ``upper``.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    level : float
        The confidence level, between 0 and 1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.
    weight_kind : {"counts", "sampling"}, optional
        Whether a weight is a count of identical rows or an inverse sampling probability. It is
        required with ``weight``.

    Returns
    -------
    Column
        A map. A row with a NULL is skipped. The result is NULL unless both classes remain. If a
        class has fewer than two rows, all fields except ``auc`` are NULL.

    Examples
    --------
    >>> predictions.agg(sa.auc_ci("prob", "label")["upper"]).first()[0]
    1.0
    """
    return build_aggregate_column(
        "auc_ci", score, label, level, *_build_weight_arguments(weight, weight_kind)
    )


def auc_test(
    score_a: ColumnOrName,
    score_b: ColumnOrName,
    label: ColumnOrName,
    weight: ColumnOrName | None = None,
    weight_kind: str | None = None,
) -> Column:
    """Return DeLong's paired test of two AUCs.

    The result is a map of ``auc_a``, ``auc_b``, ``difference``, ``z`` and ``p_value``.

    Parameters
    ----------
    score_a : Column or str
        The first model's score.
    score_b : Column or str
        The second model's score.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.
    weight_kind : {"counts", "sampling"}, optional
        Whether a weight is a count of identical rows or an inverse sampling probability. It is
        required with ``weight``.

    Returns
    -------
    Column
        A map. A row with a NULL is skipped. The result is NULL unless both classes remain. If a
        class has fewer than two rows, ``z`` and ``p_value`` are NULL.

    Examples
    --------
    >>> predictions.agg(sa.auc_test("prob", "prob", "label")["p_value"]).first()[0]
    1.0
    """
    return build_aggregate_column(
        "auc_test", score_a, score_b, label, *_build_weight_arguments(weight, weight_kind)
    )


def clustered_auc_ci(
    score: ColumnOrName,
    label: ColumnOrName,
    cluster: ColumnOrName,
    level: float = 0.95,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the fields of `auc_ci`, assuming only that the clusters are independent.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    cluster : Column or str
        The key of correlated rows, such as the user. It may have any type. NULL is a cluster.
    level : float
        The confidence level, between 0 and 1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A map. A row with a NULL score, label or weight is skipped. The result is NULL unless both
        classes remain. If a class is in fewer than two clusters, all fields except ``auc`` are
        NULL.

    Examples
    --------
    >>> predictions.agg(sa.clustered_auc_ci("prob", "label", "day")["variance"]).first()[0]
    0.1512...
    """
    return build_aggregate_column("clustered_auc_ci", score, label, cluster, level, weight)


def clustered_auc_test(
    score_a: ColumnOrName,
    score_b: ColumnOrName,
    label: ColumnOrName,
    cluster: ColumnOrName,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the fields of `auc_test`, assuming only that the clusters are independent.

    Parameters
    ----------
    score_a : Column or str
        The first model's score.
    score_b : Column or str
        The second model's score.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    cluster : Column or str
        The key of correlated rows, such as the user. It may have any type. NULL is a cluster.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A map. A row with a NULL score, label or weight is skipped. The result is NULL unless both
        classes remain. If a class is in fewer than two clusters, ``z`` and ``p_value`` are NULL.

    Examples
    --------
    >>> test = sa.clustered_auc_test("prob", "prob", "label", "day")
    >>> predictions.agg(test["p_value"]).first()[0]
    1.0
    """
    return build_aggregate_column("clustered_auc_test", score_a, score_b, label, cluster, weight)


def _build_weight_arguments(
    weight: ColumnOrName | None, weight_kind: str | None
) -> tuple[ColumnOrName | None, ...]:
    return weight, None if weight is None or weight_kind is None else F.lit(weight_kind)
