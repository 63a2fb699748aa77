import json

import pandas as pd
import pytest

COMMAND = "evaluate p.parquet --label label --by site --format json"


@pytest.mark.parametrize(
    ("scores", "metric"),
    [([0.1, 0.9], "auc"), ([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]], "accuracy")],
)
def test_unscored_group_fails_only_with_several_classes(cli, scores, metric):
    columns = {"site": [*"aabbcc"], "label": [0, 1, 0, 0, 0, 1], "score": scores + [None] * 4}
    pd.DataFrame(columns).to_parquet("p.parquet")
    output = cli(f"{COMMAND} --score score --fail-under {metric}=0.7", exit_code=3)
    expected = f"Failed: {metric} of score is undefined for site c, so it does not meet 0.7."
    assert [line for line in output.err.splitlines() if "Failed" in line] == [expected]


def test_model_that_lacks_scores_fails(cli):
    columns = {"label": [0, 1, 1], "old": [0.2, 0.9, 0.1], "new": [0.2, 0.9, None]}
    pd.DataFrame(columns).assign(site="a").to_parquet("p.parquet")
    output = cli(f"{COMMAND} --score old --score new --fail-under auc=0.7", exit_code=3)
    rows = json.loads(output.out)
    assert [(row["rows"], row["skipped"], row["auc"]) for row in rows] == [(2, 1, 1)] * 2
    assert "missing_scores" not in rows[0]
    assert "Note: new lacks a score in 1 rows" in output.err
    assert output.err.partition("Failed: ")[2].startswith("new lacks a score in 1 rows")
