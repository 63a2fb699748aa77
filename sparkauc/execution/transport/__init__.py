"""Encodings of the rows that the JVM sends to a Python worker.

Each module has an encoder, which returns SQL for the driver to apply, and the decoder that a worker
runs on Arrow batches. Neither imports Spark.
"""
