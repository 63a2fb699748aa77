"""Loss and calibration metrics of predicted probabilities."""

from pyspark.sql import Column

from sparkauc.api.query import ColumnOrName
from sparkauc.api.registration import build_aggregate_column


def logloss(prob: ColumnOrName, label: ColumnOrName, weight: ColumnOrName | None = None) -> Column:
    """Return the mean logarithmic loss.

    Parameters
    ----------
    prob : Column or str
        The probability of the positive class, from 0 to 1.
    label : Column or str
        BOOLEAN, -1/1, or from 0 to 1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no row remains.

    Examples
    --------
    >>> predictions.agg(sa.logloss("prob", "label")).first()[0]
    0.540016...
    """
    return build_aggregate_column("logloss", prob, label, weight)


def brier(prob: ColumnOrName, label: ColumnOrName, weight: ColumnOrName | None = None) -> Column:
    """Return the mean squared error of the probability.

    Parameters
    ----------
    prob : Column or str
        The probability of the positive class, from 0 to 1.
    label : Column or str
        BOOLEAN, -1/1, or from 0 to 1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no row remains.

    Examples
    --------
    >>> predictions.agg(sa.brier("prob", "label")).first()[0]
    0.18...
    """
    return build_aggregate_column("brier", prob, label, weight)


def normalized_entropy(
    prob: ColumnOrName, label: ColumnOrName, weight: ColumnOrName | None = None
) -> Column:
    """Return the log loss divided by the entropy of the base rate.

    A value below 1 is better than always predicting the base rate.

    Parameters
    ----------
    prob : Column or str
        The probability of the positive class, from 0 to 1.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL unless both classes remain.

    Examples
    --------
    >>> predictions.agg(sa.normalized_entropy("prob", "label")).first()[0]
    0.802...
    """
    return build_aggregate_column("normalized_entropy", prob, label, weight)


def calibration_ratio(
    prob: ColumnOrName, label: ColumnOrName, weight: ColumnOrName | None = None
) -> Column:
    """Return the sum of the probabilities divided by the number of positives.

    Parameters
    ----------
    prob : Column or str
        The probability of the positive class, from 0 to 1.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no positive remains.

    Examples
    --------
    >>> predictions.agg(sa.calibration_ratio("prob", "label")).first()[0]
    0.8333...
    """
    return build_aggregate_column("calibration_ratio", prob, label, weight)


def calibration_error(
    prob: ColumnOrName, label: ColumnOrName, n_bins: int = 10, weight: ColumnOrName | None = None
) -> Column:
    """Return the expected calibration error.

    It is the weighted mean, over bins, of the absolute difference between the mean probability
    and the fraction of positives.

    Parameters
    ----------
    prob : Column or str
        The probability of the positive class, from 0 to 1.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    n_bins : int
        The number of bins of equal width, as in `sparkauc.calibration_curve`.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no row remains.

    Examples
    --------
    >>> predictions.agg(sa.calibration_error("prob", "label", 2)).first()[0]
    0.1...
    """
    return build_aggregate_column("calibration_error", prob, label, n_bins, weight)
