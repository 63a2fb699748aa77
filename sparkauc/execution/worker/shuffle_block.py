"""The shuffle format. A block has the rows of one sorted chunk that fall into one bin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkauc.core.kernels.group_keys import factorize_keys
from sparkauc.core.kernels.partitioning import PartitionLayout
from sparkauc.core.kernels.segments import Segments
from sparkauc.core.kernels.sort import SortedRows, WeightMoments, sort_rows
from sparkauc.core.kernels.threshold_counts import GroupStatistics, ThresholdCounts
from sparkauc.core.kernels.types import Floats, Integers
from sparkauc.core.spec.label_sets import THREE_LABELS_MASK, THREE_LABELS_MESSAGE
from sparkauc.errors import InputError
from sparkauc.execution.worker.score_codec import decode_scores, encode_scores

# A block has a segment per group. Each key follows these columns, as an array over the segments.
BLOCK_COLUMNS = (
    *("bin", "merge_bin", "segment_sizes", "input_row_counts", "label_sets"),
    *("low_words", "codes", "escaped_deltas", "weight", "weight_moments", "payload"),
    *("external_sums", "group_statistics"),
)


class SortedChunk(NamedTuple):
    """Sorted rows, and the keys and statistics of each of their groups."""

    rows: SortedRows
    keys: Sequence[pa.Array]
    input_row_counts: Integers
    """Includes skipped rows. Only a group's first segment stores its count."""
    label_sets: Integers
    """Every segment stores its group's set, so each bin receives the sets of all chunks."""
    min_weights: Floats | None
    """The smallest weight before ties are combined, if an operator needs group statistics."""


def encode_blocks(chunk: SortedChunk, layout: PartitionLayout, first_bin: int) -> list[pa.Array]:
    """Return `BLOCK_COLUMNS` and the key columns of `chunk`, with one row per bin."""
    rows, keys, input_row_counts, label_sets, min_weights = chunk
    blocks, block_count = layout.blocks, len(layout.blocks)
    segment_group, segments_by_block = layout.segment_group, layout.segments_by_block
    weight = weight_moments = payload = group_statistics = pa.array([b""] * block_count)
    if rows.weight is not None:
        # Combining ties gives every row a weight. A block whose weights are all 1 omits them.
        has_weights = blocks.count(rows.weight != 1) > 0
        weights = rows.weight
        if not has_weights.all():
            weights = weights[np.repeat(has_weights, blocks.sizes)]
        weight = _to_binary_array(weights, Segments(np.where(has_weights, blocks.sizes, 0)))
    if rows.weight_moments:
        weight_moments = _to_binary_array(np.column_stack(rows.weight_moments), blocks)
    if min_weights is not None:
        score_counts = layout.segments.sum(rows.groups.mark_run_starts(rows.score))
        other_score_counts = np.bincount(segment_group, score_counts)[segment_group] - score_counts
        by_segment = np.column_stack([other_score_counts, min_weights[segment_group]])
        group_statistics = _to_binary_array(by_segment, segments_by_block)
    if rows.payload:
        payload = _to_binary_array(_downcast_payload(list(rows.payload.values())), blocks)
    low_words, codes, escaped_deltas, escapes_by_block = encode_scores(
        rows.score, rows.positive, blocks
    )
    sum_tables = layout.preceding_sums, layout.following_sums, layout.tie_remainder_sums
    external_sums = np.column_stack([column for sums in sum_tables for column in sums.values()])
    is_first_segment = np.diff(segment_group, prepend=-1) > 0
    row_counts = np.where(is_first_segment, input_row_counts[segment_group], 0).astype(np.int32)
    key_offsets = pa.array(segments_by_block.offsets, pa.int32())
    return [
        pa.array(first_bin + np.arange(block_count)),
        pa.array(first_bin + layout.merge_bin),
        _to_binary_array(layout.segments.sizes.astype(np.int32), segments_by_block),
        _to_binary_array(row_counts, segments_by_block),
        _to_binary_array(label_sets.astype(np.uint8)[segment_group], segments_by_block),
        _to_binary_array(low_words, blocks),
        _to_binary_array(codes, blocks),
        _to_binary_array(escaped_deltas, escapes_by_block),
        weight,
        weight_moments,
        payload,
        _to_binary_array(external_sums, Segments([1] * block_count)),
        group_statistics,
        *(pa.ListArray.from_arrays(key_offsets, key.take(segment_group)) for key in keys),
    ]


@dataclass(frozen=True)
class Bin:
    """The merged blocks of one bin."""

    bin_id: int
    merge_bin_id: int
    """The bin in which the partials of this bin's first group are merged."""
    keys: list[pa.Array]
    input_row_counts: Floats
    label_sets: NDArray[np.uint8]
    threshold_counts: ThresholdCounts


