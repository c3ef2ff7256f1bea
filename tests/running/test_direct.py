"""A whole run through `running/`: options, manifest, item results, ledger and verdict."""

import json
import subprocess
import sys

import pytest

from tests.support.project import ROOT

PROGRAM = """
import sys
from pathlib import Path

from pytest_edueval.benchmarks import mmlu
from pytest_edueval.running.configuration import load_options
from pytest_edueval.running.direct import run_directly
from pytest_edueval.running.verdict import exit_status

def check(item, attempt):
    assert attempt.answer == item.target

fixtures, gate = sys.argv[1:]
given = {"model": [f"replay:{fixtures}/replies.jsonl"], "data": fixtures, "gates": [gate]}
ledger, verdict = run_directly(load_options(given | {"out": "run"}, Path.cwd()), mmlu(), check)
print("pytest" in sys.modules, len(ledger.run.records))
sys.exit(exit_status(verdict))
"""


@pytest.mark.parametrize(("threshold", "status"), [(0.75, 0), (0.76, 1)])
def test_a_whole_run_needs_no_pytest(tmp_path, threshold, status):
    command = [sys.executable, "-c", PROGRAM, ROOT / "fixtures", f"mmlu.accuracy >= {threshold}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (status, ["False", "32"]), done.stderr
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert (results["scores"]["mmlu"]["accuracy"]["value"], results["exit_code"]) == (0.75, status)
