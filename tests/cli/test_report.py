import base64
import html
import re
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles import compute_expected

from sparkauc.core.spec.registry import METRICS
from sparkauc.execution.plan.range_sort import RangeSortPlan

COMMAND = "evaluate p.parquet --score score --label label --report r.html"


def read_section(title):
    return Path("r.html").read_text().partition(f"<h2>{title}</h2>")[2].partition("<h2>")[0]


def decode_first_svg(section_html):
    return base64.b64decode(re.search(r"base64,([^\"]*)", section_html)[1]).decode()


def test_report_by_day_has_one_comparison_and_a_trend(cli, sample):
    day = sample.index % 4
    frame = sample.assign(
        day=[f"2026-03-0{1 + offset}" for offset in day],
        score=sample.score.where(day != 2, sample.cost),
    )
    frame.to_parquet("p.parquet")
    options = "--score score_b --by day --where 'user < 999' --threshold 0.99997 --click-value 2 --cpm 1000"
    cli(f"{COMMAND} {options}")
    summary = Path("r.html").read_text().partition("<h2>")[0]
    assert summary.count("significant") == 1
    assert f">{compute_expected('auc', frame):.4f}<" in read_section("Overall")
    for expected_text in (
        "user &lt; 999",
        "0.99997",
        "earns 2, and each chosen row costs 1",
        "independent",
    ):
        assert expected_text in read_section("What was evaluated")
    assert re.search(
        "score has an AUC of .* is weakest for day 2026-03-03", read_section("By group")
    )
    assert ">Trend<" in decode_first_svg(read_section("By group"))
    assert read_section("Gains").count("<table") == 2

    displayed_threshold = float(
        re.search("<strong>(.*?)</strong>", read_section("Recommended threshold"))[1]
    )
    profits = {
        threshold: (2 * frame.label[frame.score >= threshold] - 1).sum()
        for threshold in frame.score
    }
    best_threshold = max(profits, key=lambda threshold: (profits[threshold], threshold))
    assert ((frame.score >= displayed_threshold) == (frame.score >= best_threshold)).all()
    assert len(repr(displayed_threshold)) < 8


def test_categorical_groups_are_naturally_sorted_and_escaped(cli, sample):
    markup_key = "<script>$\\bad$</script>"
    users = [markup_key] * 100 + [f"_week {user}" for user in sample.index[100:] % 60]
    sample.assign(user=users).to_parquet("p.parquet")
    cli(f"{COMMAND} --by user")
    page = Path("r.html").read_text()
    assert ("<script" in page, html.escape(markup_key) in page) == (False, True)
    assert "50 of 61 groups" in page
    weeks = [*map(int, re.findall(r'<th class="name">_week (\d+)', read_section("By group")))]
    assert weeks == sorted(weeks)
    assert ">By group<" in decode_first_svg(read_section("By group"))
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 7


@pytest.mark.system
def test_trend_accepts_mixed_utc_offsets(cli):
    times = ["2026-03-01", "2026-03-02T00:30:00+01:00", "2026-03-02T00:00:00Z"]
    rows = [(time, score, score > 0.5) for time in times for score in (0.1, 0.9)]
    pd.DataFrame(rows, columns=["time", "score", "label"]).to_parquet("p.parquet")
    cli(f"{COMMAND} --by time")
    assert ">Trend<" in decode_first_svg(read_section("By group"))
    assert re.findall(r'"name">(2026[^<]*)', read_section("By group")) == times


def test_inverted_score_has_no_threshold_unless_negated(cli):
    frame = pd.DataFrame({"score": np.arange(600.0, 700), "label": np.arange(100) < 30})
    frame.to_parquet("p.parquet")
    cli(COMMAND)
    assert read_section("Recommended threshold") == ""
    cli(f"{COMMAND} --overwrite --lower-is-positive")
    assert "<strong>629</strong> or less" in read_section("Recommended threshold")


def test_report_sorts_once_per_model(cli, sample, many_bins, monkeypatch):
    sorts, original_build_state = [], RangeSortPlan.build_state

    def record_sorts(plan):
        sorts.extend(chain(*plan._input.sort_specs))
        return original_build_state(plan)

    monkeypatch.setattr(RangeSortPlan, "build_state", record_sorts)
    sample.to_parquet("p.parquet")
    cli(f"{COMMAND} --click-value 2 --cpm 1000 --metric 'lift_at(0.1)'")
    assert len(sorts) == 1
    assert METRICS["lift_at"].description in html.unescape(read_section("What the metrics mean"))
