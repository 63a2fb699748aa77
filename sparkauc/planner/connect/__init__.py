"""The planner for Spark Connect, whose client cannot add a rule but can rewrite its requests.

`safe_path` replaces only the call, and is exact in any query. `aggregate_rewrite` is the parallel
path, for the queries on the allowlists of `sql_parser` and `column_planner`.
"""
