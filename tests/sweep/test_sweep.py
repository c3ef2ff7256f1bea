"""`edueval sweep`, with a real pytest process for each checkpoint."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest

from pytest_edueval.core.processes import holds_memory
from tests.report.runs import row_of
from tests.support.project import NUMBERS, wait_until

# The checkpoint `step_N` gets the first SKILL[N] of 20 items right.
MODELS = """
import os, time
from pathlib import Path

SKILL = {20: 18, 100: 19, 300: 5}

def checkpoint(step):
    def answer(prompt):
        while step == 100 and prompt == "19" and Path("hold").exists():
            time.sleep(0.02)
        with open("asked.log", "a") as log:
            print(step, prompt, os.environ.get("CUDA_VISIBLE_DEVICES"), file=log)
        return prompt if int(prompt) < SKILL[step] else "no"
    return answer

step_20, step_100, step_300 = map(checkpoint, SKILL)
"""
SUITE = ["--", "test_numbers.py", "--edueval-set=numbers.size=20", "--edueval-model-arg=revision=1"]


def specs(*steps):
    return [f"python:models:step_{step}" for step in steps]


@pytest.fixture
def asked(project):
    project.write("test_numbers.py", NUMBERS)
    project.write("models.py", MODELS)
    log = project.write("asked.log", "")
    return lambda: [tuple(line.split()) for line in log.read_text().splitlines()]


def test_it_goes_past_a_broken_checkpoint_and_ranks_the_rest(project, asked, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    options = ["--edueval-gate=numbers.accuracy >= 0.8", "--edueval-gpus=all", "--edueval-out=runs"]
    options.append("--junitxml=j.xml")
    status, out = project.edueval(
        "sweep", *specs(100, 300, 20, 200), "--html", "page.html", *SUITE, *options
    )
    assert status == 1
    assert [row_of(out, f"models:step_{step}")[:3] for step in (100, 20, 300)] == [
        ["1=", "2", "95.0"],
        ["2=", "1", "90.0"],
        ["3", "25.0", "11.2"],
    ]
    assert "step 300 (models:step_300)" in " ".join(row_of(out, "numbers.accuracy >= 0.8"))
    assert {(step, gpu) for step, _, gpu in asked() if step != "300"} == {("20", "4"), ("100", "5")}
    saved = (json.loads(file.read_text()) for file in project.path.glob("runs/*/results.json"))
    assert sorted(results["step"] for results in saved if results["scores"]) == [20, 100, 300]
    summary, page = ((project.path / name).read_text() for name in ("summary.md", "page.html"))
    assert summary.count("### Gates") == 1
    for text in (out, summary, page):
        assert "4 runs: 2 passed, 1 failed, 1 not scored" in text
        assert "models:step_200 was not scored" in text
    assert "numbers accuracy by step" in page
    assert sum("gate[" in file.read_text() for file in project.path.glob("j-*.xml")) == 3


def test_a_killed_sweep_leaves_no_process_and_computes_no_answer_twice(project, asked):
    hold = project.write("hold", "")
    arguments = ["sweep", *specs(20, 100), *SUITE, "--edueval-no-cache"]
    sweep = subprocess.Popen([Path(sys.executable).with_name("edueval"), *arguments])
    try:
        wait_until(lambda: len(asked()) == 39)
        saved = ".edueval/runs/*/*step_100*/items.jsonl"
        wait_until(lambda: any(file.read_text().count("\n") for file in project.path.glob(saved)))
        children = psutil.Process(sweep.pid).children(recursive=True)
    finally:
        sweep.kill()
        sweep.wait()
    wait_until(lambda: not any(map(holds_memory, children)))
    hold.unlink()
    status, out = project.edueval(*arguments)
    assert status == 0, out
    assert Counter(Counter(asked()).values()) == {1: 40}
    assert "(20 answers from the cache)" in out
    assert list(project.path.glob(".edueval/sweeps/*")) == []


def test_an_earlier_sweeps_run_and_page_never_stand_for_a_refused_one(project, asked):
    arguments = ["sweep", *specs(20), "--html=page.html", *SUITE, "--edueval-out=runs"]
    assert project.edueval(*arguments, "--edueval-gate=numbers.accuracy >= 0.8")[0] == 0
    status, out = project.edueval(*arguments, "--edueval-gate=numbers.acuracy >= 0.8")
    assert status == 4
    assert "Did you mean 'accuracy'?" in out
    assert "The run was refused" in (project.path / "page.html").read_text()


def test_pytests_options_before_the_dashes_are_refused(project):
    status, out = project.edueval("sweep", "checkpoint-1", "--edueval-task=piqa")
    assert status == 4
    assert "put --edueval-task=piqa after a --" in out
