"""The examples in the docstrings, the README and docs/ run, and print the documented output."""

import doctest
import inspect
import os
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from pyspark.sql import functions as F

import sparkauc
from sparkauc import functions, ml
from sparkauc.api import class_tables, curves, evaluation, registration, stability
from sparkauc.cli.main import main
from sparkauc.core.kernels import partitioning
from sparkauc.core.spec.registry import METRICS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FUNCTION_MODULES = [member for member in vars(functions).values() if inspect.ismodule(member)]
API_MODULES = [class_tables, curves, evaluation, stability, registration]
DOCTEST_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.fixture
def namespace(spark, tmp_path, monkeypatch):
    """Return the examples' globals, and change to a directory that contains clicks.parquet."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys, "argv", ["make_clicks.py"])
    runpy.run_path(str(ROOT / "examples" / "make_clicks.py"))
    rows = "(0.5D, 0, 1), (0.3D, 1, 1), (0.2D, 0, 2), (0.8D, 1, 2), (0.7D, 1, 2)"
    predictions = spark.sql(f"SELECT * FROM VALUES {rows} AS t(prob, label, day)")
    predictions.createOrReplaceTempView("predictions")
    lists = spark.sql("SELECT array(1, 3, 2, 6) AS ranked, array(1, 2, 4) AS truth")
    rows = "(array(.6D, .2, .2), 0), (array(.5D, .3, .2), 1), (array(.1D, .7, .2), 1), (array(.2D, .35, .45), 2)"
    animals = spark.sql(f"SELECT * FROM VALUES {rows} AS t(probs, label)")
    animals.createOrReplaceTempView("animals")
    modules = {"sparkauc": sparkauc, "sa": functions, "F": F}
    frames = {"predictions": predictions, "lists": lists, "animals": animals}
    return {"spark": spark, "HERE": str(tmp_path), **modules, **frames}


@pytest.mark.parametrize(
    "module",
    [*FUNCTION_MODULES, *API_MODULES, ml, partitioning],
    ids=lambda module: module.__name__,
)
def test_docstring_examples_pass(module, namespace):
    failure_count, attempt_count = doctest.testmod(
        module, extraglobs=namespace, optionflags=DOCTEST_FLAGS
    )
    assert attempt_count
    assert not failure_count


def find_code_blocks(page):
    return re.findall(
        r"^```(pycon|python|sql|console|sh|text)\n(.*?)^```", page.read_text(), re.M | re.S
    )


def _create_page_param(page):
    """Mark pages that use large synthetic data as `system`: they take ten seconds each."""
    marks = [pytest.mark.system] if re.search("clicks.parquet|14_000", page.read_text()) else []
    return pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize("page", [*map(_create_page_param, PAGES)])
def test_page_examples_pass_and_links_resolve(page, namespace, spark, capsys):
    """`sh` blocks install packages or need a cluster, so only their sparkauc command runs."""
    for language, code in find_code_blocks(page):
        if language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, namespace, page.name, str(page), 0)
            runner = doctest.DocTestRunner(optionflags=DOCTEST_FLAGS)
            assert not runner.run(test, clear_globs=False).failed
            namespace = test.globs
        elif language == "python":
            exec(code, namespace)
        elif language == "text" and page.name == "README.md":
            assert capsys.readouterr().out == code
        elif language == "sql":
            assert main(["sql", "-e", code]) == 0
        elif command := re.search(r"(?:\$ |bin/)sparkauc (.*)\n", code.replace("\\\n", "")):
            capsys.readouterr()
            assert main(shlex.split(command[1].replace(" sql/", f" {ROOT}/sql/"))) == 0
            expected_output = code.replace("\\\n", "")[command.end() :]
            assert not expected_output or doctest.OutputChecker().check_output(
                expected_output, capsys.readouterr().out, DOCTEST_FLAGS
            )
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert os.path.exists(page.parent / link), link


def test_the_reference_has_every_function():
    reference = "".join(
        (ROOT / "docs" / name).read_text() for name in ("functions.md", "multiclass.md")
    )
    assert [name for name in METRICS if not re.search(f"`{name}[`(]", reference)] == []
