"""Loads input files and catalog tables as DataFrames."""
