"""Runs ExplodeClasses in a sort's map task, so that the generated rows never pass the JVM."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sparkauc.core.kernels.lists import NumberLists
from sparkauc.core.spec.operators import ExplodeClasses, SortOperator
from sparkauc.core.spec.row import Row

SUBGROUP = "subgroup"


@dataclass(frozen=True)
class ClassExploder:
    operator: ExplodeClasses
    sort_operator: SortOperator
    keys: list[str]
    input_schema: pa.Schema
    """The schema before the explode: the keys, `scores`, `label` and an optional `weight`."""
    sample_fraction: float
    """The fraction of the sample's generated rows to keep."""

    def explode_rows(self, table: pa.Table) -> Iterator[pa.RecordBatch]:
        """Yield the keys, the subgroup and the sort columns. NULL `scores` generate no rows."""
        scores = NumberLists.from_arrow(table["scores"].combine_chunks())
        for row_indices, fields in self.operator.generate_rows(scores, table["label"].to_numpy()):
            sort_columns = self.sort_operator.get_sort_columns(Row(**fields))
            columns = {SUBGROUP: fields[SUBGROUP], **sort_columns}
            repeated = [name for name in (*self.keys, "weight") if name in table.column_names]
            if repeated:
                indices = pa.array(np.resize(row_indices, len(fields[SUBGROUP])))
                columns |= {name: table[name].combine_chunks().take(indices) for name in repeated}
            yield pa.RecordBatch.from_pydict(columns)

    def explode_sample(self, table: pa.Table) -> Iterator[pa.RecordBatch]:
        random = np.random.default_rng(0)
        for batch in self.explode_rows(table):
            is_sampled = random.random(len(batch)) < self.sample_fraction
            yield batch.select([*self.keys, SUBGROUP, "score"]).filter(is_sampled)
