"""Times sparkauc against baselines, checks that the results match, and prints a Markdown table."""

import math
import re
import time
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import sparkauc
from benchmarks.data import generate_dataset
from benchmarks.session import create_spark_session

# An implementation is not run again once its total time reaches this value times `--runs`.
_BUDGET_SECONDS_PER_RUN = 5


class Baseline(NamedTuple):
    name: str
    run: Callable[[], object]
    target: float | None = None
    """The speed-up over this baseline that sparkauc should reach."""
    must_match: bool = False
    """Whether its result must equal sparkauc's."""


class TimedResult(NamedTuple):
    """The return value of a callable that measures its own run time."""

    seconds: float
    result: object


def start_spark(**session_options):
    return sparkauc.register(create_spark_session(**session_options))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print_row(*names)
    print_row(*["---"] * len(names))


def format_count(count):
    for size, unit in ((10**9, "B"), (10**6, "M")):
        if count >= size:
            return f"{count / size:g}{unit}"
    return f"{count:,}"


class Harness:
    def __init__(self, options, **session_options):
        self.options = options
        self.spark = start_spark(**session_options)
        self._baseline_timers = {}
        print_header("Work", "Rows", "Seconds", "Baseline", "Its seconds", "Speed-up", "Target")

    def is_selected(self, case_name):
        return bool(re.search(self.options.only, case_name))

    def load_dataset(self, dataset, unscaled_row_count, file_count=None):
        """Generate `dataset` at the `--scale` option's size, and register it as the view `t`."""
        self.row_count = max(1000, int(unscaled_row_count * self.options.scale))
        self.path = generate_dataset(
            self.spark, self.options.data, dataset, self.row_count, file_count
        )
        return self.set_input(self.spark.read.parquet(str(self.path)))

    def set_input(self, frame):
        self.frame = frame
        frame.createOrReplaceTempView("t")
        self._baseline_timers.clear()
        return frame

    def bind_query(self, query, spark=None):
        """Return a callable that runs `query` and collects its rows."""
        return lambda: (spark or self.spark).sql(query).collect()

    def run_case(self, case_name, runs, *baselines, reference=None):
        """Time `runs` against `baselines`, and print one row per baseline.

        `runs` is a callable, or a list of callables of which the slowest sets the speed-up.
        `reference` is an untimed callable that returns the expected result.
        """
        if not self.is_selected(case_name):
            return
        timers = [_Timer(run) for run in (runs if isinstance(runs, list) else [runs])]
        baseline_timers = [self._get_baseline_timer(case_name, baseline) for baseline in baselines]
        all_timers = timers + baseline_timers
        # Round-robin order spreads the machine's noise over all implementations.
        while pending := [timer for timer in all_timers if timer.needs_run(self.options.runs)]:
            for timer in pending:
                timer.measure_run()
        expected_by_source = {"the reference": reference()} if reference else {}
        for baseline, timer in zip(baselines, baseline_timers, strict=True):
            if baseline.must_match:
                expected_by_source[baseline.name] = timer.result
        for timer, (source, expected) in product(timers, expected_by_source.items()):
            _assert_results_match(case_name, source, timer.result, expected)

        seconds = " / ".join(f"{timer.min_seconds:.2f}" for timer in timers)
        slowest_seconds = max(timer.min_seconds for timer in timers)
        for baseline, timer in zip(baselines, baseline_timers, strict=True):
            speedup = timer.min_seconds / slowest_seconds
            target_cell = f"{baseline.target:.2g}x" if baseline.target else ""
            if baseline.target and speedup < baseline.target:
                target_cell += " missed"
            cells = baseline.name, f"{timer.min_seconds:.2f}", f"{speedup:.2f}x", target_cell
            print_row(case_name, format_count(self.row_count), seconds, *cells)

    def _get_baseline_timer(self, case_name, baseline):
        """Return `baseline`'s timer. All cases on one input share it, unless `must_match`."""
        key = baseline.name, baseline.must_match and case_name
        return self._baseline_timers.setdefault(key, _Timer(baseline.run))


class _Timer:
    """The run times and the last result of one callable."""

    def __init__(self, run):
        self._run, self._durations = run, []

    @property
    def min_seconds(self):
        return min(self._durations)

    def needs_run(self, run_count):
        """Allow slow callables fewer than `run_count` runs, and fast, noisier ones more."""
        total_seconds = sum(self._durations)
        needs_samples = len(self._durations) < run_count or total_seconds < run_count - 1
        return needs_samples and total_seconds < run_count * _BUDGET_SECONDS_PER_RUN

    def measure_run(self):
        start = time.perf_counter()
        self.result = self._run()
        seconds = time.perf_counter() - start
        if isinstance(self.result, TimedResult):
            seconds, self.result = self.result
        self._durations.append(seconds)


def _flatten_result(result):
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result)]
    if isinstance(result, list | tuple):
        return [number for element in result for number in _flatten_result(element)]
    return [result]


def _assert_results_match(case_name, source, actual_result, expected_result):
    pairs = zip(_flatten_result(actual_result), _flatten_result(expected_result), strict=True)
    for actual, expected in pairs:
        if actual == expected:
            continue
        if actual is None or expected is None or not math.isclose(actual, expected, rel_tol=1e-9):
            raise AssertionError(
                f"{case_name}: sparkauc returned {actual}, but {source} returned {expected}"
            )
