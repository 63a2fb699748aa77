"""The reduce side of a sort: runs the operators on each bin, and merges each group's partials."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparkauc.core.kernels.arrow import to_arrow, to_column_mapping
from sparkauc.core.kernels.group_keys import factorize_keys, sum_by_key
from sparkauc.core.kernels.grouped_rows import (
    GroupedRows,
    build_single_row_groups,
    concat_grouped_rows,
)
from sparkauc.core.spec.operators import (
    RankWindow,
    SortAggregate,
    build_output_row,
    evaluate_rank_window,
    get_payload_key_columns,
)
from sparkauc.execution.transport.types import Batches
from sparkauc.execution.worker.map_task import Mapper
from sparkauc.execution.worker.shuffle_block import Bin, read_bin
from sparkauc.execution.worker.sort_spec import (
    BINS_PER_SORT_SPEC,
    LABEL_SET_FIELD,
    ROW_COUNT_COLUMN,
    SortSpec,
    get_field_column,
)

# The JVM holds several copies of a row, so the partials of many groups are split over several rows.
_MAX_GROUPS_PER_ROW = 1 << 16
# Above this many rows of partials, a merge compacts them.
_COMPACTION_THRESHOLD_ROWS = 1 << 22
# Above this many keys, a task flushes its sums.
_FLUSH_THRESHOLD_KEYS = 1 << 20


class _Partials(NamedTuple):
    """The partial aggregates of some groups, from one bin or from consecutive bins."""

    keys: list[pa.Array]
    input_statistics: GroupedRows[dict[str, Any]]
    """The columns `ROW_COUNT_COLUMN` and `LABEL_SET_FIELD`."""
    by_operator: list[GroupedRows[Any]]

    def slice_groups(self, start: int, stop: int) -> _Partials:
        keys = [key.take(np.arange(start, stop)) for key in self.keys]
        by_operator = [partial.slice_groups(start, stop) for partial in self.by_operator]
        return _Partials(keys, self.input_statistics.slice_groups(start, stop), by_operator)

    def count_rows(self) -> int:
        return sum(int(partial.groups.offsets[-1]) for partial in self.by_operator)


@dataclass(frozen=True)
class Reducer:
    """The reduce tasks of a sort, which read the shuffle blocks of one bin at a time."""

    keys: list[str]
    sort_specs: list[SortSpec]
    output_schema: pa.Schema
    next_mapper: Mapper | None = None

    def aggregate_bins(self, blocks: Batches) -> Iterator[pa.RecordBatch]:
        """Yield each bin's pickled partials, keyed by the bin in which they are merged."""
        for score_bin in self._read_bins(blocks):
            counts, row_counts = score_bin.threshold_counts, score_bin.input_row_counts
            operators = self._get_sort_aggregates(score_bin.bin_id).values()
            by_operator = [operator.compute_partial(counts) for operator in operators]
            columns = {ROW_COUNT_COLUMN: row_counts, LABEL_SET_FIELD: score_bin.label_sets}
            statistics = build_single_row_groups(counts.groups, columns)
            partials = _Partials(score_bin.keys, statistics, by_operator)
            # Only the first group can have started in an earlier bin.
            group_count = len(row_counts)
            offsets = [0, *range(1, group_count, _MAX_GROUPS_PER_ROW), group_count]
            for start, stop in pairwise(offsets):
                merge_bin_id = score_bin.bin_id if start else score_bin.merge_bin_id
                pickled = pickle.dumps(partials.slice_groups(start, stop))
                yield pa.RecordBatch.from_pydict(
                    {"bin": [merge_bin_id], "source_bin": [score_bin.bin_id], "partials": [pickled]}
                )

    def merge_groups(self, partials: Batches) -> Iterator[pa.RecordBatch]:
        """Yield a result row per group. `partials` must be sorted by `bin` and `source_bin`."""
        rows = (
            (bin_id.as_py(), pickle.loads(pickled.as_buffer()))
            for batch in partials
            for bin_id, pickled in zip(batch["bin"], batch["partials"], strict=True)
        )
        for bin_id, bin_rows in groupby(rows, key=lambda row: row[0]):
            operators = self._get_sort_aggregates(bin_id)
            merged = _merge_and_compact((row[1] for row in bin_rows), list(operators.values()))
            groups, statistics = merged.input_statistics.groups, merged.input_statistics.columns
            results = dict(zip(self.keys, merged.keys, strict=True))
            results[ROW_COUNT_COLUMN] = pa.array(groups.sum(statistics[ROW_COUNT_COLUMN]))
            for output, partial in zip(operators, merged.by_operator, strict=True):
                result = operators[output].finalize_result(partial)
                if output in self.output_schema.names:
                    results[output] = to_arrow(result)
                else:
                    label_sets = groups.first(statistics[LABEL_SET_FIELD].astype(np.float64))
                    fields = {LABEL_SET_FIELD: label_sets, **to_column_mapping(result)}
                    for name, values in fields.items():
                        results[get_field_column(output, name)] = to_arrow(values)
            yield self._build_output_batch(results, len(groups))

    def emit_partials(self, blocks: Batches) -> Iterator[pa.RecordBatch]:
        """Yield the partials' rows unmerged, for a SortAggregate whose partials are its result."""
        names = self.output_schema.names[len(self.keys) :]
        for score_bin in self._read_bins(blocks):
            [operator] = self._get_sort_aggregates(score_bin.bin_id).values()
            rows = operator.compute_partial(score_bin.threshold_counts)
            columns = to_column_mapping(rows.columns)
            results = self._broadcast_keys(score_bin, rows)
            results |= {name: to_arrow(columns[name]) for name in names}
            yield self._build_output_batch(results, rows.groups.offsets[-1])

    def rank_rows(self, blocks: Batches) -> Iterator[pa.RecordBatch]:
        """Yield the output rows of a RankWindow."""
        for score_bin in self._read_bins(blocks):
            row_count = len(score_bin.threshold_counts.rows.score)
            yield self._build_output_batch(self._compute_rank_columns(score_bin), row_count)

    def aggregate_ranks_by_key(self, blocks: Batches) -> Iterator[pa.RecordBatch]:
        """Yield the rows of a KeyedRankAggregate, pre-aggregated as far as memory allows."""
        output, operator = self._get_rank_window()
        key_columns = [get_field_column(output, name) for name in get_payload_key_columns(operator)]
        buffered: list[pa.Table] = []
        for score_bin in self._read_bins(blocks):
            rows = pa.table(self._compute_rank_columns(score_bin)).cast(self.output_schema)
            buffered = [sum_by_key(pa.concat_tables([*buffered, rows]), self.keys, key_columns)]
            if len(buffered[0]) > _FLUSH_THRESHOLD_KEYS:
                yield from buffered.pop().to_batches()
        for table in buffered:
            yield from table.to_batches()

    def _compute_rank_columns(self, score_bin: Bin) -> dict[str, pa.Array]:
        output, operator = self._get_rank_window()
        columns = {
            get_field_column(output, name): pa.array(values)
            for name, values in evaluate_rank_window(operator, score_bin.threshold_counts).items()
        }
        return self._broadcast_keys(score_bin, score_bin.threshold_counts.rows) | columns

    def rank_and_repartition(self, blocks: Batches) -> Iterator[pa.RecordBatch]:
        """Run a RankWindow's reduce and the next sort's map in one task, and yield its blocks."""
        assert self.next_mapper
        partitioner, blocks = self.next_mapper.read_partitioner(blocks)
        rows = map(self._build_next_sort_input, self._read_bins(blocks))
        yield from self.next_mapper.build_shuffle_blocks(rows, partitioner)

    def _build_next_sort_input(self, score_bin: Bin) -> pa.RecordBatch:
        assert self.next_mapper
        [next_spec] = self.next_mapper.sort_specs
        [next_operator] = next_spec.operators.values()
        _, window = self._get_rank_window()
        row = build_output_row(window, evaluate_rank_window(window, score_bin.threshold_counts))
        columns = self._broadcast_keys(score_bin, score_bin.threshold_counts.rows)
        for name, values in (next_operator.get_sort_columns(row) | {"weight": row.weight}).items():
            columns[next_spec.columns[name]] = values
        for name, key_columns in next_spec.key_columns.items():
            columns.update(zip(key_columns, row.get_key_columns([name]), strict=True))
        return pa.RecordBatch.from_pydict(columns)

    def _broadcast_keys(self, score_bin: Bin, rows: Any) -> dict[str, pa.Array]:
        group_ids = rows.groups.get_segment_ids() if self.keys else None
        keys = zip(self.keys, score_bin.keys, strict=True)
        return {name: key.take(group_ids) for name, key in keys}

    def _read_bins(self, blocks: Batches) -> Iterator[Bin]:
        for bin_id, table in _group_by_bin(blocks):
            spec = self.sort_specs[bin_id // BINS_PER_SORT_SPEC]
            yield read_bin(table, self.keys, spec.payload_names)

    def _get_sort_aggregates(self, bin_id: int) -> dict[str, SortAggregate[Any]]:
        return {
            output: operator
            for output, operator in self.sort_specs[bin_id // BINS_PER_SORT_SPEC].operators.items()
            if isinstance(operator, SortAggregate)
        }

    def _get_rank_window(self) -> tuple[str, RankWindow]:
        """Return the output column and the RankWindow, which is its sort's only operator."""
        [(output, operator)] = self.sort_specs[0].operators.items()
        assert isinstance(operator, RankWindow)
        return output, operator

    def _build_output_batch(self, columns: dict[str, pa.Array], row_count: int) -> pa.RecordBatch:
        arrays = [
            columns[field.name].cast(field.type)
            if field.name in columns
            else pa.nulls(row_count, field.type)
            for field in self.output_schema
        ]
        return pa.record_batch(arrays, schema=self.output_schema)


def _merge_and_compact(
    inputs: Iterable[_Partials], operators: Sequence[SortAggregate[Any]]
) -> _Partials:
    """Concatenate one merge bin's `inputs`, and compact them whenever their row count doubles."""
    buffered: list[_Partials] = []
    row_count, threshold = 0, _COMPACTION_THRESHOLD_ROWS
    for partials in inputs:
        buffered.append(partials)
        row_count += partials.count_rows()
        if row_count > threshold:
            merged = _concat_partials(buffered)
            compacted = [
                operator.compact_partials(partial)
                for operator, partial in zip(operators, merged.by_operator, strict=True)
            ]
            buffered = [merged._replace(by_operator=compacted)]
            row_count = buffered[0].count_rows()
            threshold = max(_COMPACTION_THRESHOLD_ROWS, 2 * row_count)
    return _concat_partials(buffered)


def _concat_partials(inputs: Sequence[_Partials]) -> _Partials:
    key_chunks = zip(*(partials.keys for partials in inputs), strict=True)
    group_ids, keys, group_count = factorize_keys([*map(pa.concat_arrays, key_chunks)], len(inputs))
    statistics = [partials.input_statistics for partials in inputs]
    by_operator = zip(*(partials.by_operator for partials in inputs), strict=True)
    return _Partials(
        keys,
        concat_grouped_rows(statistics, group_ids, group_count),
        [concat_grouped_rows(chunks, group_ids, group_count) for chunks in by_operator],
    )


def _group_by_bin(batches: Batches) -> Iterator[tuple[int, pa.Table]]:
    """Yield the id and the rows of each bin. `batches` must be sorted by `bin`."""
    buffered: list[pa.RecordBatch] = []
    current_id = 0
    for batch in filter(len, batches):
        bin_ids = batch["bin"].to_numpy()
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(bin_ids)) + 1), len(bin_ids)]):
            bin_id = int(bin_ids[start])
            if buffered and bin_id != current_id:
                assert bin_id > current_id, f"unsorted blocks: bin {bin_id} follows {current_id}"
                yield current_id, pa.Table.from_batches(buffered)
                buffered = []
            current_id = bin_id
            buffered.append(batch.slice(start, stop - start))
    if buffered:
        yield current_id, pa.Table.from_batches(buffered)
