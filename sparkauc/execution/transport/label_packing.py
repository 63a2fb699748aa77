"""Packs a score and its label into one double, without loss.

Spark measures each column of an Arrow batch after every row, and a Spark Connect client cannot
serialize the rows itself. Without the label column, an AUC there takes over a third less time.

A scalable score uses under a third of a double's exponents, so each label multiplies it by a power
of two into a disjoint range. Two markers lie between the ranges, and the label is added to them.
`ZERO_MARKER` encodes a score of zero, and `ESCAPE_MARKER` says that the next row is a raw score.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from sparkauc.core.kernels.types import Booleans, Floats
from sparkauc.execution.transport.types import Batches, Projections

MAX_SCALABLE_MAGNITUDE = 2.0**240
"""A score is scalable if its magnitude is below this and above its reciprocal."""
LABEL_SCALES = (2.0**-750, 2.0**-260, 2.0**512)
"""The factors for the labels -1, 0 and 1."""
ZERO_MARKER, ESCAPE_MARKER = 3.0, 6.0


def build_label_packing(columns: Sequence[str], score: str, label: str) -> Projections:
    """Replace `score` and `label`, two of `columns`, with one column of codes named `score`."""
    is_scalable = (
        f"abs({score}) > {1 / MAX_SCALABLE_MAGNITUDE}D AND abs({score}) < {MAX_SCALABLE_MAGNITUDE}D"
    )
    # A lookup rather than a condition: labels are random, so a branch would mispredict.
    scales = ", ".join(f"{scale}D" for scale in LABEL_SCALES)
    scaled = f"{score} * get(array({scales}), int({label}) + 1)"
    code = f"if({score} = 0D, {ZERO_MARKER}D + double({label}), {scaled})"
    escape_sequence = f"array({ESCAPE_MARKER}D + double({label}), {score})"
    escaped = f"CASE WHEN NOT ({is_scalable}) AND {score} != 0D THEN {escape_sequence} END"
    other_columns = [name for name in columns if name not in (score, label)]
    return [
        ["*", f"explode_outer({escaped}) AS escaped_code"],
        [*other_columns, f"coalesce(escaped_code, {code}) AS {score}"],
    ]


def unpack_labels(batches: Batches, score: str, label: str) -> Iterator[pa.RecordBatch]:
    """Restore the columns `score` and `label`. The code of a skipped row is NULL."""
    last_code = np.nan
    for batch in filter(len, batches):
        codes = batch[score].to_numpy(zero_copy_only=False)
        previous_codes = np.append(last_code, codes[:-1])
        last_code = codes[-1]
        magnitudes = np.abs(codes)
        is_minus_one = magnitudes < LABEL_SCALES[0] * MAX_SCALABLE_MAGNITUDE
        labels = (magnitudes > 1).view(np.int8) - is_minus_one.view(np.int8)
        scores = codes * np.reciprocal(LABEL_SCALES).take(labels + 1)
        is_zero = _is_marker(codes, ZERO_MARKER)
        scores[is_zero], labels[is_zero] = 0.0, codes[is_zero] - ZERO_MARKER
        is_raw = _is_marker(previous_codes, ESCAPE_MARKER)
        scores[is_raw], labels[is_raw] = codes[is_raw], previous_codes[is_raw] - ESCAPE_MARKER
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        columns |= {score: pa.array(scores, from_pandas=True), label: pa.array(labels)}
        rows = pa.RecordBatch.from_pydict(columns)
        is_escape = _is_marker(codes, ESCAPE_MARKER)
        yield rows.filter(~is_escape) if is_escape.any() else rows


def _is_marker(codes: Floats, marker: float) -> Booleans:
    return (codes >= marker - 1) & (codes <= marker + 1)
