import errno
import json
import os
from pathlib import Path

import pandas as pd
import pytest

from sparkauc.cli import evaluate_command
from sparkauc.cli.output import write_output


@pytest.fixture(params=["local", "no hard links", "hadoop"])
def output_prefix(request, tmp_path, override_config, monkeypatch):
    """A path or URI of `tmp_path`."""

    def reject_link(*_):
        raise OSError(errno.EPERM, "hard links are not supported")

    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", reject_link)
    with override_config(
        f"fs.viewfs.mounttable.{tmp_path.stat().st_ino}.link./out", tmp_path.as_uri()
    ):
        yield f"viewfs://{tmp_path.stat().st_ino}/out" if request.param == "hadoop" else tmp_path


def test_existing_file_is_kept_without_overwrite(spark, tmp_path, output_prefix):
    path = f"{output_prefix}/result.csv"
    assert write_output(spark, path, b"first", overwrite=False) == path
    fallback_name = Path(write_output(spark, path, b"second", overwrite=False)).name
    files = {file.name: file.read_text() for file in tmp_path.iterdir() if file.suffix != ".crc"}
    assert files == {"result.csv": "first", fallback_name: "second"}


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_overwrite_keeps_permissions(spark, tmp_path, output_prefix, mode):
    target = tmp_path / "result.csv"
    target.touch()
    target.chmod(mode)
    write_output(spark, f"{output_prefix}/result.csv", b"new", overwrite=True)
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", mode)


def test_file_created_during_the_run_is_reported(cli, monkeypatch):
    pd.DataFrame({"score": [0.1, 0.9], "label": [0, 1]}).to_parquet("p.parquet")
    monkeypatch.setattr(evaluate_command, "check_writable", lambda *_: Path("r.json").touch())
    output = cli("evaluate p.parquet --score score --label label --output r.json", exit_code=1)
    [fallback] = Path().glob("r.*.json")
    assert f"The result is in {fallback}." in output.err
    assert (Path("r.json").read_text(), json.loads(fallback.read_text())[0]["auc"]) == ("", 1)
