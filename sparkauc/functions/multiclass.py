"""Multiclass metrics, which take one score per class."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from sparkauc.api.query import ColumnOrName, ColumnOrNumber
from sparkauc.api.registration import build_aggregate_column


def multiclass_auc(
    scores: ColumnOrName,
    label: ColumnOrName,
    average: str | None = None,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the mean one-vs-rest or one-vs-one AUC of the classes.

    Parameters
    ----------
    scores : Column or str
        An array or a Vector with a number for each of K classes, the same K in every row.
    label : Column or str
        The true class, from 0 to K - 1.
    average : {"macro", "weighted", "micro", "ovo"}
        By default, the unweighted mean over the classes that have rows. ``weighted`` uses each
        class's total weight, ``micro`` pools all scores, and ``ovo`` is Hand and Till's mean over
        pairs of classes.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL argument or element is skipped. The result is NULL unless
        two classes have rows; ``micro`` needs one.

    Examples
    --------
    >>> animals.agg(sa.multiclass_auc("probs", "label")).first()[0]
    0.9166...
    """
    return build_aggregate_column(
        "multiclass_auc", scores, label, _build_average_argument(average, weight), weight
    )


def multiclass_logloss(
    probs: ColumnOrName, label: ColumnOrName, weight: ColumnOrName | None = None
) -> Column:
    """Return the mean logarithmic loss.

    Parameters
    ----------
    probs : Column or str
        An array or a Vector with a probability for each class. They must sum to 1 within 0.001.
    label : Column or str
        The true class, from 0 to K - 1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL argument or element is skipped. The result is NULL if no row
        remains.

    Examples
    --------
    >>> animals.agg(sa.multiclass_logloss("probs", "label")).first()[0]
    0.7174...
    """
    return build_aggregate_column("multiclass_logloss", probs, label, weight)


def multiclass_f1(
    scores: ColumnOrName,
    label: ColumnOrName,
    average: str | None = None,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the mean F1 of the classes.

    The predicted class is the first one with the highest score.

    Parameters
    ----------
    scores : Column or str
        An array or a Vector with a number for each of K classes, the same K in every row.
    label : Column or str
        The true class, from 0 to K - 1.
    average : {"macro", "weighted", "micro"}
        By default, the unweighted mean over the classes that occur or are predicted. ``micro`` is
        the accuracy.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL argument or element is skipped. The result is NULL if no row
        remains.

    Examples
    --------
    >>> animals.agg(sa.multiclass_f1("probs", "label", "micro")).first()[0]
    0.75
    """
    return build_aggregate_column(
        "multiclass_f1", scores, label, _build_average_argument(average, weight), weight
    )


def top_k_accuracy(
    scores: ColumnOrName, label: ColumnOrName, k: ColumnOrNumber, weight: ColumnOrName | None = None
) -> Column:
    """Return the fraction of rows whose class is among their ``k`` highest scores.

    Parameters
    ----------
    scores : Column or str
        An array or a Vector with a number for each of K classes, the same K in every row.
    label : Column or str
        The true class, from 0 to K - 1.
    k : Column, str or int
        At least 1. Classes tied at the cutoff count proportionally.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL argument or element is skipped. The result is NULL if no row
        remains.

    Examples
    --------
    >>> animals.agg(sa.top_k_accuracy("probs", "label", 2)).first()[0]
    1.0
    """
    return build_aggregate_column("top_k_accuracy", scores, label, k, weight)


def _build_average_argument(average: str | None, weight: ColumnOrName | None) -> Column | None:
    return None if average is None and weight is None else F.lit(average or "macro")
