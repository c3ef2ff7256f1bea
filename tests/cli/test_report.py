import json
import shutil

import pytest

from tests.report.runs import edueval_command, save_run
from tests.support.project import MMLU, REPLAY, SAMPLE


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [save_run(tmp_path / n, {"a": m}).path for n, m in (("old", "++"), ("new", "+-"))]


def test_the_last_run_is_shown_beside_the_first(runs, capsys, tmp_path):
    assert edueval_command(capsys, "report", *runs) == (0, "edueval-report.html\n", "")
    assert "1 newly wrong" in (tmp_path / "edueval-report.html").read_text()


def test_markdown_goes_to_standard_output_or_to_a_file_so_named(runs, capsys, tmp_path):
    _, out, _ = edueval_command(capsys, "report", *runs, "--format=markdown")
    edueval_command(capsys, "report", runs[1], "--baseline", runs[0], "--out=summary.md")
    assert "### 1 newly wrong" in out
    assert (tmp_path / "summary.md").read_text() == out


def test_a_run_is_shown_beside_the_baseline_that_judged_it_while_that_is_there(project, capsys):
    old = project.run(MMLU, SAMPLE, REPLAY, "--edueval-name=release").folder
    gate = "--edueval-gate=mmlu.accuracy drop <= 0.1"
    new = project.run(MMLU, SAMPLE, REPLAY, gate, f"--edueval-baseline={old}").folder
    assert "From release (A)" in edueval_command(capsys, "report", new, "--format=markdown")[1]
    shutil.rmtree(old)
    save_run(old, {"a": "+"}, name="release")
    status, out, err = edueval_command(capsys, "report", new, "--format=markdown")
    assert (status, "From release" in out) == (0, False)
    assert "Name it with --baseline" in err


def test_a_page_is_never_written_over_a_run(runs, capsys):
    before = (runs[0] / "results.json").read_bytes()
    status, _, err = edueval_command(capsys, "report", runs[0], "--out=old/results.json")
    assert (status, (runs[0] / "results.json").read_bytes()) == (4, before)
    assert "belongs to a saved run" in err


def test_damaged_results_are_named(runs, capsys):
    file = runs[0] / "results.json"
    file.write_text(file.read_text().replace('"gates": []', '"gates": [3]'))
    status, _, err = edueval_command(capsys, "report", runs[0])
    assert status == 4
    assert "is damaged at gates" in err


@pytest.mark.parametrize(
    "change",
    [
        {"baseline": {"name": "old"}},
        {"seconds": float("nan")},
        {"plan": {"kind": "adaptive", "benchmarks": {"quiz": {"trace": [{"items": 1}]}}}},
    ],
)
def test_damaged_results_are_named_by_their_key(runs, capsys, change):
    path = runs[1] / "results.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    status, _, error = edueval_command(capsys, "report", *runs)
    assert status != 0
    assert f"is damaged at {next(iter(change))}" in error
