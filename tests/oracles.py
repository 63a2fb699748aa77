"""Reference implementations: scikit-learn where it has the metric, and brute force over all pairs."""

from itertools import permutations
from statistics import NormalDist

import numpy as np
from samples import EXAMPLE_CONSTANTS
from sklearn import metrics

THRESHOLD = EXAMPLE_CONSTANTS["threshold"]


def _compute_win_matrix(score, label):
    """Return 1, 0.5 or 0 for each pair, with one row per positive and one column per negative."""
    positives, negatives = score[label == 1, None], score[None, label == 0]
    return (positives > negatives) + (positives == negatives) / 2


def compute_pairwise_auc(score, label):
    wins = _compute_win_matrix(np.asarray(score), np.asarray(label))
    return wins.sum() / wins.size if wins.size else None


def _compute_delong_variance(wins, positives, negatives):
    placements_and_weights = (
        (wins @ negatives / negatives.sum(), positives),
        (positives @ wins / positives.sum(), negatives),
    )
    if min(positives.sum(), negatives.sum()) < 2:
        return None
    return sum(
        (weight * (placement - np.average(placement, weights=weight)) ** 2).sum()
        / (weight.sum() - 1)
        / weight.sum()
        for placement, weight in placements_and_weights
    )


def _compute_clustered_variance(wins, positives, negatives, positive_clusters, negative_clusters):
    """Return Obuchowski's variance. `positives` and `negatives` are the rows' weights."""
    positive_cluster_count = len(set(positive_clusters))
    negative_cluster_count = len(set(negative_clusters))
    if min(positive_cluster_count, negative_cluster_count) < 2:
        return None
    clusters, m, n = {*positive_clusters, *negative_clusters}, positives.sum(), negatives.sum()
    auc = positives @ wins @ negatives / m / n
    positive_influence = positives * (wins @ negatives / n - auc)
    negative_influence = negatives * (positives @ wins / m - auc)
    positive_sums = np.array(
        [positive_influence[positive_clusters == key].sum() for key in clusters]
    )
    negative_sums = np.array(
        [negative_influence[negative_clusters == key].sum() for key in clusters]
    )
    return (
        positive_cluster_count
        / (positive_cluster_count - 1)
        * (positive_sums @ positive_sums)
        / m**2
        + negative_cluster_count
        / (negative_cluster_count - 1)
        * (negative_sums @ negative_sums)
        / n**2
        + 2 * len(clusters) / (len(clusters) - 1) * (positive_sums @ negative_sums) / (m * n)
    )


def _compute_sampling_variance(wins, positives, negatives):
    """Return the clustered variance with one cluster per row."""
    clusters = np.arange(len(positives)), -1 - np.arange(len(negatives))
    return _compute_clustered_variance(wins, positives, negatives, *clusters)


def compute_expected_psi(current, reference, current_weight, reference_weight, n_bins):
    if not len(current) or not len(reference):
        return None
    cumulative_weight = np.array(
        [reference_weight[reference <= score].sum() for score in reference]
    )
    boundaries = [
        reference[cumulative_weight * n_bins >= k * reference_weight.sum() * (1 - 1e-13)].min()
        for k in range(1, n_bins)
    ]
    # A repeated boundary also closes a bin just below itself.
    repeated = [boundary for boundary in boundaries if boundaries.count(boundary) > 1]
    boundaries = sorted({*boundaries, *(np.nextafter(boundary, -np.inf) for boundary in repeated)})

    def compute_bin_fractions(scores, weights):
        bin_weights = np.bincount(np.searchsorted(boundaries, scores), weights, len(boundaries) + 1)
        return np.maximum(bin_weights / weights.sum(), 1e-4)

    current_fractions = compute_bin_fractions(current, current_weight)
    reference_fractions = compute_bin_fractions(reference, reference_weight)
    log_ratios = np.log(current_fractions / reference_fractions)
    return float((current_fractions - reference_fractions) @ log_ratios)


def compute_threshold_row(scores, labels, weights, threshold, beta=1.0):
    """Return the threshold table's row for `threshold`, by counting."""
    tp, fp, tn, fn = (
        float(weights[((scores >= threshold) == predicted) & (labels == actual)].sum())
        for predicted, actual in ((True, 1), (True, 0), (False, 0), (False, 1))
    )
    return {
        "threshold": threshold,
        "tp": tp,
        "fp": fp,
        "tn": tn,
        "fn": fn,
        "tpr": _divide_or_none(tp, tp + fn),
        "fpr": _divide_or_none(fp, fp + tn),
        "precision": _divide_or_none(tp, tp + fp),
        "predicted_positive": tp + fp,
        "fbeta": _divide_or_none((1 + beta**2) * tp, (1 + beta**2) * tp + beta**2 * fn + fp),
    }


