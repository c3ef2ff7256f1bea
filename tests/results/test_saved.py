import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from pytest_edueval import DataError, UsageError
from pytest_edueval.core.errors import SaveError
from pytest_edueval.core.records import Key
from pytest_edueval.results.loading import load_run
from pytest_edueval.results.saved import RunWriter, new_run_folder
from pytest_edueval.results.scores import score_scopes
from tests.results.runs import first, line_for, quiz, saved, start, stopping

SAMPLES = Path(__file__).parent / "format-1"


def writer_for(folder, **options):
    run = start(quiz(3), **options)
    return RunWriter(folder, run.to_json(run.results())), run


@pytest.mark.parametrize("name", ["run", "run/results.json", "baseline.json"])
def test_format_1_opens_whole(name):
    run = load_run(SAMPLES / name)
    assert (run.name, run.model.fingerprint, len(run.records)) == ("sample", "weights-1", 18)
    assert run.skipped == {Key("quiz", "sums", "sums-4", sample) for sample in (0, 1)}
    assert run.outlines[0].settings["samples"] == 2
    assert set(run.data["quiz"]) == {"sums", "marks"}
    again = score_scopes(run.scopes, [*run.records, *run.skipped], run.records, run.skipped)
    assert again.keys() == run.scores.keys() >= {"quiz", "quiz/maths", "quiz/level/easy"}
    for scope, scores in run.scores.items():
        values = {metric: each.value for metric, each in scores.metrics.items()}
        assert values == pytest.approx({metric: again[scope][metric].value for metric in values})
    assert run.scores["quiz"].metrics.keys() >= {"average", "rmse", "majority_at_2"}


def test_a_saved_run_opens_with_the_scores_that_it_reported(tmp_path):
    run = saved(tmp_path, quiz(10), first(7))
    assert run.scores == score_scopes(run.scopes, run.records, run.records)


def test_items_are_on_disk_as_they_finish_and_a_torn_line_is_forgiven(tmp_path):
    writer, run = writer_for(tmp_path)
    text = "学生\u2028\ud800\n"
    writer.add(line_for(run.candidates[0], {"outcome": True, "answer": text}))
    with (tmp_path / "items.jsonl").open("a") as file:
        file.write('{"benchmark": "qu')
    opened = load_run(tmp_path)
    assert [line["answer"] for line in opened.lines.values()] == [text]
    assert opened.results["status"] == "running"
    writer.finish(run.to_json(run.results()))


def test_two_runs_cannot_share_a_folder_at_once(tmp_path):
    writer, run = writer_for(tmp_path)
    with pytest.raises(UsageError, match="another run is being saved"):
        writer_for(tmp_path)
    writer.finish(run.to_json(run.results()))


@pytest.mark.parametrize(
    ("change", "named"),
    [({"weights": "new"}, "model"), ({"data": "new"}, "data"), ({"keep": first(2)}, "items")],
)
def test_a_different_run_is_never_written_over(tmp_path, change, named):
    before = saved(tmp_path, quiz(3), first(1)).results
    with pytest.raises(UsageError, match=f"differs in {named}"):
        writer_for(tmp_path, **change)
    assert load_run(tmp_path).results == before


def test_a_model_without_a_fingerprint_is_never_taken_for_the_same(tmp_path):
    saved(tmp_path, quiz(3), first(1), weights=None)
    with pytest.raises(UsageError, match="no telling"):
        writer_for(tmp_path, weights=None)


def test_a_finished_run_is_kept_until_its_repeat_has_finished(tmp_path):
    saved(tmp_path, quiz(3), first(1))
    items = (tmp_path / "items.jsonl").read_text()
    writer, run = writer_for(tmp_path)
    run.status = "interrupted"
    writer.finish(run.to_json(run.results()))
    assert (tmp_path / "earlier.items.jsonl").read_text() == items
    saved(tmp_path, quiz(3), first(1))
    assert not list(tmp_path.glob("earlier*"))


def test_a_full_disk_is_told_in_words(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    writer, run = writer_for(tmp_path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SaveError, match="No space left"):
        writer.finish(run.to_json(run.results()))
    assert load_run(tmp_path).results["status"] == "running"


def test_new_folders_never_collide_and_stay_out_of_git(tmp_path):
    folders = {new_run_folder(tmp_path, "hf:../a model") for _ in range(3)}
    assert len(folders) == 3
    assert {folder.parent for folder in folders} == {tmp_path / ".edueval/runs"}
    assert (tmp_path / ".edueval/.gitignore").read_text() == "*\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Upgrade pytest-edueval"),
        ({"format": None}, "not the record of a run"),
        ({"scores": []}, "damaged at scores"),
        ({"plan": 3}, "damaged at plan"),
        ({"benchmarks": {"quiz": {"name": "quiz"}}}, "damaged at benchmarks.quiz.version"),
    ],
)
def test_damaged_or_newer_results_are_refused_in_words(tmp_path, change, message):
    path = shutil.copytree(SAMPLES / "run", tmp_path / "run") / "results.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(DataError, match=message):
        assert load_run(path).scopes


@pytest.mark.parametrize(
    "change",
    [
        {"outcome": "maybe"},
        {"scores": None},
        {"scores": {"f1": "0.5"}},
        {"id": None},
        {"cluster": 7},
        {"prompt": None},
        {"logprobs": [None]},
        {"transcript": [{}]},
        {"judgement": ["A"]},
    ],
)
def test_a_damaged_item_is_named_by_its_line(tmp_path, change):
    path = shutil.copytree(SAMPLES / "run", tmp_path / "run") / "items.jsonl"
    lines = path.read_text().splitlines()
    lines[2] = json.dumps(json.loads(lines[2]) | change)
    path.write_text("\n".join(lines))
    with pytest.raises(
        DataError, match=r"items\.jsonl, line 3 is damaged at " + next(iter(change))
    ):
        assert load_run(path).records


def test_a_run_that_never_ended_still_says_how_it_chose_items():
    run = stopping(quiz(100), "quiz.accuracy >= 0.5")
    assert run.to_json(run.results())["plan"] == {"kind": "early_stop"}


def test_text_that_is_no_unicode_reads_back(tmp_path):
    run = saved(tmp_path, quiz(1), lambda key: {"question": "\ud800", "cluster": "\ud800"})
    assert [line["prompt"] for line in run.lines.values()] == ["\ud800"]


def test_a_folder_of_runs_is_refused_with_one_of_them(tmp_path):
    run = saved(tmp_path / "one", quiz(1), first(1))
    with pytest.raises(DataError) as refusal:
        load_run(tmp_path)
    assert f"such as {run.path}." in str(refusal.value)


def test_clusters_may_be_numbered_from_zero(tmp_path):
    run = saved(tmp_path, quiz(1), lambda key: {"cluster": 0})
    assert [record.cluster for record in run.records.values()] == ["0"]
