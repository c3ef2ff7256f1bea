from dataclasses import replace

import pytest

from pytest_edueval.benchmarks import crux, edueval, gsm, mmlu
from pytest_edueval.benchmarks._mmlu.subjects import SUBJECTS
from pytest_edueval.core.metrics import ACCURACY, Metric
from pytest_edueval.core.outline import Outline, Task
from pytest_edueval.report.table import scopes_to_show, score_table
from tests.report.runs import edueval_marks, rate, row_of, save_run


def table(run, always=(), in_full=(), scores=None):
    scores = scores or run.scores
    return score_table(scopes_to_show(run.scopes, scores, always), scores, in_full).plain


def scopes_in(text):
    return [line.split()[0] for line in text.splitlines()[2:] if not line.startswith(" ")]


@pytest.fixture(scope="module")
def all_subjects(tmp_path_factory):
    return save_run(tmp_path_factory.mktemp("run"), dict.fromkeys(SUBJECTS, "++-?!"), mmlu())


def test_many_tasks_give_way_to_their_groups_unless_asked_for(all_subjects):
    groups = {f"mmlu/{group}" for group in ("stem", "humanities", "social_sciences", "other")}
    assert set(scopes_in(table(all_subjects))) == {"mmlu", *groups}
    assert scopes_in(table(all_subjects, ["mmlu/astronomy"]))[1:3] == [
        "mmlu/stem",
        "mmlu/astronomy",
    ]


@pytest.mark.parametrize("width", [80, 100])
def test_the_table_fits_the_screen_and_cuts_nothing_short(all_subjects, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    text = table(all_subjects, all_subjects.scores, all_subjects.scores)
    assert max(map(len, text.splitlines())) <= width
    assert set(scopes_in(text)) == set(all_subjects.scores)


def test_errors_and_unanswered_items_stand_beside_the_score(all_subjects):
    text = table(all_subjects)
    assert text.splitlines()[0].split()[-2:] == ["no_answer", "errors"]
    assert row_of(text, "mmlu") == ["228", "accuracy", "50.0%", "43.6", "to", "56.4", "25.0%", "57"]


def test_a_scope_that_repeats_its_only_task_is_left_out(tmp_path):
    assert scopes_in(table(save_run(tmp_path, {"anatomy": "+-"}, mmlu()))) == ["mmlu/anatomy"]


def test_a_task_in_which_every_item_erred_has_a_row(tmp_path):
    assert row_of(table(save_run(tmp_path, {"a": "!!"})), "quiz/a") == ["0", "2"]


def test_edueval_leads_with_its_average_and_lists_each_task_once(tmp_path):
    values = {"1-1": 50, "1-2": 70, "2-4": 30, "3-5": 8.5}
    run = save_run(tmp_path, edueval_marks(values), edueval())
    text = table(run)
    assert row_of(text, "edueval")[1:3] == ["average", "50.0%"]
    assert row_of(text, "edueval/3-5")[1:3] == ["rmse", "8.5"]
    assert scopes_in(text) == ["edueval", "edueval/memory", *(f"edueval/{t}" for t in values)]
    assert "edueval/essay-scoring" not in table(run, run.scores)
    assert "edueval/essay-scoring" in table(run, ["edueval/essay-scoring"])


def test_a_family_stands_above_its_members(tmp_path):
    text = table(save_run(tmp_path, {"gsm": rate(90), "crux": rate(50)}, gsm(), crux()))
    assert scopes_in(text) == ["zeroeval", "gsm", "crux"]
    assert row_of(text, "zeroeval")[1:3] == ["average", "70.0%"]


def test_other_metrics_stand_once_and_details_only_on_request(tmp_path):
    metrics = (Metric("f1"), Metric("recall"), Metric("spread", detail=True))
    tags = Outline("tags", 1, (Task("a", metrics=metrics), Task("b", metrics=metrics)))
    scores = [{"f1": 0.5, "recall": 0.25, "spread": 0.1}]
    run = save_run(tmp_path, {"a": scores, "b": scores}, tags)
    assert [table(run).count(name) for name in ("f1", "recall", "spread")] == [3, 1, 0]
    assert table(run, run.scores, run.scores).count("spread") == 3


def test_the_mean_over_tasks_shows_only_where_it_differs(tmp_path):
    assert "macro" not in table(save_run(tmp_path / "even", {"a": "+-", "b": "++"}))
    assert "macro" in table(save_run(tmp_path / "uneven", {"a": "+-", "b": "++++"}))


def test_an_estimate_is_marked(tmp_path):
    run = save_run(tmp_path, {"a": "+-"})
    own = run.scores["quiz/a"]
    metrics = {ACCURACY.name: replace(own[ACCURACY.name], estimated=True)}
    text = table(run, scores={"quiz/a": replace(own, metrics=metrics)})
    assert "~50.0%" in text
    assert "~ marks an estimate" in text
