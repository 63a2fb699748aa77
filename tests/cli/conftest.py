import logging
import shlex

import pytest

from sparkauc.cli.main import main


@pytest.fixture
def cli(spark, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run_cli(command, exit_code=0):
        assert main(shlex.split(command)) == exit_code, capsys.readouterr().err
        logging.disable(logging.NOTSET)
        return capsys.readouterr()

    return run_cli
