"""A job whose input returns the same rows in a new order each time that it is computed."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from sparkauc import functions as sa


def permute_rows(batches):
    ids = np.random.default_rng().permutation(np.concatenate([batch["id"] for batch in batches]))
    yield pa.RecordBatch.from_pydict({"score": ids * 1.0, "label": (ids % 4 == 0) * 1})


spark = SparkSession.builder.getOrCreate()
rows = spark.range(0, 800_000, 1, 8).mapInArrow(permute_rows, "score double, label long")
partial, positives = rows.agg(sa.auc_partial("score", "label"), F.sum("label")).first()
Path("reordered.json").write_text(
    json.dumps([partial["pairs_won"], partial["positives"], positives])
)
