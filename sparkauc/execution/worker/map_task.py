"""The map side of a sort: chooses bin boundaries, then sorts and partitions each input chunk."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sparkauc.core.kernels.arrow import is_not_null
from sparkauc.core.kernels.group_keys import factorize_keys, to_double_pair
from sparkauc.core.kernels.partitioning import (
    BinBoundaries,
    choose_boundaries,
    compute_partition_layout,
    prepare_split_ties,
)
from sparkauc.core.kernels.sort import SortedRows, sort_rows
from sparkauc.core.kernels.types import Floats, Integers
from sparkauc.core.spec.label_sets import MINUS_ONE_LABEL_BIT, ONE_LABEL_BIT, ZERO_LABEL_BIT
from sparkauc.core.spec.operators import get_key_column_names
from sparkauc.execution.transport import label_packing, preamble
from sparkauc.execution.transport.column_blocks import COLUMN_BLOCK_COLUMN, decode_column_blocks
from sparkauc.execution.transport.types import Batches
from sparkauc.execution.worker.class_explosion import ClassExploder
from sparkauc.execution.worker.shuffle_block import BLOCK_COLUMNS, SortedChunk, encode_blocks
from sparkauc.execution.worker.sort_spec import BINS_PER_SORT_SPEC, SortSpec

# A column of serialized record batches, which replaces the rows in them.
PACKED_BATCH_COLUMN = "sparkauc_batch"
# The columns of the two encodings in which rows can arrive packed.
PACKED_COLUMNS = PACKED_BATCH_COLUMN, COLUMN_BLOCK_COLUMN
# The column that has a pickled RangePartitioner in each task's first row.
PARTITIONER_COLUMN = "partitioner"
SAMPLES_PER_BIN = 64
# The block count is chunks times bins. Above this many bins both get more rows, up to a factor that
# fits in memory.
_GROWTH_THRESHOLD_BINS, _MAX_GROWTH_FACTOR = 1000, 4


@dataclass(frozen=True)
class RangePartitioner:
    """The bin boundaries, which every task of a Spark stage must share."""

    bin_rows: int
    boundaries: dict[str, tuple[list[pa.Array], Floats]]
    """By score column: the keys and the score of each boundary."""


@dataclass(frozen=True)
class Mapper:
    """The map tasks of a sort.

    A chunk is the input rows that a task sorts in memory at once. A bin is a range of (group,
    score), and the unit of the shuffle. A shuffle block is the rows of one chunk in one bin.
    """

    keys: list[str]
    sort_specs: list[SortSpec]
    bin_rows: int
    input_schema: pa.Schema
    preamble_column: str | None = None
    """The column whose preamble has the partitioner, in place of `PARTITIONER_COLUMN`."""
    packed_columns: tuple[str, ...] = ()
    """The score and label columns, if the label is packed into the score."""
    exploder: ClassExploder | None = None
    """If set, the other fields describe the rows that it generates."""

    @property
    def samples_per_bin(self) -> int:
        return min(SAMPLES_PER_BIN, self.bin_rows)

    def build_partitioner(self, sample: Batches) -> Iterator[pa.RecordBatch]:
        """Yield one row with a RangePartitioner. `sample` has the keys and the score columns."""
        if self.exploder:
            tables = self._chunk_explode_input(sample)
            sample = chain.from_iterable(map(self.exploder.explode_sample, tables))
        batches = list(sample)
        if not batches:
            return
        table = pa.Table.from_batches(batches)
        group_ids, keys, group_count = factorize_keys(self._get_key_arrays(table), len(table))
        bin_count = len(table) / self.samples_per_bin
        growth = float(np.clip(np.sqrt(bin_count / _GROWTH_THRESHOLD_BINS), 1, _MAX_GROWTH_FACTOR))
        boundaries_by_column = {}
        for name in table.column_names[len(self.keys) :]:
            # A group whose scores are all NULL is still shuffled, so it counts for the balance.
            score = np.fmax(table[name].to_numpy(), -np.inf)
            columns = {"score": score, "positive": np.zeros(len(score), np.bool_)}
            rows = sort_rows(columns, group_ids, group_count)
            boundaries = choose_boundaries(rows, int(self.samples_per_bin * growth))
            boundary_keys = [key.take(boundaries.group) for key in keys]
            boundaries_by_column[name] = boundary_keys, boundaries.score
        pickled = pickle.dumps(RangePartitioner(int(self.bin_rows * growth), boundaries_by_column))
        value = preamble.to_doubles(pickled) if self.preamble_column else pickled
        yield pa.RecordBatch.from_pydict({PARTITIONER_COLUMN: [value]})

    def sort_and_partition(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        """Yield a shuffle block for each bin of each chunk of the input `batches`."""
        partitioner, batches = self.read_partitioner(batches)
        if self.packed_columns:
            batches = label_packing.unpack_labels(batches, *self.packed_columns)
        if self.exploder:
            tables = self._chunk_explode_input(_unpack_batches(batches, self.exploder.input_schema))
            rows: Batches = chain.from_iterable(map(self.exploder.explode_rows, tables))
        else:
            rows = _unpack_batches(batches, self.input_schema)
        yield from self.build_shuffle_blocks(rows, partitioner)

    def _chunk_explode_input(self, batches: Batches) -> Iterator[pa.Table]:
        """Coalesce `batches` into tables whose scores, at eight bytes each, fill about a chunk."""
        return _coalesce_batches(batches, self.bin_rows, max_bytes=20 * self.bin_rows)

    def read_partitioner(self, batches: Batches) -> tuple[RangePartitioner, Batches]:
        """Return the partitioner at the start of `batches`, and the input rows.

        There is one bin if its column is absent, or has the empty value of an empty sample.
        """
        batches = filter(len, batches)
        pickled: bytes | None = b""
        if self.preamble_column:
            pickled, batches = preamble.read_preamble(batches, self.preamble_column)
        elif head := list(islice(batches, 1)):
            batches = chain(head, batches)
            if PARTITIONER_COLUMN in head[0].schema.names:
                pickled = head[0][PARTITIONER_COLUMN][0].as_py()
        if pickled is None:
            raise RuntimeError("sparkauc: a task's first row does not have the bin boundaries.")
        return pickle.loads(pickled) if pickled else RangePartitioner(self.bin_rows, {}), batches

    def build_shuffle_blocks(
        self, rows: Batches, partitioner: RangePartitioner
    ) -> Iterator[pa.RecordBatch]:
        max_bytes = max(64 * partitioner.bin_rows, 1 << 20)
        for table in _coalesce_batches(rows, 2 * partitioner.bin_rows, max_bytes):
            for columns in self._partition_chunk(table, partitioner):
                yield pa.record_batch(columns, [*BLOCK_COLUMNS, *self.keys])

    def _get_key_arrays(self, table: pa.Table) -> list[pa.Array]:
        return [
            table[key].combine_chunks().cast(self.input_schema.field(key).type) for key in self.keys
        ]

    def _partition_chunk(
        self, table: pa.Table, partitioner: RangePartitioner
    ) -> Iterator[list[pa.Array]]:
        no_keys = [pa.nulls(0, self.input_schema.field(key).type) for key in self.keys]
        boundaries_by_spec = [
            partitioner.boundaries.get(spec.columns["score"], (no_keys, np.empty(0)))
            for spec in self.sort_specs
        ]
        boundary_keys = [keys for keys, _ in boundaries_by_spec]
        boundary_scores = [scores for _, scores in boundaries_by_spec]
        # Rows and boundaries are factorized together, so that their ids compare as their keys do.
        key_chunks = zip(self._get_key_arrays(table), *boundary_keys, strict=True)
        key_columns = [*map(pa.concat_arrays, key_chunks)]
        offsets = np.cumsum([len(table), *map(len, boundary_scores)])
        all_ids, group_keys, group_count = factorize_keys(key_columns, offsets[-1])
        group_ids, *boundary_group_ids, _ = np.split(all_ids, offsets)
        input_row_counts = (
            np.bincount(group_ids, minlength=group_count) if self.keys else np.array([len(table)])
        )

        for index, spec in enumerate(self.sort_specs):
            columns, selected_group_ids = _drop_skipped_rows(table, spec, group_ids)
            label = columns["positive"]
            rows = sort_rows(columns | {"positive": label > 0}, selected_group_ids, group_count)
            label_sets = _compute_label_sets(rows, label, selected_group_ids)
            min_weights = rows.compute_min_weights() if spec.needs_group_statistics else None
            boundaries = BinBoundaries(boundary_group_ids[index], boundary_scores[index])
            if spec.can_combine_ties:
                rows = rows.combine_ties(spec.needs_weight_moments)
                boundaries = boundaries.drop_duplicates()
            else:
                rows = prepare_split_ties(rows, boundaries, spec.needs_weight_moments)
            chunk = SortedChunk(rows, group_keys, input_row_counts, label_sets, min_weights)
            layout = compute_partition_layout(rows, boundaries)
            yield encode_blocks(chunk, layout, index * BINS_PER_SORT_SPEC)


def _unpack_batches(batches: Batches, schema: pa.Schema) -> Batches:
    batches = iter(batches)
    head = list(islice(batches, 1))
    names, batches = head[0].schema.names if head else [], chain(head, batches)
    if COLUMN_BLOCK_COLUMN in names:
        return decode_column_blocks(batches, schema)
    if PACKED_BATCH_COLUMN in names:
        values = (value for batch in batches for value in batch[PACKED_BATCH_COLUMN])
        return (pa.ipc.read_record_batch(value.as_buffer(), schema) for value in values)
    return (batch.select(schema.names) for batch in batches)


def _drop_skipped_rows(
    table: pa.Table, spec: SortSpec, group_ids: Integers
) -> tuple[dict[str, NDArray[Any]], Integers]:
    """Return the columns of `spec` and `group_ids`, without the rows whose score is NULL.

    Those are the skipped rows. They reach the map task so that their groups appear in the result.
    """
    columns = {name: table[column].combine_chunks() for name, column in spec.columns.items()}
    for name, key_columns in spec.key_columns.items():
        doubles = to_double_pair([table[column].combine_chunks() for column in key_columns])
        columns.update(zip(get_key_column_names(name), map(pa.array, doubles), strict=True))
    if columns["score"].null_count:
        has_score = columns["score"].is_valid()
        group_ids = group_ids[is_not_null(columns["score"])]
        columns = {name: values.filter(has_score) for name, values in columns.items()}
    arrays = {name: values.to_numpy(zero_copy_only=False) for name, values in columns.items()}
    return arrays, group_ids


def _compute_label_sets(rows: SortedRows, label: NDArray[Any], group_ids: Integers) -> Integers:
    """Return each group's label set. `rows` are sorted, and `label` and `group_ids` are not."""
    one_counts = rows.groups.count(rows.positive)
    minus_one_counts = np.zeros_like(one_counts)
    if label.min(initial=0) < 0:
        minus_one_counts = np.bincount(group_ids[label < 0], minlength=len(one_counts))
    has_zero = rows.groups.sizes > one_counts + minus_one_counts
    label_sets: Integers = (
        MINUS_ONE_LABEL_BIT * (minus_one_counts > 0)
        + ZERO_LABEL_BIT * has_zero
        + ONE_LABEL_BIT * (one_counts > 0)
    )
    return label_sets


def _coalesce_batches(batches: Batches, max_rows: int, max_bytes: int) -> Iterator[pa.Table]:
    """Concatenate `batches` into tables, each of which ends at `max_rows` or `max_bytes`."""
    buffered: list[pa.RecordBatch] = []
    row_count = byte_count = 0
    for batch in batches:
        buffered.append(batch)
        row_count += len(batch)
        byte_count += batch.get_total_buffer_size()
        if row_count >= max_rows or byte_count >= max_bytes:
            yield pa.Table.from_batches(buffered)
            buffered, row_count, byte_count = [], 0, 0
    if row_count:
        yield pa.Table.from_batches(buffered)
