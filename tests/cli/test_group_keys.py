import json
from datetime import datetime
from pathlib import Path

import pytest

from sparkauc.cli.group_keys import build_sort_keys, parse_times


@pytest.mark.parametrize(
    "expected",
    [
        [None, "-3", "-1", "0.25", "0.5", "2.5", "10.5", "NA"],
        ["0,25", "0,5"],
        ["1.1", "1.2", "1.10"],
        ["1.2.30", "1.10.12", "2.1.10"],
        ["week 2", "Week 10"],
        ["12/30/2025", "12/31/2025", "1/1/2026", "1/2/2026", "NA"],
        ["30.12.2025", "01.02.2026", "02.02.2026", "01.03.2026"],
        ["30.12.25", "01.01.26"],
        ["12/30/25", "12/30/25 11:00 AM", "12/30/25 1:00 PM", "1/1/26"],
        ["30 Dec 2025", "1 Jan 2026", "1 Feb 2026"],
        ["2026-03-01", "2026-03-02T00:30:00+01:00", "2026-03-02T00:00:00Z"],
    ],
)
def test_text_keys_are_sorted_by_content(expected):
    keys = expected[::-1]
    sort_keys = dict(zip(keys, build_sort_keys(keys), strict=True))
    assert sorted(keys, key=sort_keys.get) == expected


def test_only_unambiguous_dates_are_times():
    assert parse_times(["01/02/2026", "01/03/2026"]) is None
    assert parse_times(["01/02/2026", "13/02/2026"]) == [datetime(2026, 2, day) for day in (1, 13)]


def test_csv_keys_keep_their_text(cli):
    rows = "1.10,0.2,1\n1.10,0.8,0\n1.1,0.9,1\n1.1,0.1,0\n"
    Path("p.csv").write_text(f"Model Version,score,label\n{rows}")
    output = cli("evaluate p.csv --score score --label label --by model_version --format json")
    actual = [(row["Model Version"], row["auc"]) for row in json.loads(output.out)]
    assert actual == [("1.1", 1), ("1.10", 0)]
