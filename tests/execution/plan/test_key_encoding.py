"""For every key type, a metric has the same groups as Spark's own aggregates."""

import pytest
from oracles import compute_pairwise_auc
from pyspark.sql import functions as F
from samples import SAMPLE_VIEW, assert_planned

import sparkauc

KEYS = {
    "doubles": "array(0D, double('-0.0'), double('nan'), -double('nan'), NULL)[user % 5]",
    "text and dates": "array('a', '', NULL)[user % 3], date_add(date'1500-01-01', int(day)), day > 0",
    "timestamps": "timestamp_micros(user % 3), CAST(day / 4 AS DECIMAL(30, 2)), binary(string(guess))",
    "structs": "if(day = 2, NULL, named_struct('a.b', nullif(day, 1), 'c', struct(float(-0.0 * guess))))",
    "arrays": "array(array(1, NULL), array(NULL, 1), array(), NULL)[day], array(timestamp_micros(guess))",
    "intervals": "make_ym_interval(int(day)), make_dt_interval(int(guess))",
    "null and duplicate fields": "struct(NULL, day), struct(guess, guess), array(string(unhex(concat('E', day))))",
    "long text": "repeat(string(day), 126 + int(day)), binary(repeat('x', int(guess) * 300))",
    "calendar": "make_interval(0, int(day)), array(map(guess, 1))",
    "collated": "collate(array('a', 'A', 'b', NULL)[user % 4], 'UTF8_LCASE')",
    "maps": "if(guess = 1, map(1, day, 2, 0L), map(2, 0L, 1, day))",
}


@pytest.mark.parametrize("keys", KEYS)
def test_group_keys_follow_sparks_equality(spark, sample, many_bins, keys):
    # Spark's own grouping is the oracle.
    groups = spark.sql(
        f"SELECT collect_list(struct(score, label)) FROM {SAMPLE_VIEW} GROUP BY {KEYS[keys]}"
    )
    expected = [
        (len(rows), compute_pairwise_auc(*zip(*rows, strict=True))) for [rows] in groups.collect()
    ]
    for count in ("count(*)", "count(cost)"):  # Computed by the sort, and in a second branch.
        query = f"SELECT {count}, auc(score, label) FROM {SAMPLE_VIEW} GROUP BY {KEYS[keys]}"
        actual = assert_planned(spark.sql(query)).collect()
        assert sorted(map(tuple, actual), key=repr) == sorted(expected, key=repr)


def test_equal_maps_with_different_entry_orders_are_one_group(df, sample, many_bins):
    key = F.expr("if(user % 2 = 0, map('a', 1, 'b', 2), map('b', 2, 'a', 1))")
    [row] = sparkauc.evaluate(df, "score", "label", by=key).collect()
    assert (row.rows, row.auc) == (len(sample), compute_pairwise_auc(sample.score, sample.label))


def test_a_key_that_equals_the_digest_of_a_long_key_is_its_own_group(spark, sample, many_bins):
    key = "if(day = 0, repeat('x', 200), sha2(repeat('x', 200), 512))"
    rows = spark.sql(
        f"SELECT length({key}), auc(score, label) FROM {SAMPLE_VIEW} GROUP BY {key}"
    ).collect()
    assert dict(rows) == {
        200 if is_long else 128: compute_pairwise_auc(group.score, group.label)
        for is_long, group in sample.groupby(sample.day == 0)
    }


def test_keys_round_trip_unchanged(spark, sample, many_bins, override_config):
    keys = ", ".join(KEYS[name] for name in ("text and dates", "timestamps", "structs", "arrays"))
    keys = keys.replace("1500", "1900")
    with override_config("spark.sql.session.timeZone", "Asia/Kathmandu"):
        actual, expected = (
            spark.sql(
                f"SELECT {keys}, {call} FROM {SAMPLE_VIEW} GROUP BY ALL ORDER BY ALL"
            ).collect()
            for call in ("auc_partial(score, label).positives", "double(sum(label))")
        )
    assert actual == expected


@pytest.mark.parametrize(
    ("option", "value"),
    [("spark.sql.retainGroupColumns", "false"), ("spark.sql.legacy.timeParserPolicy", "LEGACY")],
)
def test_session_config_does_not_change_groups(
    df, sample, many_bins, override_config, option, value
):
    with override_config(option, value):
        actual = sparkauc.evaluate(
            df, "score", "label", by=F.array(F.timestamp_micros("day"))
        ).collect()
    expected = [
        (len(group), compute_pairwise_auc(group.score, group.label))
        for _, group in sample.groupby("day")
    ]
    assert [(row.rows, row.auc) for row in sorted(actual)] == expected


def test_overlapping_session_windows_merge(spark):
    rows = spark.sql("""SELECT s, y, timestamp_seconds(t) AS t FROM VALUES (0.9, 1, 0), (0.2, 0, 30),
        (0.95, 0, 70), (0.8, 1, 1000), (0.6, 0, 1040) AS t(s, y, t)""")
    session = F.session_window("t", "1 minute")
    planned = rows.groupBy(session).agg(F.count("*"), F.expr("auc(s, y)"))
    assert [row[1:] for row in sorted(planned.collect())] == [(3, 0.5), (2, 1.0)]
    evaluated = sparkauc.evaluate(rows, "s", "y", by=session)
    assert [(row.rows, row.auc) for row in sorted(evaluated.collect())] == [(3, 0.5), (2, 1.0)]
    assert sparkauc.threshold_table(rows, "s", "y", by=session).count() == 5


@pytest.mark.system
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            """SELECT count(*), min(a), min(length(k)) FROM (SELECT k, auc(id, id % 2) a FROM
            (SELECT id, concat(repeat('x', 20000), id DIV 2) k FROM range(40000)) GROUP BY k)""",
            (20_000, 1.0, 20_001),
        ),
        (
            "SELECT auc(id % 2, id % 2), count(DISTINCT id), count(DISTINCT -id) FROM range(3000000)",
            (1.0, 3_000_000, 3_000_000),
        ),
    ],
    ids=["long keys", "groups without scores"],
)
def test_query_fits_in_the_default_heap(spark, query, expected):
    assert spark.sql(query).first() == expected
