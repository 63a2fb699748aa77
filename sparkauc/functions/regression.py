"""Regression metrics."""

from pyspark.sql import Column

from sparkauc.api.query import ColumnOrName
from sparkauc.api.registration import build_aggregate_column


def mae(
    predicted: ColumnOrName, actual: ColumnOrName, weight: ColumnOrName | None = None
) -> Column:
    """Return the mean absolute error.

    Parameters
    ----------
    predicted : Column or str
        A finite number.
    actual : Column or str
        A finite number.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no row remains.

    Examples
    --------
    >>> predictions.agg(sa.mae("prob", "label")).first()[0]
    0.38
    """
    return build_aggregate_column("mae", predicted, actual, weight)


def mse(
    predicted: ColumnOrName, actual: ColumnOrName, weight: ColumnOrName | None = None
) -> Column:
    """Return the mean squared error.

    Parameters
    ----------
    predicted : Column or str
        A finite number.
    actual : Column or str
        A finite number.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no row remains.

    Examples
    --------
    >>> predictions.agg(sa.mse("prob", "label")).first()[0]
    0.18...
    """
    return build_aggregate_column("mse", predicted, actual, weight)


def rmse(
    predicted: ColumnOrName, actual: ColumnOrName, weight: ColumnOrName | None = None
) -> Column:
    """Return the root mean squared error.

    Parameters
    ----------
    predicted : Column or str
        A finite number.
    actual : Column or str
        A finite number.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no row remains.

    Examples
    --------
    >>> predictions.agg(sa.rmse("prob", "label")).first()[0]
    0.426...
    """
    return build_aggregate_column("rmse", predicted, actual, weight)


def r2(predicted: ColumnOrName, actual: ColumnOrName, weight: ColumnOrName | None = None) -> Column:
    """Return the fraction of the variance of ``actual`` that is explained.

    Parameters
    ----------
    predicted : Column or str
        A finite number.
    actual : Column or str
        A finite number.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if ``actual`` is constant.

    Examples
    --------
    >>> predictions.agg(sa.r2("prob", "label")).first()[0]
    0.241...
    """
    return build_aggregate_column("r2", predicted, actual, weight)
