"""Builds the DataFrames that compute metrics. It runs on the driver, and starts no job."""
