"""Selects a small set of seeds that covers every production of the grammar."""

import re

from differential import grammar, oracle_sql
from differential.runner import INVALID

_CANDIDATE_SEEDS = range(20_000)
_SORTING_CALL_PATTERN = re.compile(r"auc|average_precision")


def is_sensitive_to_keys(query):
    """Return whether a group that the engine splits or merges would change the result."""
    ranks_all_rows = re.search(
        r"\((auc|average_precision)\((s|1 - s|string\(s\)), y( = 1)?(, w|, 2)?\)\)", query.source
    )
    has_rows = not re.search("HAVING|WHERE false|id > 1000", query.source)
    return query.shape == "build_grouped_aggregate" and ranks_all_rows and has_rows


def find_productions(query):
    """Return the (kind, production) pairs that take part in a query with metrics."""
    if not query.has_metrics:
        return set()
    productions = {*query.productions, ("shape", query.shape)}
    productions |= {("setting", (name, value)) for name, value in query.settings.items()}
    return {
        (kind, value) for kind, value in productions if kind != "key" or is_sensitive_to_keys(query)
    }


def list_all_productions():
    values_by_kind = {
        "source": grammar.SOURCES,
        "key": grammar.KEYS,
        "time key": grammar.TIME_KEYS,
        "grouping": grammar.GROUPINGS,
        "condition": grammar.CONDITIONS,
        "builtin": grammar.BUILTIN_AGGREGATES,
        "frame": grammar.FRAMES,
        "metric": oracle_sql.METRICS,
        "shape": [shape.__name__ for shape in grammar.SHAPES],
        "argument": [
            (name, value) for name, values in grammar.ARGUMENTS.items() for value in values
        ],
        "setting": [
            (name, value) for name, (_, values) in grammar.SETTINGS.items() for value in values
        ],
    }
    return {(kind, value) for kind, values in values_by_kind.items() for value in values}


def estimate_cost(query):
    """Estimate the planning time, which dominates and grows with sorting calls and grouping sets."""
    key_set_count = 4 if re.search("ROLLUP|CUBE|GROUPING SETS|rollup|cube", query.source) else 1
    return 1 + (len(_SORTING_CALL_PATTERN.findall(query.source)) * key_set_count) ** 2 / 3


def check_until_covered(sessions, productions):
    """Check seeds, greedily by new coverage per cost, until valid queries cover `productions`."""
    queries = {seed: grammar.generate_query(seed) for seed in _CANDIDATE_SEEDS}
    candidates = {seed: find_productions(query) for seed, query in queries.items()}
    costs = {seed: estimate_cost(query) for seed, query in queries.items()}
    uncovered, outcomes = set(productions), []
    while uncovered:
        seed = max(candidates, key=lambda seed: len(candidates[seed] & uncovered) / costs[seed])
        seed_productions = candidates.pop(seed)
        assert seed_productions & uncovered, f"no valid query uses {uncovered}"
        outcomes.append(sessions.check(seed))
        uncovered -= seed_productions if outcomes[-1] != INVALID else set()
    return outcomes
