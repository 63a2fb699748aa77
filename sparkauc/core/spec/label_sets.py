"""The rule that a group does not have the labels -1, 0 and 1 together.

A label set is a bit mask in which the label `n` sets bit `n + 1`.
"""

import numpy as np

from sparkauc.core.kernels.types import Floats

MINUS_ONE_LABEL_BIT, ZERO_LABEL_BIT, ONE_LABEL_BIT = 1, 2, 4
THREE_LABELS_MASK = MINUS_ONE_LABEL_BIT | ZERO_LABEL_BIT | ONE_LABEL_BIT
THREE_LABELS_MESSAGE = (
    "a label must have two classes, 0/1 or -1/1, but a group has -1, 0 and 1 together. If -1 means "
    "unlabelled, skip it with nullif(label, -1). If both -1 and 0 are negative, use label = 1."
)


def compute_label_set(labels: Floats) -> int:
    """Return the label set of valid `labels`. A fraction counts as 0."""
    return int(np.bitwise_or.reduce(1 << (labels.astype(np.int8) + 1)))