def read_bin(blocks: pa.Table, keys: Sequence[str], payload_names: Sequence[str]) -> Bin:
    """Decode and merge `blocks`, which are all the blocks of one bin."""

    def read_column(name: str, dtype: type) -> NDArray[Any]:
        return _concat_binary_values(blocks[name], dtype)

    columns = _decode_row_columns(blocks, payload_names)
    segment_sizes = read_column("segment_sizes", np.int32)
    segment_keys = [blocks[key].combine_chunks().flatten() for key in keys]
    group_ids, group_keys, group_count = factorize_keys(segment_keys, len(segment_sizes))
    label_sets = np.zeros(group_count, np.uint8)
    np.bitwise_or.at(label_sets, group_ids, read_column("label_sets", np.uint8))
    if (label_sets == THREE_LABELS_MASK).any():
        raise InputError(THREE_LABELS_MESSAGE)
    rows = sort_rows(
        columns, np.repeat(group_ids, segment_sizes) if group_count > 1 else None, group_count
    )
    sum_names = ["positives", "negatives", *payload_names]
    external_sums = read_column("external_sums", np.float64).reshape(-1, 3, len(sum_names))
    preceding_sums, following_sums, tie_remainder_sums = (
        dict(zip(sum_names, sums, strict=True)) for sums in external_sums.sum(axis=0)
    )
    segment_statistics = read_column("group_statistics", np.float64).reshape(-1, 2)
    statistics = _merge_group_statistics(segment_statistics, group_ids, group_count)
    counts = ThresholdCounts(rows, preceding_sums, following_sums, statistics, tie_remainder_sums)
    row_counts = np.bincount(group_ids, read_column("input_row_counts", np.int32))
    bin_id, merge_bin_id = blocks["bin"][0].as_py(), blocks["merge_bin"][0].as_py()
    return Bin(bin_id, merge_bin_id, group_keys, row_counts.astype(np.float64), label_sets, counts)


def _decode_row_columns(blocks: pa.Table, payload_names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """Return the columns of `blocks` that have a value per row, as `sort_rows` takes them."""
    block_sizes = _get_byte_lengths(blocks["codes"])
    score, positive = decode_scores(
        _concat_binary_values(blocks["low_words"], np.uint32),
        _concat_binary_values(blocks["codes"], np.uint8),
        _concat_binary_values(blocks["escaped_deltas"], np.uint32),
        Segments(block_sizes),
    )
    columns: dict[str, NDArray[Any]] = {"score": score, "positive": positive}
    weight = _concat_binary_values(blocks["weight"], np.float64)
    if len(weight):
        has_weight = np.repeat(_get_byte_lengths(blocks["weight"]) > 0, block_sizes)
        columns["weight"] = np.ones(len(has_weight))
        columns["weight"][has_weight] = weight
    moments = _concat_binary_values(blocks["weight_moments"], np.float64).reshape(-1, 2)
    if len(moments):
        has_moments = np.repeat(_get_byte_lengths(blocks["weight_moments"]) > 0, block_sizes)
        row_counts = np.ones(len(score))
        squared_weights = np.square(columns.get("weight", np.ones(len(score))))
        row_counts[has_moments], squared_weights[has_moments] = moments.T
        columns |= WeightMoments(row_counts, squared_weights)._asdict()
    if payload_names:
        payload = _upcast_payload(blocks["payload"], block_sizes * len(payload_names))
        columns.update(zip(payload_names, payload.reshape(-1, len(payload_names)).T, strict=True))
    return columns


def _merge_group_statistics(
    by_segment: Floats, group_ids: Integers, group_count: int
) -> GroupStatistics | None:
    if not len(by_segment):
        return None
    segments = Segments(np.bincount(group_ids, minlength=group_count))
    other_score_counts, min_weights = by_segment[np.argsort(group_ids)].T
    # Two chunks may have the same scores, so only the largest count is a valid lower bound.
    return GroupStatistics(segments.max(other_score_counts), segments.min(min_weights))


def _downcast_payload(columns: list[Floats]) -> NDArray[Any]:
    """Return `columns` as a matrix: float32 if that is lossless, as for ids and FLOAT scores."""
    is_exact = all(
        (values.astype(np.float32) == values).all()
        for column in columns
        for values in (column[:100], column)
    )
    matrix = np.empty((len(columns[0]), len(columns)), np.float32 if is_exact else np.float64)
    for index, values in enumerate(columns):
        matrix[:, index] = values
    return matrix


def _upcast_payload(column: pa.ChunkedArray, value_counts: Integers) -> Floats:
    """Undo `_downcast_payload`. Block `i` has `value_counts[i]` values, in either precision."""
    byte_lengths, data = _get_byte_lengths(column), _concat_binary_values(column, np.uint8)
    is_float32 = byte_lengths < 8 * value_counts
    if not is_float32.any():
        return data.view(np.float64)
    if byte_lengths.sum() == 4 * value_counts.sum():
        return data.view(np.float32).astype(np.float64)
    blocks = np.split(data, np.cumsum(byte_lengths)[:-1])
    dtypes = (np.float32 if is_downcast else np.float64 for is_downcast in is_float32)
    return np.concatenate([block.view(dtype) for block, dtype in zip(blocks, dtypes, strict=True)])


def _to_binary_array(values: NDArray[Any], segments: Segments) -> pa.Array:
    values = np.ascontiguousarray(values)
    offsets = (segments.offsets * (values.nbytes // max(len(values), 1))).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(values.reshape(-1).view(np.uint8))]
    return pa.Array.from_buffers(pa.binary(), len(segments), buffers)


def _get_offsets(values: pa.Array) -> NDArray[Any]:
    dtype = np.int64 if pa.types.is_large_binary(values.type) else np.int32
    return np.frombuffer(values.buffers()[1], dtype)[values.offset :][: len(values) + 1]


def _get_byte_lengths(column: pa.ChunkedArray) -> Integers:
    return np.concatenate([np.diff(_get_offsets(chunk)) for chunk in column.chunks])


def _concat_binary_values(column: pa.ChunkedArray, dtype: type) -> NDArray[Any]:
    """Return the bytes of `column` as `dtype`. Arrow stores the values of a chunk contiguously."""
    buffers = [np.empty(0, np.uint8)]
    for chunk in column.chunks:
        start, stop = _get_offsets(chunk)[[0, -1]]
        if stop > start:
            buffers.append(np.frombuffer(chunk.buffers()[2], np.uint8, stop - start, start))
    return np.concatenate(buffers).view(dtype)
