import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sparkauc.core.kernels.segments import Segments
from sparkauc.execution.worker.score_codec import decode_scores, encode_scores


@given(blocks=st.lists(st.lists(st.floats(allow_nan=False) | st.floats(1, 1.0001)), min_size=1))
def test_scores_and_labels_round_trip_bit_for_bit(blocks):
    score = np.array([value for block in blocks for value in sorted(block, reverse=True)])
    positive, segments = np.arange(len(score)) % 3 == 0, Segments([len(block) for block in blocks])
    scores, labels = decode_scores(*encode_scores(score, positive, segments)[:3], segments)
    assert (scores.tobytes(), labels.tolist()) == (score.tobytes(), positive.tolist())
