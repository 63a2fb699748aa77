"""Formatting of numbers for display."""

import math
from decimal import ROUND_FLOOR, Context, Decimal


def format_number(value: float) -> str:
    """Format `value` as an integer or to four significant digits, or more if those round to 1."""
    if not math.isfinite(value) or value % 1 == 0 or abs(value) >= 1000:
        return f"{value:,.0f}"
    texts = (f"{value:#.{digits}g}" for digits in range(4, 18))
    return next(text for text in texts if abs(float(text)) != 1).rstrip(".")


def format_shortest_threshold(threshold: float, next_score: float, is_negated: bool = False) -> str:
    """Format the number with the fewest digits that selects the same rows as `threshold`.

    `next_score` is the nearest score that `threshold` excludes, or NaN. If `is_negated`, a
    threshold selects the scores at or below it.
    """
    if not math.isfinite(threshold):
        return format_number(threshold)
    sign = -1 if is_negated else 1
    exact = Decimal(repr(float(sign * threshold)))
    candidates = (float(Context(digits, ROUND_FLOOR).plus(exact)) for digits in range(1, 18))
    shortest = next(value for value in candidates if not value <= sign * next_score)
    return repr(sign * shortest + 0.0).removesuffix(".0")
