"""The report's description of each result column, for non-specialists."""

from sparkauc.core.spec.registry import METRICS

METRIC_DESCRIPTIONS = {
    "rows": "The rows that were evaluated.",
    "skipped": (
        "The rows left out for a missing label or weight, a weight of zero, or a "
        "score that any of the models lacks."
    ),
    "positives": "The evaluated rows whose label is positive.",
    "auc": (
        "The chance that a random positive scores above a random negative: 0.5 "
        "is guessing, 1 is perfect."
    ),
    "auc_lower": "The low end of the AUC's 95% confidence interval.",
    "auc_upper": "The high end of that interval.",
    "average_precision": (
        "The precision averaged over all positives; guessing gives the share of positives."
    ),
    "ks": (
        "The widest gap between the shares of positives and of negatives that "
        "one threshold lets through."
    ),
    "logloss": (
        "How far the probabilities are from what happened: lower is better, and "
        "it is blank for scores that are not probabilities."
    ),
    "tp": "The positives that your threshold chooses.",
    "fp": "The negatives that your threshold chooses.",
    "fn": "The positives that your threshold leaves out.",
    "tn": "The negatives that your threshold leaves out.",
    "precision_score": "The share of the rows that your threshold chooses that are positive.",
    "recall_score": "The share of all positives that your threshold finds.",
    "fbeta_score": "F1 at your threshold, which is high only if precision and recall both are.",
    "accuracy_score": (
        "The share of rows on the right side of your threshold, which flatters "
        "any model when positives are rare."
    ),
    "roi": "The value won per unit spent at your threshold: 1 breaks even.",
    "best_threshold": "The threshold that is best on this data.",
    "best_profit": "The value won less the cost, at that threshold.",
    "best_roi": "The value won per unit spent, at that threshold.",
    "auc_difference": "This model's AUC less the first model's, on the same rows.",
    "p_value": (
        "How often equally good models would differ this much by chance: below "
        "0.05 is called significant."
    ),
    "best_precision": "The share of the chosen rows that are positive, at that threshold.",
    "best_recall": "The share of all positives that are found, at that threshold.",
    "multiclass_auc": "The mean AUC of each class against the rest: 0.5 is guessing, 1 is perfect.",
    "multiclass_logloss": "How far the probabilities are from what happened: lower is better.",
    "multiclass_f1": "The mean F1 of the classes, each of which counts alike.",
    "accuracy": "The share of rows whose class has the highest score.",
}


def get_metric_description(column: str) -> str:
    """Return the description of `column`, which can have constants, as in lift_at(0.1)."""
    return METRIC_DESCRIPTIONS.get(column) or METRICS[column.partition("(")[0]].description
