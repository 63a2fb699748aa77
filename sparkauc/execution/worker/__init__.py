"""The tasks and UDF bodies that Spark's Python workers run on Arrow batches."""
