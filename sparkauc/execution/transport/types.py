"""The types that encoders return and decoders read."""

from collections.abc import Iterable

import pyarrow as pa

type Batches = Iterable[pa.RecordBatch]
# The SQL expressions of each of several consecutive `selectExpr` calls.
type Projections = list[list[str]]
