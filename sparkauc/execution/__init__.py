"""Executes metrics in parallel. It uses only the public DataFrame API, which Spark Connect has."""
