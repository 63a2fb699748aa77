"""Vectorized matching of each row's ranked list against its list of relevant items."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkauc.core.kernels.lists import flatten_lists
from sparkauc.core.kernels.types import Integers
from sparkauc.errors import InputError


@dataclass(frozen=True)
class ListMatches:
    """The items of each ranked list that are in its truth list."""

    ranked_size: Integers
    truth_size: Integers
    """Per row: the number of distinct relevant items."""
    row_index: Integers
    """Per hit, ordered by row and rank. A repeated item is a hit only at its first rank."""
    rank_index: Integers


def find_list_matches(ranked: pa.Array, truth: pa.Array) -> ListMatches:
    ranked_segments, ranked_items = flatten_lists(ranked)
    truth_segments, truth_items = flatten_lists(truth)
    ranked_codes, truth_codes, code_count = _encode_items(ranked_items, truth_items)
    # Each (row, item) is packed into one integer key, so one binary search covers all rows.
    truth_keys = truth_segments.get_segment_ids() * code_count + truth_codes
    truth_keys = np.sort(truth_keys[truth_codes > 0])
    truth_keys = truth_keys[np.diff(truth_keys, prepend=-1) > 0]
    row_indices = ranked_segments.get_segment_ids()
    ranked_keys = row_indices * code_count + ranked_codes
    truth_indices = np.searchsorted(truth_keys, ranked_keys)
    matches = np.flatnonzero(np.append(truth_keys, -1)[truth_indices] == ranked_keys)
    first_match = np.full(len(truth_keys), -1)
    first_match[truth_indices[matches[::-1]]] = matches[::-1]
    hits = matches[first_match[truth_indices[matches]] == matches]
    truth_size = np.bincount(truth_keys // code_count, minlength=len(truth))
    hit_rows = row_indices[hits]
    rank_indices = hits - ranked_segments.offsets[hit_rows]
    return ListMatches(ranked_segments.sizes, truth_size, hit_rows, rank_indices)


def _encode_items(ranked: pa.Array, truth: pa.Array) -> tuple[Integers, Integers, int]:
    """Dictionary-encode `ranked` and `truth`. Return both code arrays and the code count.

    The distinct items of `truth` have codes from 1. NULL and all other items have code 0.
    """
    item_types = [items.type for items in (ranked, truth) if items.null_count < len(items)]
    string_flags = {item_type in (pa.string(), pa.large_string()) for item_type in item_types}
    if len(string_flags) > 1:
        raise InputError(
            "one array holds strings and the other numbers, so no item can match. "
            "Cast one of them, as in CAST(truth AS ARRAY<STRING>)."
        )
    common_type = pa.large_string() if any(string_flags) else pa.int64()
    if any(map(pa.types.is_floating, item_types)):
        common_type = pa.float64()
    elif any(map(pa.types.is_decimal, item_types)):
        common_type = pa.decimal256(76, 38)  # Fits every DECIMAL and BIGINT.
    ranked, truth = (items.cast(common_type, safe=False) for items in (ranked, truth))
    encoded = truth.dictionary_encode()
    codes = pc.index_in(ranked, value_set=encoded.dictionary), encoded.indices
    ranked_codes, truth_codes = (indices.fill_null(-1).to_numpy() + 1 for indices in codes)
    return ranked_codes, truth_codes, len(encoded.dictionary) + 1
