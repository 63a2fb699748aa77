"""Generated queries against plain Spark. `python -m differential` here runs any number."""

import pytest
from differential.coverage import check_until_covered, list_all_productions
from differential.grammar import generate_query
from differential.runner import SAME_PLAN, MismatchError, Sessions
from differential.sessions import create_unrelated_session

pytestmark = pytest.mark.system
SEEDS_WITHOUT_METRICS = [seed for seed in range(40) if not generate_query(seed).has_metrics]


@pytest.fixture(scope="module")
def sessions(spark):
    session_pair = Sessions(spark.newSession(), create_unrelated_session(spark))
    yield session_pair
    session_pair.close()


def test_every_production_matches_the_oracle(sessions):
    assert len(check_until_covered(sessions, list_all_productions())) > 20


def test_queries_without_metrics_keep_their_plan(sessions):
    assert [*map(sessions.check, SEEDS_WITHOUT_METRICS)].count(SAME_PLAN) > 10


def test_an_excluded_optimizer_rule_is_detected(sessions):
    config_key = "spark.sql.optimizer.excludedRules"
    sessions.session_under_test.conf.set(
        config_key, "org.apache.spark.sql.catalyst.optimizer.ColumnPruning"
    )
    try:
        with pytest.raises(MismatchError, match="the optimized plan differs"):
            list(map(sessions.check, SEEDS_WITHOUT_METRICS))
    finally:
        sessions.session_under_test.conf.unset(config_key)
