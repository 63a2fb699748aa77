"""Compiles formulas and argument validation to Spark SQL expressions."""
