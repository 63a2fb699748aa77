"""Times a session's first query, with `import sparkauc` and `register` but not Spark's startup."""

import sys
import time

from benchmarks.session import create_spark_session


def main(query_name, path):
    spark, auc = create_spark_session(), 0
    start = time.perf_counter()
    if query_name == "auc":
        import sparkauc

        sparkauc.register(spark)
    spark.read.parquet(path).createTempView("t")
    if query_name == "auc":
        [[auc]] = spark.sql("SELECT auc(prob, label) FROM t").collect()
    else:
        ordered = spark.sql("SELECT prob, label FROM t ORDER BY prob DESC")
        ordered.write.format("noop").mode("overwrite").save()
    print(time.perf_counter() - start, auc)


if __name__ == "__main__":
    main(*sys.argv[1:])
