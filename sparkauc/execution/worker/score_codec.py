"""Delta-encodes sorted scores and their labels for the shuffle, in five bytes per row, not nine.

A score's low 32 bits are incompressible, and are stored unchanged. Its high 32 bits decrease slowly
along a sorted run, so each row's delta fits in a one-byte code together with the label. The rare
delta that does not fit, such as each block's first, is escaped and stored in a separate array.
"""

import numpy as np
from numpy.typing import NDArray

from sparkauc.core.kernels.segments import Segments
from sparkauc.core.kernels.types import Booleans, Floats

type UInt32Array = NDArray[np.uint32]
type UInt8Array = NDArray[np.uint8]
_ESCAPE_CODE = 127


def encode_scores(
    score: Floats, positive: Booleans, blocks: Segments
) -> tuple[UInt32Array, UInt8Array, UInt32Array, Segments]:
    """Return the low words, the codes, the escaped deltas, and their segments per block."""
    low_words, high_words = np.ascontiguousarray(score, "<f8").view("<u4").reshape(-1, 2).T
    # Unsigned arithmetic wraps around, here and when the deltas are summed to decode.
    deltas = np.empty(len(score), np.uint32)
    np.subtract(high_words[:-1], high_words[1:], out=deltas[1:])
    deltas[blocks.first_indices] = -high_words[blocks.first_indices]
    codes = np.minimum(deltas, _ESCAPE_CODE).astype(np.uint8)
    escape_indices = np.flatnonzero(codes == _ESCAPE_CODE)
    codes += codes
    codes |= positive
    escapes_by_block = Segments(np.diff(np.searchsorted(escape_indices, blocks.offsets)))
    return low_words, codes, deltas[escape_indices], escapes_by_block


def decode_scores(
    low_words: UInt32Array, codes: UInt8Array, escaped_deltas: UInt32Array, blocks: Segments
) -> tuple[Floats, Booleans]:
    """Return the scores and labels of the concatenated `blocks`."""
    delta_codes = codes >> 1
    deltas = delta_codes.astype(np.uint32)
    deltas[np.flatnonzero(delta_codes == _ESCAPE_CODE)] = escaped_deltas
    # Each block starts from zero, so its first delta must also cancel the previous block's sum.
    block_sums = np.add.reduceat(deltas, blocks.first_indices, dtype=np.uint32)
    deltas[blocks.first_indices[1:]] -= block_sums[:-1]
    words = np.empty((len(low_words), 2), "<u4")
    words[:, 0] = low_words
    np.negative(np.cumsum(deltas, out=deltas), out=words[:, 1])
    return words.reshape(-1).view("<f8"), (codes & 1).view(np.bool_)
