"""Metrics at the best threshold under a constraint, or of the highest-scoring rows."""

from pyspark.sql import Column

from sparkauc.api.query import ColumnOrName
from sparkauc.api.registration import build_aggregate_column


def recall_at_precision(
    score: ColumnOrName,
    label: ColumnOrName,
    min_precision: float,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the largest recall of any threshold with at least ``min_precision``, or 0.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    min_precision : float
        From 0 to 1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no positive remains.

    Examples
    --------
    >>> predictions.agg(sa.recall_at_precision("prob", "label", 0.8)).first()[0]
    0.6666...
    """
    return build_aggregate_column("recall_at_precision", score, label, min_precision, weight)


def precision_at_recall(
    score: ColumnOrName, label: ColumnOrName, min_recall: float, weight: ColumnOrName | None = None
) -> Column:
    """Return the largest precision of any threshold with at least ``min_recall``.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    min_recall : float
        From 0 to 1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no positive remains.

    Examples
    --------
    >>> predictions.agg(sa.precision_at_recall("prob", "label", 0.9)).first()[0]
    0.75
    """
    return build_aggregate_column("precision_at_recall", score, label, min_recall, weight)


def recall_at_fpr(
    score: ColumnOrName, label: ColumnOrName, max_fpr: float, weight: ColumnOrName | None = None
) -> Column:
    """Return the largest recall of any threshold with at most ``max_fpr``, or 0.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    max_fpr : float
        From 0 to 1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL unless both classes remain.

    Examples
    --------
    >>> predictions.agg(sa.recall_at_fpr("prob", "label", 0.5)).first()[0]
    1.0
    """
    return build_aggregate_column("recall_at_fpr", score, label, max_fpr, weight)


def precision_at_top(
    score: ColumnOrName, label: ColumnOrName, n: float, weight: ColumnOrName | None = None
) -> Column:
    """Return the fraction of positives among the ``n`` highest scores.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    n : float
        The number of rows, counted by weight. If there are fewer, all rows are used. Rows tied at
        the cutoff count proportionally.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no row remains.

    Examples
    --------
    >>> predictions.agg(sa.precision_at_top("prob", "label", 4)).first()[0]
    0.75
    """
    return build_aggregate_column("precision_at_top", score, label, n, weight)


def recall_at_top(
    score: ColumnOrName, label: ColumnOrName, n: float, weight: ColumnOrName | None = None
) -> Column:
    """Return the fraction of all positives that are among the ``n`` highest scores.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    n : float
        The number of rows, counted by weight. If there are fewer, all rows are used. Rows tied at
        the cutoff count proportionally.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no positive remains.

    Examples
    --------
    >>> predictions.agg(sa.recall_at_top("prob", "label", 2)).first()[0]
    0.6666...
    """
    return build_aggregate_column("recall_at_top", score, label, n, weight)


def lift_at(
    score: ColumnOrName, label: ColumnOrName, share: float, weight: ColumnOrName | None = None
) -> Column:
    """Return the precision of the highest-scoring rows, divided by the base rate.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    share : float
        The fraction of the total weight, such as 0.1. Rows tied at the cutoff count proportionally.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no positive remains.

    Examples
    --------
    >>> predictions.agg(sa.lift_at("prob", "label", 0.4)).first()[0]
    1.6666...
    """
    return build_aggregate_column("lift_at", score, label, share, weight)
