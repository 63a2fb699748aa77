"""A group with the labels -1, 0 and 1 is an error on every path, wherever its rows are."""

import pytest
from samples import SPARK_ERRORS

pytestmark = pytest.mark.connect_too
# Each partition, and each user, has two of the three labels.
ROWS = """(SELECT id / 200 AS s, id DIV 100 AS user, if(id % 2 = 1, 1, -(id DIV 100)) AS y
    FROM range(0, 200, 1, 2))"""


@pytest.mark.parametrize(
    "call",
    [
        "auc(s, y)",
        "gauc(s, y, user)",
        "auc_test(s, -s, y)",
        "logloss(s, y)",
        "ks(s, y) OVER ()",
        "brier(s, y) OVER ()",
    ],
)
@pytest.mark.filterwarnings("ignore::sparkauc.PlannerWarning")
def test_three_labels_in_one_group_raise(spark, many_bins, call):
    with pytest.raises(SPARK_ERRORS, match=r"sparkauc: .*-1, 0 and 1 together"):
        spark.sql(f"SELECT {call} FROM {ROWS}").collect()


def test_groups_may_differ_in_their_negative_label(spark, many_bins):
    query = f"SELECT auc(s, y), accuracy_score(s, y, 0) FROM {ROWS} GROUP BY user"
    assert spark.sql(query).collect() == [(0.51, 0.5)] * 2
