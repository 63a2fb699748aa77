"""Areas under the curves, and other summaries of the whole ranking."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from sparkauc.api.query import ColumnOrName, ColumnOrNumber
from sparkauc.api.registration import build_aggregate_column


def auc(score: ColumnOrName, label: ColumnOrName, weight: ColumnOrNumber | None = None) -> Column:
    """Return the exact area under the ROC curve.

    With two arrays, it is ``auc(ranked, truth[, k])``: the mean fraction of (relevant,
    irrelevant) pairs in which the relevant item ranks higher.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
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
    >>> predictions.agg(sa.auc("prob", "label")).first()[0]
    0.8333333333333334
    """
    return build_aggregate_column("auc", score, label, weight)


def auc_partial(
    score: ColumnOrName, label: ColumnOrName, weight: ColumnOrName | None = None
) -> Column:
    """Return the partial AUC state of one score range, for `auc_merge`.

    The result is a map of ``min_score``, ``max_score``, ``positives``, ``negatives`` and
    ``pairs_won``.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A map. A row with a NULL is skipped. The result is NULL if no row remains.

    Examples
    --------
    >>> predictions.agg(sa.auc_partial("prob", "label")["pairs_won"]).first()[0]
    5.0
    """
    return build_aggregate_column("auc_partial", score, label, weight)


def auc_merge(partial: ColumnOrName) -> Column:
    """Return the exact AUC from `auc_partial` values whose score ranges do not overlap.

    Parameters
    ----------
    partial : Column or str
        A result of `auc_partial`, as a map or a struct.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL unless both classes remain.

    Examples
    --------
    >>> bins = predictions.groupBy(F.floor(F.col("prob") / 0.2))
    >>> partials = bins.agg(sa.auc_partial("prob", "label").alias("part"))
    >>> partials.agg(sa.auc_merge("part")).first()[0]
    0.8333333333333334
    """
    return build_aggregate_column("auc_merge", partial)


def auc_at_fpr(
    score: ColumnOrName, label: ColumnOrName, max_fpr: float, weight: ColumnOrName | None = None
) -> Column:
    """Return the standardised area under the ROC curve up to ``max_fpr``, as in scikit-learn.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    max_fpr : float
        Above 0 and at most 1.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL unless both classes remain.

    Examples
    --------
    >>> predictions.agg(sa.auc_at_fpr("prob", "label", 0.5)).first()[0]
    0.7777...
    """
    return build_aggregate_column("auc_at_fpr", score, label, max_fpr, weight)


def gini(score: ColumnOrName, label: ColumnOrName, weight: ColumnOrName | None = None) -> Column:
    """Return the Gini coefficient, 2 * AUC - 1: 0 is random, and 1 is perfect.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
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
    >>> predictions.agg(sa.gini("prob", "label")).first()[0]
    0.6666...
    """
    return build_aggregate_column("gini", score, label, weight)


def gauc(
    score: ColumnOrName,
    label: ColumnOrName,
    group: ColumnOrName,
    weighting: str | None = None,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the mean of each group's AUC. Groups with one class are excluded.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    group : Column or str
        The grouping key. It may have any type. NULL is a group.
    weighting : {"rows", "positives", "uniform"}
        The weight of each group in the mean. By default, ``rows``.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL score, label or weight is skipped. The result is NULL if no
        group has both classes.

    Examples
    --------
    >>> predictions.agg(sa.gauc("prob", "label", "day")).first()[0]
    0.6
    """
    weighting_literal = None if weighting is None and weight is None else F.lit(weighting or "rows")
    return build_aggregate_column("gauc", score, label, group, weighting_literal, weight)


def average_precision(
    score: ColumnOrName, label: ColumnOrName, weight: ColumnOrNumber | None = None
) -> Column:
    """Return the area under the precision-recall curve as a step function.

    With two arrays, it is ``average_precision(ranked, truth[, k])``: the mean precision at the
    relevant items.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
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
    >>> predictions.agg(sa.average_precision("prob", "label")).first()[0]
    0.9166...
    """
    return build_aggregate_column("average_precision", score, label, weight)


def ks(score: ColumnOrName, label: ColumnOrName, weight: ColumnOrName | None = None) -> Column:
    """Return the Kolmogorov-Smirnov statistic: the largest absolute difference of TPR and FPR.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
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
    >>> predictions.agg(sa.ks("prob", "label")).first()[0]
    0.6666...
    """
    return build_aggregate_column("ks", score, label, weight)


def threshold_table(
    score: ColumnOrName, label: ColumnOrName, max_points: int, weight: ColumnOrName | None = None
) -> Column:
    """Return an array of at most ``max_points`` rows of `sparkauc.threshold_table`, for ``inline``.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    label : Column or str
        BOOLEAN, 0/1 or -1/1.
    max_points : int
        At least 2.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        An array of structs. A row with a NULL is skipped. The result is NULL if no row remains.

    Examples
    --------
    >>> predictions.agg(sa.threshold_table("prob", "label", 100)[0]["threshold"]).first()[0]
    0.8
    """
    return build_aggregate_column("threshold_table", score, label, max_points, weight)


def psi(
    score: ColumnOrName,
    is_current: ColumnOrName,
    n_bins: int = 10,
    weight: ColumnOrName | None = None,
) -> Column:
    """Return the population stability index of the current scores against a reference.

    Parameters
    ----------
    score : Column or str
        A number, or a Vector or an array of length 2. Higher means more likely positive.
    is_current : Column or str
        True or 1 in a current row, and false or 0 in a row of the reference.
    n_bins : int
        The number of bins. Each holds an equal fraction of the reference.
    weight : Column or str, optional
        The weight of each row. A row with weight 0 is skipped.

    Returns
    -------
    Column
        A double. A row with a NULL is skipped. The result is NULL unless both a current row and
        a reference row remain.

    Examples
    --------
    >>> predictions.agg(sa.psi("prob", F.col("day") == 2, 2)).first()[0]
    0.1155...
    """
    return build_aggregate_column("psi", score, is_current, n_bins, weight)
