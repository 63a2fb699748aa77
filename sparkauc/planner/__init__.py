"""Rewrites the metric calls in any query into parallel execution plans."""
