"""The metrics as Column functions: ``from sparkauc import functions as sa``.

Each function takes Columns or column names, and Python numbers for constants. It is valid wherever
``F.avg`` is. The input rules and the details are in docs/functions.md.
"""

from sparkauc.functions.decisions import (
    accuracy_score,
    confusion_matrix,
    fbeta_score,
    fmeasure,
    precision_score,
    recall_score,
    roi,
)
from sparkauc.functions.intervals import auc_ci, auc_test, clustered_auc_ci, clustered_auc_test
from sparkauc.functions.lists import f1score, hitrate, map_at, mrr, ndcg, precision_at, recall_at
from sparkauc.functions.multiclass import (
    multiclass_auc,
    multiclass_f1,
    multiclass_logloss,
    top_k_accuracy,
)
from sparkauc.functions.operating_points import (
    lift_at,
    precision_at_recall,
    precision_at_top,
    recall_at_fpr,
    recall_at_precision,
    recall_at_top,
)
from sparkauc.functions.probability import (
    brier,
    calibration_error,
    calibration_ratio,
    logloss,
    normalized_entropy,
)
from sparkauc.functions.ranking import (
    auc,
    auc_at_fpr,
    auc_merge,
    auc_partial,
    average_precision,
    gauc,
    gini,
    ks,
    psi,
    threshold_table,
)
from sparkauc.functions.regression import mae, mse, r2, rmse

__all__ = [
    "accuracy_score",
    "auc",
    "auc_at_fpr",
    "auc_ci",
    "auc_merge",
    "auc_partial",
    "auc_test",
    "average_precision",
    "brier",
    "calibration_error",
    "calibration_ratio",
    "clustered_auc_ci",
    "clustered_auc_test",
    "confusion_matrix",
    "f1score",
    "fbeta_score",
    "fmeasure",
    "gauc",
    "gini",
    "hitrate",
    "ks",
    "lift_at",
    "logloss",
    "mae",
    "map_at",
    "mrr",
    "mse",
    "multiclass_auc",
    "multiclass_f1",
    "multiclass_logloss",
    "ndcg",
    "normalized_entropy",
    "precision_at",
    "precision_at_recall",
    "precision_at_top",
    "precision_score",
    "psi",
    "r2",
    "recall_at",
    "recall_at_fpr",
    "recall_at_precision",
    "recall_at_top",
    "recall_score",
    "rmse",
    "roi",
    "threshold_table",
    "top_k_accuracy",
]
