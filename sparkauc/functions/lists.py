"""Metrics that compare a list of items with the relevant items."""

from pyspark.sql import Column

from sparkauc.api.query import ColumnOrName, ColumnOrNumber
from sparkauc.api.registration import build_aggregate_column


def f1score(actual: ColumnOrName, predicted: ColumnOrName) -> Column:
    """Return the micro F1 of arrays of labels.

    Parameters
    ----------
    actual : Column or str
        An array of labels.
    predicted : Column or str
        An array of labels.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if all arrays are empty.

    Examples
    --------
    >>> lists.agg(sa.f1score("truth", "ranked")).first()[0]
    0.571...
    """
    return build_aggregate_column("f1score", actual, predicted)


def precision_at(
    ranked: ColumnOrName, truth: ColumnOrName, k: ColumnOrNumber | None = None
) -> Column:
    """Return the mean fraction of the first ``k`` items that are relevant.

    Parameters
    ----------
    ranked : Column or str
        An array of integers or strings, best first. NULL is treated as an empty array.
    truth : Column or str
        An array of the relevant items.
    k : Column, str or int, optional
        The number of leading items of ``ranked`` to evaluate. By default, all of them.

    Returns
    -------
    Column
        A double. A row with a NULL ``truth`` or ``k`` is skipped. The result is NULL if no row
        remains.

    Examples
    --------
    >>> lists.agg(sa.precision_at("ranked", "truth", 2)).first()[0]
    0.5
    """
    return build_aggregate_column("precision_at", ranked, truth, k)


def recall_at(ranked: ColumnOrName, truth: ColumnOrName, k: ColumnOrNumber | None = None) -> Column:
    """Return the mean fraction of the relevant items that are among the first ``k`` items.

    Parameters
    ----------
    ranked : Column or str
        An array of integers or strings, best first. NULL is treated as an empty array.
    truth : Column or str
        An array of the relevant items.
    k : Column, str or int, optional
        The number of leading items of ``ranked`` to evaluate. By default, all of them.

    Returns
    -------
    Column
        A double. A row with a NULL ``truth`` or ``k`` is skipped. The result is NULL if no row
        remains.

    Examples
    --------
    >>> lists.agg(sa.recall_at("ranked", "truth", 2)).first()[0]
    0.333...
    """
    return build_aggregate_column("recall_at", ranked, truth, k)


def map_at(ranked: ColumnOrName, truth: ColumnOrName, k: ColumnOrNumber | None = None) -> Column:
    """Return the mean average precision.

    A row's value is the sum of the precisions at its relevant items, divided by the smaller of
    ``k`` and the size of ``truth``.

    Parameters
    ----------
    ranked : Column or str
        An array of integers or strings, best first. NULL is treated as an empty array.
    truth : Column or str
        An array of the relevant items.
    k : Column, str or int, optional
        The number of leading items of ``ranked`` to evaluate. By default, all of them.

    Returns
    -------
    Column
        A double. A row with a NULL ``truth`` or ``k`` is skipped. The result is NULL if no row
        remains.

    Examples
    --------
    >>> lists.agg(sa.map_at("ranked", "truth")).first()[0]
    0.555...
    """
    return build_aggregate_column("map_at", ranked, truth, k)


def mrr(ranked: ColumnOrName, truth: ColumnOrName, k: ColumnOrNumber | None = None) -> Column:
    """Return the mean reciprocal rank of the first relevant item.

    Parameters
    ----------
    ranked : Column or str
        An array of integers or strings, best first. NULL is treated as an empty array.
    truth : Column or str
        An array of the relevant items.
    k : Column, str or int, optional
        The number of leading items of ``ranked`` to evaluate. By default, all of them.

    Returns
    -------
    Column
        A double. A row with a NULL ``truth`` or ``k`` is skipped. The result is NULL if no row
        remains.

    Examples
    --------
    >>> lists.agg(sa.mrr("ranked", "truth")).first()[0]
    1.0
    """
    return build_aggregate_column("mrr", ranked, truth, k)


def hitrate(ranked: ColumnOrName, truth: ColumnOrName, k: ColumnOrNumber | None = None) -> Column:
    """Return the fraction of rows with a relevant item among the first ``k`` items.

    Parameters
    ----------
    ranked : Column or str
        An array of integers or strings, best first. NULL is treated as an empty array.
    truth : Column or str
        An array of the relevant items.
    k : Column, str or int, optional
        The number of leading items of ``ranked`` to evaluate. By default, all of them.

    Returns
    -------
    Column
        A double. A row with a NULL ``truth`` or ``k`` is skipped. The result is NULL if no row
        remains.

    Examples
    --------
    >>> lists.agg(sa.hitrate("ranked", "truth")).first()[0]
    1.0
    """
    return build_aggregate_column("hitrate", ranked, truth, k)


def ndcg(ranked: ColumnOrName, truth: ColumnOrName, k: ColumnOrNumber | None = None) -> Column:
    """Return the mean normalised discounted cumulative gain.

    Relevance is graded if ``ranked`` holds structs whose first field is a relevance, and ``truth``
    holds relevances.

    Parameters
    ----------
    ranked : Column or str
        An array of integers or strings, best first. NULL is treated as an empty array.
    truth : Column or str
        An array of the relevant items.
    k : Column, str or int, optional
        The number of leading items of ``ranked`` to evaluate. By default, all of them.

    Returns
    -------
    Column
        A double. A row with a NULL ``truth`` or ``k`` is skipped. The result is NULL if no row
        remains.

    Examples
    --------
    >>> lists.agg(sa.ndcg("ranked", "truth", 2)).first()[0]
    0.613...
    """
    return build_aggregate_column("ndcg", ranked, truth, k)
