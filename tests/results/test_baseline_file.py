import json
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_edueval import DataError, UsageError
from pytest_edueval.cli.main import main
from pytest_edueval.formats.baseline import export
from pytest_edueval.results.loading import load_run
from pytest_edueval.results.paired import compare_runs
from tests.results.runs import finish, first, number, quiz, saved, start
from tests.support.project import MMLU, REPLAY, SAMPLE

SAMPLES = Path(__file__).parent / "format-1"


def exported(run, out):
    [path] = export(run, out)
    return path.read_text()


def test_an_exported_baseline_serves_wherever_a_run_does(project):
    ran = project.run(MMLU, SAMPLE, REPLAY)
    assert main(["export", str(ran.folder), "--format", "baseline", "--out", "release"]) == 0
    assert len(compare_runs(load_run(ran.folder), load_run(Path("release"))).shared) == 32
    gate = "--edueval-gate=mmlu.accuracy drop <= 0"
    gated = project.run(MMLU, SAMPLE, REPLAY, gate, "--edueval-baseline=release/baseline.json")
    assert (gated.status, gated.verdicts) == (0, ["passed"])
    rerun = project.run(MMLU, SAMPLE, REPLAY, "--edueval-rerun=release")
    assert rerun.outcomes == {id_: end for id_, end in ran.outcomes.items() if end != "right"}


def test_it_holds_no_question_answer_reply_or_passage(tmp_path):
    def answer(key):
        return {"outcome": True, **dict.fromkeys(("question", "answer", "cluster"), "SECRET")}

    run = saved(tmp_path / "run", quiz(3, settings={"samples": 2}), answer, notes=("SECRET",))
    assert "SECRET" not in exported(run, tmp_path / "base.json")


def test_a_diff_shows_the_items_that_flipped_whatever_order_they_finished_in(tmp_path):
    def reworded(key):
        return {"outcome": number(key) < 198, "answer": "otherwise"}

    a, b = saved(tmp_path / "a", quiz(300), first(200)), saved(tmp_path / "b", quiz(300), reworded)
    items = tmp_path / "b/items.jsonl"
    items.write_text("\n".join(reversed(items.read_text().splitlines())))
    old, new = (exported(run, run.path / "base.json").splitlines() for run in (a, b))
    changed = [line for was, line in zip(old, new, strict=True) if was != line]
    assert [json.loads(line[:-1])[0] for line in changed if line[0] == "["] == [
        "quiz-198",
        "quiz-199",
    ]
    assert len(changed) <= 5
    assert sum(map(len, new)) < 60 * 300


def test_exporting_an_export_changes_nothing(tmp_path):
    once = exported(load_run(SAMPLES / "run"), tmp_path / "once.json")
    assert exported(load_run(tmp_path / "once.json"), tmp_path / "twice.json") == once


def test_it_still_tells_when_other_weights_give_the_same_outputs(tmp_path):
    export(saved(tmp_path / "run", quiz(10), first(5)), tmp_path / "base.json")
    run = start(quiz(10), baseline=load_run(tmp_path / "base.json"), weights="new")
    assert "every output equals" in finish(run, first(5)).notes[0]


def test_an_unfinished_run_is_not_exported(tmp_path):
    run = load_run(SAMPLES / "run")
    with pytest.raises(UsageError, match="did not finish"):
        export(replace(run, results=run.results | {"status": "interrupted"}), tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1,\n"run"', '"format": 3,\n"run"', "Upgrade pytest-edueval"),
        ('"run": {', '<<<<<<< HEAD\n"run": {', "is damaged: .* line 4"),
        ('"right"', '"rihgt"', r"damaged at items\.quiz\.sums\.items\.0\.1"),
        ('["sums-1"', '["sums-0"', "'sums-0' twice"),
        ("pytest-edueval baseline", "other", "is neither a saved run nor"),
    ],
)
def test_a_damaged_file_is_refused_in_words(tmp_path, old, new, message):
    path = tmp_path / "base.json"
    path.write_text((SAMPLES / "baseline.json").read_text().replace(old, new))
    with pytest.raises(DataError, match=message):
        load_run(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_survives_windows_and_a_formatter(tmp_path, encoding):
    content = json.loads((SAMPLES / "baseline.json").read_text())
    path = tmp_path / "base.json"
    path.write_text(json.dumps(content, indent=2, sort_keys=True), encoding, newline="\r\n")
    assert load_run(path).records == load_run(SAMPLES / "baseline.json").records


def test_exporting_a_run_that_gates_would_refuse_says_so(tmp_path, capsys):
    run = saved(tmp_path / "run", quiz(3), lambda key: number(key) > 0 or "error")
    assert main(["export", str(run.path), "--format=baseline"]) == 0
    assert "has an error for 1 of its items" in capsys.readouterr().err


def test_a_report_never_replaces_a_baseline(tmp_path):
    run, file = saved(tmp_path / "run", quiz(3), first(2)), tmp_path / "release.json"
    text = exported(run, file)
    assert main(["report", str(run.path), f"--out={file}"]) == 4
    assert file.read_text() == text