def _divide_or_none(numerator, denominator):
    return numerator / denominator if denominator else None


def _nan_to_none(value):
    return None if np.isnan(value) else float(value)


class Oracle:
    """One method per metric, named after it, for the arguments of `samples.build_arguments`."""

    def __init__(self, frame, weight=None):
        self.frame = frame
        self.scores, self.labels = frame.score.to_numpy(), frame.label.to_numpy()
        self.weights = frame[weight].to_numpy(float) if weight else np.ones(len(frame))
        self.variance_function = (
            _compute_sampling_variance if weight == "weight" else _compute_delong_variance
        )
        self.has_both_classes = len(set(self.labels)) == 2
        self.weight_kwargs = {"sample_weight": self.weights}
        self.labels_and_predictions = self.labels, (self.scores >= THRESHOLD).astype(int)
        self.nan_division_kwargs = {"zero_division": np.nan, **self.weight_kwargs}

    def auc(self):
        if self.has_both_classes:
            return metrics.roc_auc_score(self.labels, self.scores, **self.weight_kwargs)

    def auc_partial(self):
        positives, negatives = self.weights[self.labels == 1], self.weights[self.labels == 0]
        return {
            "min_score": self.scores.min(),
            "max_score": self.scores.max(),
            "positives": positives.sum(),
            "negatives": negatives.sum(),
            "pairs_won": positives @ _compute_win_matrix(self.scores, self.labels) @ negatives,
        }

    def average_precision(self):
        if self.labels.any():
            return metrics.average_precision_score(self.labels, self.scores, **self.weight_kwargs)

    def ks(self):
        if self.has_both_classes:
            fpr, tpr, _ = metrics.roc_curve(
                self.labels, self.scores, drop_intermediate=False, **self.weight_kwargs
            )
            return np.abs(tpr - fpr).max()

    def auc_at_fpr(self):
        if self.has_both_classes:
            return metrics.roc_auc_score(
                self.labels, self.scores, max_fpr=EXAMPLE_CONSTANTS["max_fpr"], **self.weight_kwargs
            )

    def gini(self):
        return 2 * self.auc() - 1 if self.has_both_classes else None

    def gauc(self, weighting=EXAMPLE_CONSTANTS["weighting"]):
        aucs, group_weights = [], []
        for rows in self.frame.groupby("user").indices.values():
            scores, labels, weights = self.scores[rows], self.labels[rows], self.weights[rows]
            if len(set(labels)) == 2:
                pair_weights = np.outer(weights[labels == 1], weights[labels == 0])
                aucs.append(np.average(_compute_win_matrix(scores, labels), weights=pair_weights))
                weight_by_mode = {
                    "rows": weights.sum(),
                    "positives": weights @ labels,
                    "uniform": 1,
                }
                group_weights.append(weight_by_mode[weighting])
        return np.average(aucs, weights=group_weights) if aucs else None

    def _compute_threshold_rows(self):
        return [
            compute_threshold_row(self.scores, self.labels, self.weights, threshold)
            for threshold in np.unique(self.scores)[::-1]
        ]

    def _find_max_rate(self, rate, is_allowed):
        rows = self._compute_threshold_rows()
        return max((row[rate] for row in rows if is_allowed(row)), default=0.0)

    def recall_at_precision(self):
        if self.labels.any():
            return self._find_max_rate(
                "tpr", lambda row: row["precision"] >= EXAMPLE_CONSTANTS["min_precision"]
            )

    def precision_at_recall(self):
        if self.labels.any():
            return self._find_max_rate(
                "precision", lambda row: row["tpr"] >= EXAMPLE_CONSTANTS["min_recall"]
            )

    def recall_at_fpr(self):
        if self.has_both_classes:
            return self._find_max_rate(
                "tpr", lambda row: row["fpr"] <= EXAMPLE_CONSTANTS["max_fpr"]
            )

    def _count_top_positives(self, top_weight):
        """Interpolate the gains curve at `top_weight`. The curve is linear within a tie."""
        rows = self._compute_threshold_rows()
        predicted_positives = [0, *(row["predicted_positive"] for row in rows)]
        true_positives = [0, *(row["tp"] for row in rows)]
        return np.interp(top_weight, predicted_positives, true_positives)

    def precision_at_top(self):
        top_weight = EXAMPLE_CONSTANTS["n"]
        return self._count_top_positives(top_weight) / min(top_weight, self.weights.sum())

    def recall_at_top(self):
        return _divide_or_none(
            self._count_top_positives(EXAMPLE_CONSTANTS["n"]), self.weights @ self.labels
        )

    def lift_at(self):
        share = EXAMPLE_CONSTANTS["share"]
        return _divide_or_none(
            self._count_top_positives(share * self.weights.sum()),
            share * self.weights @ self.labels,
        )

    def psi(self):
        is_current = self.labels == 1
        return compute_expected_psi(
            self.scores[is_current],
            self.scores[~is_current],
            self.weights[is_current],
            self.weights[~is_current],
            EXAMPLE_CONSTANTS["n_bins"],
        )

    def calibration_error(self):
        bins = np.searchsorted(
            np.linspace(0, 1, EXAMPLE_CONSTANTS["n_bins"] + 1)[1:-1], self.scores
        )
        return (
            np.abs(np.bincount(bins, self.weights * (self.scores - self.labels))).sum()
            / self.weights.sum()
        )

    def logloss(self):
        likelihood = np.where(self.labels == 1, self.scores, 1 - self.scores)
        if likelihood.min() > 1e-15:  # scikit-learn clips elsewhere.
            return metrics.log_loss(self.labels, self.scores, labels=[0, 1], **self.weight_kwargs)
        return np.average(-np.log(np.maximum(likelihood, 1e-15)), weights=self.weights)

    def brier(self):
        return metrics.brier_score_loss(self.labels, self.scores, pos_label=1, **self.weight_kwargs)

    def normalized_entropy(self):
        if self.has_both_classes:
            base_rate = np.full(len(self.labels), np.average(self.labels, weights=self.weights))
            return self.logloss() / metrics.log_loss(self.labels, base_rate, **self.weight_kwargs)

    def calibration_ratio(self):
        return _divide_or_none(self.weights @ self.scores, self.weights @ self.labels)

    def confusion_matrix(self):
        cells = metrics.confusion_matrix(
            *self.labels_and_predictions, labels=[0, 1], **self.weight_kwargs
        )
        return dict(zip(("tn", "fp", "fn", "tp"), cells.ravel().astype(float), strict=True))

    def precision_score(self):
        return _nan_to_none(
            metrics.precision_score(*self.labels_and_predictions, **self.nan_division_kwargs)
        )

    def recall_score(self):
        return _nan_to_none(
            metrics.recall_score(*self.labels_and_predictions, **self.nan_division_kwargs)
        )

    def accuracy_score(self):
        return metrics.accuracy_score(*self.labels_and_predictions, **self.weight_kwargs)

    def fbeta_score(self):
        return _nan_to_none(
            metrics.fbeta_score(
                *self.labels_and_predictions,
                beta=EXAMPLE_CONSTANTS["beta"],
                **self.nan_division_kwargs,
            )
        )

    def fmeasure(self):
        return _nan_to_none(
            metrics.fbeta_score(self.labels, self.frame.guess, beta=2, **self.nan_division_kwargs)
        )

    def roi(self):
        predicted_positive_weights = self.weights * self.labels_and_predictions[1]
        return _divide_or_none(
            predicted_positive_weights @ self.labels * EXAMPLE_CONSTANTS["click_value"],
            predicted_positive_weights @ self.frame.cost.to_numpy(),
        )

    def threshold_table(self):
        """Downsample to the end points, and the first row in each of `max_points` - 1 curve intervals."""
        rows = self._compute_threshold_rows()
        max_points = EXAMPLE_CONSTANTS["max_points"]
        rates = [[row[name] for name in ("tpr", "fpr") if row[name] is not None] for row in rows]
        intervals = [
            min(int(np.mean(row_rates) * (max_points - 1)), max_points - 2) for row_rates in rates
        ]
        return [
            row
            for index, row in enumerate(rows)
            if len(rows) <= max_points
            or index in (0, len(rows) - 1)
            or intervals[index] > intervals[index - 1]
        ]

    def _compute_variance_by_user(self, *arguments):
        users = self.frame.user.to_numpy()
        return _compute_clustered_variance(
            *arguments, users[self.labels == 1], users[self.labels == 0]
        )

    def clustered_auc_ci(self):
        return self.auc_ci(self._compute_variance_by_user)

    def clustered_auc_test(self):
        return self.auc_test(self._compute_variance_by_user)

    def auc_ci(self, clustered_variance=None):
        if not self.has_both_classes:
            return None
        auc, weights = self.auc(), (self.weights[self.labels == 1], self.weights[self.labels == 0])
        wins = _compute_win_matrix(self.scores, self.labels)
        variance = (clustered_variance or self.variance_function)(wins, *weights)
        if variance is None:
            return {"auc": auc, "variance": None, "lower": None, "upper": None}
        margin = (
            NormalDist().inv_cdf((1 + EXAMPLE_CONSTANTS["level"]) / 2) * max(variance, 0) ** 0.5
        )
        lower, upper = max(auc - margin, 0.0), min(auc + margin, 1.0)
        if clustered_variance:
            counts = [self.frame.user[self.labels == label].nunique() for label in (0, 1)]
        else:
            has_sampling_weights = self.variance_function is _compute_sampling_variance
            counts = [*map(len if has_sampling_weights else sum, weights)]
        bound = ((1 - EXAMPLE_CONSTANTS["level"]) / 2) ** (1 / min(counts))
        distinct_wins = set(wins.ravel())
        lower = bound if distinct_wins == {1} else lower
        upper = 1 - bound if distinct_wins == {0} else upper
        return {"auc": auc, "variance": variance, "lower": lower, "upper": upper}

    def auc_test(self, clustered_variance=None):
        if not self.has_both_classes:
            return None
        wins_a = _compute_win_matrix(self.scores, self.labels)
        wins_b = _compute_win_matrix(self.frame.score_b.to_numpy(), self.labels)
        weights = self.weights[self.labels == 1], self.weights[self.labels == 0]
        variance = (clustered_variance or self.variance_function)(wins_a - wins_b, *weights)
        auc_a, auc_b = (np.average(wins, weights=np.outer(*weights)) for wins in (wins_a, wins_b))
        difference, z = auc_a - auc_b, None
        if variance is not None and variance > 1e-25:
            z = difference / variance**0.5
        elif variance is not None and abs(difference) < 1e-15:
            z = 0.0
        p_value = None if z is None else 2 * NormalDist().cdf(-abs(z))
        return {
            "auc_a": auc_a,
            "auc_b": auc_b,
            "difference": difference,
            "z": z,
            "p_value": p_value,
        }

    def mae(self):
        return metrics.mean_absolute_error(self.labels, self.scores, **self.weight_kwargs)

    def mse(self):
        return metrics.mean_squared_error(self.labels, self.scores, **self.weight_kwargs)

    def rmse(self):
        return self.mse() ** 0.5

    def r2(self):
        if self.has_both_classes:
            return metrics.r2_score(self.labels, self.scores, **self.weight_kwargs)


