"""The planner for classic Spark: a Catalyst optimizer rule."""
