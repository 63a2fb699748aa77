"""The baselines: what users would run without sparkauc. `target` is the speed-up to reach."""

import numpy as np
import pyarrow.parquet as pq
from sklearn.metrics import roc_auc_score

import sparkauc
from benchmarks.harness import Baseline

AUC_QUERY = "SELECT auc(prob, label) FROM t"
# At most 1.3 times the run time of hand-written SQL, expressed as a speed-up.
_HANDWRITTEN_SQL_TARGET = 1 / 1.3
_RANK_SUM_AUC = """(sum(label * score_rank) - sum(label) * (sum(label) + 1) / 2)
    / nullif(sum(label) * (count(*) - sum(label)), 0)"""


def write_to_noop(frame):
    frame.write.format("noop").mode("overwrite").save()


def create_sort(harness, target, columns="prob, label"):
    query = f"SELECT {columns} FROM t ORDER BY prob DESC"
    name = "sort" if columns == "prob, label" else f"sort of {columns}"
    return Baseline(name, lambda: write_to_noop(harness.spark.sql(query)), target)


def create_duckdb(harness, target):
    from duckdb import connect

    database = connect(config={"threads": 2})
    database.sql("SET enable_progress_bar = false")
    database.read_parquet(f"{harness.path}/*.parquet").create_view("t")
    query = f"""SELECT {_RANK_SUM_AUC}
        FROM (SELECT label, rank() OVER (ORDER BY prob) AS score_rank FROM t)"""
    return Baseline("DuckDB", lambda: database.sql(query).fetchall(), target, must_match=True)


def build_grouped_auc_query(key):
    groups = f"SELECT auc(prob, label) AS auc, count(*) AS n FROM t GROUP BY {key}"
    return f"SELECT sum(auc), sum(n) FROM ({groups})"


def create_scan(harness):
    return Baseline("scan", harness.bind_query("SELECT sum(prob), sum(label) FROM t"))


def create_handwritten_sql(harness, expression):
    run = harness.bind_query(f"SELECT {expression} FROM t")
    return Baseline("hand-written SQL", run, _HANDWRITTEN_SQL_TARGET, must_match=True)


def create_sequential(harness, query, target=None):
    spark = sparkauc.register(harness.spark.newSession(), planner=False)
    spark.read.parquet(str(harness.path)).createTempView("t")
    return Baseline("sequential", harness.bind_query(query, spark), target, must_match=True)


def create_scikit_learn(harness, target):
    def compute_auc():
        table = harness.frame.select("prob", "label").toArrow()
        return roc_auc_score(table["label"].to_numpy(), table["prob"].to_numpy())

    return Baseline("toArrow + scikit-learn", compute_auc, target, must_match=True)


def create_mllib(harness, target):
    from pyspark.ml.evaluation import BinaryClassificationEvaluator

    evaluator = BinaryClassificationEvaluator(rawPredictionCol="prob", numBins=0)
    return Baseline("MLlib", lambda: evaluator.evaluate(harness.frame), target, must_match=True)


def create_mllib_ranking(harness, must_match):
    """Return baselines for NDCG at 10: RankingMetrics and, if `must_match`, the JVM evaluator."""
    from pyspark.ml.evaluation import RankingEvaluator
    from pyspark.mllib.evaluation import RankingMetrics

    def compute_rdd_ndcg():
        return RankingMetrics(harness.frame.select("ranked", "truth").rdd).ndcgAt(10)

    evaluator = RankingEvaluator(metricName="ndcgAtK", k=10)
    lists = "CAST(ranked AS ARRAY<DOUBLE>) AS prediction", "CAST(truth AS ARRAY<DOUBLE>) AS label"
    frame = harness.frame.selectExpr(*lists)
    rdd_baseline = Baseline("MLlib RankingMetrics", compute_rdd_ndcg, 2, must_match)
    jvm_baseline = Baseline("MLlib RankingEvaluator", lambda: evaluator.evaluate(frame), None, True)
    return [rdd_baseline, jvm_baseline] if must_match else [rdd_baseline]


def build_window_auc_query(key):
    """Return SQL for the AUC by `key`. It has one window, so is correct only without ties."""
    score_rank = f"rank() OVER (PARTITION BY {key} ORDER BY prob)"
    return f"""
        SELECT {key}, {_RANK_SUM_AUC} AS auc, count(*) AS n
        FROM (SELECT {key}, label, {score_rank} AS score_rank FROM t)
        GROUP BY {key}"""


def compute_reference_auc(harness):
    """Return the expected AUC, for cases where no baseline computes it. This is not timed."""
    table = pq.read_table(harness.path, columns=["prob", "label"])
    scores, is_positive = table["prob"].cast("float64").to_numpy(), table["label"].to_numpy() == 1
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    doubled_wins = sum(
        int(np.searchsorted(negatives, positives, side).sum()) for side in ("left", "right")
    )
    return doubled_wins / (2 * len(positives) * len(negatives)) if len(positives) else None


def warm_up(harness):
    """Warm up the JIT compiler and the Python workers, for sparkauc and the sort equally."""
    harness.load_dataset("distinct", 10_000_000)
    for run in (harness.bind_query(AUC_QUERY), create_sort(harness, None).run) * 2:
        run()
