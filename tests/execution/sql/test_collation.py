import pytest
from samples import SPARK_ERRORS

pytestmark = pytest.mark.connect_too
# Under UTF8_LCASE these rows have one site, and an AUC of 0.75.
ROWS = """(SELECT site COLLATE UTF8_LCASE AS site, s, y
    FROM VALUES ('a', 0.9D, 1), ('a', 0.6D, 0), ('A', 0.4D, 1), ('A', 0.1D, 0) AS t(site, s, y))"""


def test_items_match_under_their_collation(spark):
    calls = "mrr(array('b', site), array('a')), f1score(array(site), array(site, upper(site), 'b'))"
    assert spark.sql(f"SELECT {calls} FROM {ROWS}").collect() == [(0.5, 2 / 3)]


def test_items_of_two_collations_raise(spark):
    with pytest.raises(SPARK_ERRORS, match="must have one collation"):
        spark.sql(f"SELECT mrr(array(site), array('a' COLLATE UNICODE)) FROM {ROWS}").collect()


@pytest.mark.filterwarnings("ignore::sparkauc.PlannerWarning")
def test_gauc_groups_match_under_their_collation(spark, override_config):
    window = "OVER (ORDER BY s ROWS 3 PRECEDING)"
    assert (
        dict(spark.sql(f"SELECT s, gauc(s, y, site) {window} FROM {ROWS}").collect())[0.9] == 0.75
    )
    with override_config("spark.sql.exchange.reuse", "false"):
        query = f"SELECT gauc(s, y, site) FROM (SELECT * FROM {ROWS} WHERE rand() < s + 1)"
        assert spark.sql(query).collect() == [(0.75,)]
