"""Generated predictions, stored as Parquet."""


def _build_binary_columns(prob, positive_rate="u * 0.6"):
    return [f"{prob} AS prob", f"int(v < {positive_rate}) AS label"]


def _build_multiclass_columns(class_count):
    """Return a label, and probabilities that sum to 1 and tend to be higher for its class."""
    label = f"int(v * {class_count})"
    score = f"abs(xxhash64(id, k) / 9e18) + if(k = {label}, u, 0)"
    raw = f"transform(sequence(0, {class_count - 1}), k -> {score})"
    normalized = "transform(raw, score -> score / total)"
    with_total = f"transform(array(aggregate(raw, 0D, (a, b) -> a + b)), total -> {normalized})[0]"
    return [f"transform(array({raw}), raw -> {with_total})[0] AS probs", f"{label} AS label"]


# Each data set's columns, as SQL over the uniform random columns `u` and `v`.
# The binary data sets have 30% positives, except for `rare`.
DATASETS = {
    "distinct": _build_binary_columns("u"),
    "rare": _build_binary_columns("pow(u, 4) * 0.015", "pow(u, 4) * 0.015"),
    "narrow": _build_binary_columns("0.5 + u * 1e-6"),
    "grouped": [
        *_build_binary_columns("u"),
        "int(rand(3) * 300) AS day",
        "bigint(rand(4) * id_count / 25) AS user",
    ],
    "month": [*_build_binary_columns("u"), "int(rand(3) * 30) AS day"],
    "float": _build_binary_columns("float(u)"),
    "decimal": _build_binary_columns("CAST(u AS DECIMAL(10, 9))"),
    "rounded": _build_binary_columns("round(u, 3)"),
    "sorted": _build_binary_columns("1 - id / id_count", "0.6 - 0.6 * id / id_count"),
    "logits": _build_binary_columns("ln(u / (1 - u))"),
    "wide": [
        *_build_binary_columns("u * u"),
        "(u + rand(3)) / 2 AS prob_b",
        "rand(4) * 3 AS weight",
        "concat('campaign-', int(rand(5) * 200)) AS campaign",
        "bigint(pow(id_count / 30, rand(6))) AS zipf",
        "bigint(rand(7) * id_count / 75) AS user",
        "int(v < 0.2 OR u > 0.8) AS predicted",
    ],
    "classes": _build_multiclass_columns(10),
    "many_classes": _build_multiclass_columns(1000),
    "lists": [
        "transform(sequence(0, 19), i -> int(id % 1000 * 50 + (i * 7 + int(u * 41)) % 41))"
        " AS ranked",
        "transform(sequence(0, 4), i -> int(id % 1000 * 50 + i * 9 + int(v * 9))) AS truth",
    ],
}


def generate_dataset(spark, data_directory, dataset, row_count, file_count=None):
    """Write `dataset` under `data_directory` unless it exists, and return its path."""
    file_count = file_count or max(1, min(4, row_count // 10_000), row_count // 10_000_000)
    path = data_directory / f"{dataset}-{row_count}-{file_count}"
    if not (path / "_SUCCESS").exists():
        uniform_rows = spark.range(0, row_count, 1, file_count).selectExpr(
            "id", f"{row_count}D AS id_count", "rand(1) AS u", "rand(2) AS v"
        )
        uniform_rows.selectExpr(*DATASETS[dataset]).write.mode("overwrite").parquet(str(path))
    return path
