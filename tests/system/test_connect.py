"""Spark Connect cannot share a process with a classic session, so its tests get their own."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.system
def test_connect_suite_passes_without_skips():
    command = [sys.executable, "-m", "pytest", "-q", "--connect", "-n0", "-pno:cacheprovider"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=3600)
    assert process.returncode == 0, process.stdout[-6000:]
    assert "skipped" not in process.stdout.splitlines()[-1]
