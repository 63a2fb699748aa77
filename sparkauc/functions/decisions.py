"""Classification metrics at one threshold."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from sparkauc.api.query import ColumnOrName, ColumnOrNumber
from sparkauc.api.registration import build_aggregate_column


def confusion_matrix(
    score: ColumnOrName,
    label: ColumnOrName,
    threshold: ColumnOrNumber,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the confusion matrix: a map of ``tn``, ``fp``, ``fn`` and ``tp``.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    threshold : Column, str or float
        ``score >= threshold`` predicts a positive.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A map. A row with a NULL is skipped. The result is NULL if no row remains.

    Examples
    --------
    >>> predictions.agg(sa.confusion_matrix("prob", "label", 0.5)["tp"]).first()[0]
    2.0
    """
    return build_aggregate_column("confusion_matrix", score, label, threshold, weight)


def precision_score(
    score: ColumnOrName,
    label: ColumnOrName,
    threshold: ColumnOrNumber,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the fraction of predicted positives that are positive.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    threshold : Column, str or float
        ``score >= threshold`` predicts a positive.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no row reaches the threshold.

    Examples
    --------
    >>> predictions.agg(sa.precision_score("prob", "label", 0.3)).first()[0]
    0.75
    """
    return build_aggregate_column("precision_score", score, label, threshold, weight)


def recall_score(
    score: ColumnOrName,
    label: ColumnOrName,
    threshold: ColumnOrNumber,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the fraction of positives that are predicted positive.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    threshold : Column, str or float
        ``score >= threshold`` predicts a positive.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no positive remains.

    Examples
    --------
    >>> predictions.agg(sa.recall_score("prob", "label", 0.3)).first()[0]
    1.0
    """
    return build_aggregate_column("recall_score", score, label, threshold, weight)


def accuracy_score(
    score: ColumnOrName,
    label: ColumnOrName,
    threshold: ColumnOrNumber,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the fraction of rows that are predicted correctly.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    threshold : Column, str or float
        ``score >= threshold`` predicts a positive.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no row remains.

    Examples
    --------
    >>> predictions.agg(sa.accuracy_score("prob", "label", 0.3)).first()[0]
    0.8
    """
    return build_aggregate_column("accuracy_score", score, label, threshold, weight)


def fbeta_score(
    score: ColumnOrName,
    label: ColumnOrName,
    threshold: ColumnOrNumber,
    beta: ColumnOrNumber,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the weighted harmonic mean of precision and recall. A beta below 1 favours precision.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    threshold : Column, str or float
        ``score >= threshold`` predicts a positive.
    beta : Column, str or float
        The weight of recall relative to precision.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if no row is positive or
        predicted positive.

    Examples
    --------
    >>> predictions.agg(sa.fbeta_score("prob", "label", 0.3, 1)).first()[0]
    0.857...
    """
    return build_aggregate_column("fbeta_score", score, label, threshold, beta, weight)


def roi(
    score: ColumnOrName,
    label: ColumnOrName,
    threshold: ColumnOrNumber,
    click_value: ColumnOrNumber,
    impression_cost: ColumnOrNumber,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the revenue of the predicted positives divided by their cost. 1 is break-even.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    threshold : Column, str or float
        ``score >= threshold`` predicts a positive.
    click_value : Column, str or float
        The revenue of a true positive. It is not read in a negative row, where it may be NULL.
    impression_cost : Column, str or float
        The cost of each row that is predicted positive.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL if the total cost is 0.

    Examples
    --------
    >>> predictions.agg(sa.roi("prob", "label", 0.3, 2, 1)).first()[0]
    1.5
    """
    return build_aggregate_column(
        "roi", score, label, threshold, click_value, impression_cost, weight
    )


def fmeasure(actual: ColumnOrName, predicted: ColumnOrName, options: str | None = None) -> Column:
    """Return Hivemall's F-measure of labels or of arrays of labels.

    Parameters
    ----------
    actual : Column or str
        A label of two classes, or an array of labels.
    predicted : Column or str
        A label of two classes, or an array of labels.
    options : str, optional
        ``'-beta B -average micro|binary'``. By default, beta is 1 and the average is micro.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL where it is 0/0.

    Examples
    --------
    >>> lists.agg(sa.fmeasure("truth", "ranked", "-beta 2")).first()[0]
    0.625
    """
    return build_aggregate_column(
        "fmeasure", actual, predicted, None if options is None else F.lit(options)
    )
