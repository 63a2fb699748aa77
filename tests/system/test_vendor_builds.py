"""A vendor's Spark may lack any private class or method. The test makes each one fail in turn."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from operator import attrgetter

import pytest
from differential.sessions import create_unrelated_session
from oracles import compute_expected
from py4j.java_gateway import JavaClass, JavaMember
from py4j.protocol import Py4JError
from pyspark.sql import SparkSession
from samples import SAMPLE_VIEW, assert_close

import sparkauc
from sparkauc import functions as sa
from sparkauc.planner.classic import rule


@pytest.mark.system
@pytest.mark.filterwarnings("ignore::sparkauc.PlannerWarning")
def test_results_are_correct_when_any_private_jvm_call_fails(spark, sample, monkeypatch):
    called_names, missing_name = {}, None

    def inject_fault(original_call, get_name):
        def call_or_fail(self, *arguments):
            if sys._getframe(1).f_globals["__name__"].startswith("sparkauc.planner"):
                called_names[get_name(self)] = None
                if get_name(self) == missing_name:
                    raise Py4JError(f"{missing_name} does not exist")
            return original_call(self, *arguments)

        return call_or_fail

    for proxy_class, name_attribute in ((JavaMember, "name"), (JavaClass, "_fqn")):
        call = inject_fault(proxy_class.__call__, attrgetter(name_attribute))
        monkeypatch.setattr(proxy_class, "__call__", call)

    def compute_aucs():
        # Use a new Planner and new session extensions, so that the installation runs again.
        monkeypatch.setattr(rule, "_get_planner", cache(lambda _: rule.Planner()))
        session = sparkauc.register(create_unrelated_session(spark))
        monkeypatch.setattr(SparkSession, "active", lambda: session)
        rows = session.table(SAMPLE_VIEW)
        sql_result = session.sql(f"SELECT auc(score, label) FROM {SAMPLE_VIEW}")
        column_result = rows.agg(sa.auc("score", "label"))
        evaluate_result = sparkauc.evaluate(rows, "score", "label", metrics="auc").select("auc")
        return [frame.collect()[0][0] for frame in (sql_result, column_result, evaluate_result)]

    def compute_in_new_thread():
        with ThreadPoolExecutor(1) as executor:  # py4j caches methods by thread and class name.
            return executor.submit(compute_aucs).result()

    compute_in_new_thread()
    assert len(called_names) > 60
    expected = [compute_expected("auc", sample)] * 3
    for missing_name in list(called_names):
        assert_close(compute_in_new_thread(), expected, context=f"without {missing_name}")