def compute_multiclass_metric(name, frame, option=None, weight=None):
    """Return metric `name` of a `generate_multiclass_predictions` frame. `option` is the average, or k."""
    scores, labels = np.stack(frame.scores), frame.label.to_numpy()
    weights = frame[weight].to_numpy(float) if weight else np.ones(len(labels))
    true_class_scores = scores[np.arange(len(labels)), labels]
    present_classes = sorted(set(labels))
    if name == "multiclass_logloss":
        return np.average(-np.log(np.maximum(true_class_scores, 1e-15)), weights=weights)
    if name == "multiclass_f1":
        return metrics.f1_score(
            labels, scores.argmax(axis=1), average=option, sample_weight=weights
        )
    if name == "top_k_accuracy":
        # The mean over every way to break the ties.
        orders = list(permutations(range(scores.shape[1])))
        rankings = (np.lexsort((np.broadcast_to(order, scores.shape), -scores)) for order in orders)
        hits = [(ranking[:, :option] == labels[:, None]).any(axis=1) for ranking in rankings]
        return np.average(np.mean(hits, axis=0), weights=weights)
    if option == "micro":
        is_class = labels[:, None] == np.arange(scores.shape[1])
        cell_weights = np.repeat(weights, scores.shape[1])
        return metrics.roc_auc_score(is_class.ravel(), scores.ravel(), sample_weight=cell_weights)
    if len(present_classes) < 2:
        return None

    def compute_class_auc(label, rows):
        is_positive = labels[rows] == label
        return metrics.roc_auc_score(is_positive, scores[rows, label], sample_weight=weights[rows])

    if option == "ovo":
        pairs = permutations(present_classes, 2)
        return np.mean([compute_class_auc(pair[0], np.isin(labels, pair)) for pair in pairs])
    class_weights = [
        weights[labels == label].sum() if option == "weighted" else 1 for label in present_classes
    ]
    aucs = [compute_class_auc(label, slice(None)) for label in present_classes]
    return np.average(aucs, weights=class_weights)


def compute_expected(name, frame, weight=None):
    return getattr(Oracle(frame, weight), name)()
