"""Random queries, run with sparkauc and on plain Spark. `python -m differential` runs many."""
