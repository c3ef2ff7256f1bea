import math
import subprocess
import sys

import pytest

from pytest_edueval import Average, Metric
from pytest_edueval.core.outline import Family
from pytest_edueval.results.intervals import wilson
from tests.results.runs import RMSE, finish, first, number, quiz, start, task


def scores_of(outline, answer, **options):
    return finish(start(outline, **options), answer).scores


def ends(estimate):
    return estimate.low, estimate.high


@pytest.mark.parametrize(("right", "expected"), [(0, (0, 0.161)), (20, (0.839, 1))])
def test_none_or_all_right_has_an_interval_of_some_width(right, expected):
    accuracy = scores_of(quiz(20), first(right))["quiz"]["accuracy"]
    assert ends(accuracy) == pytest.approx(expected, abs=5e-4)


def test_unanswered_items_are_not_right_and_lost_ones_are_not_scored():
    outcomes = ["right", "right", "wrong", "no_answer", "cut_off", "error", None]
    own = scores_of(quiz(7), lambda key: outcomes[number(key)])["quiz"]
    assert [own[name].value for name in ("accuracy", "no_answer", "cut_off")] == [0.4, 0.2, 0.2]
    assert (own.n, own.errors, own.skipped, own.selected, own.complete) == (5, 1, 1, 7, False)


def test_accuracy_weighs_items_and_macro_accuracy_tasks():
    outline = quiz(task("a", 10, groups=("small",)), task("b", 90))
    scores = scores_of(outline, first(9))
    assert scores["quiz"]["accuracy"].value == pytest.approx(0.18)
    assert scores["quiz"]["macro_accuracy"].value == pytest.approx(0.5)
    assert ends(scores["quiz"]["macro_accuracy"]) == pytest.approx(wilson(0.5, 36))
    assert scores["quiz/small"]["accuracy"].value == 0.9


def test_a_weighted_metric_follows_its_weights_which_are_no_metric():
    outline = quiz(task("quiz", 3, Metric("cells", weight="count")))
    rows = [{"cells": 1, "count": 4}, {"cells": 0.5, "count": 36}, {"cells": 0, "count": 0}]
    own = scores_of(outline, lambda key: rows[number(key)])["quiz"]
    assert own["cells"].value == pytest.approx(22 / 40)
    assert own["cells"].lacking == 0
    assert "count" not in own.metrics


@pytest.mark.parametrize("metric", ["accuracy", "macro_accuracy"])
def test_items_of_one_cluster_are_one_piece_of_evidence(metric):
    def answer(key):
        return {"outcome": number(key) < 30, "cluster": f"{key.task} {number(key) // 5}"}

    estimate = scores_of(quiz(task("a", 50), task("b", 50)), answer)["quiz"][metric]
    assert estimate.n == 100
    assert ends(estimate) == pytest.approx(wilson(0.6, 20))


def test_rmse_is_the_root_of_the_mean_square():
    estimate = scores_of(quiz(task("quiz", 40, RMSE)), lambda key: {"rmse": 3 + number(key) % 2})
    rmse = estimate["quiz"]["rmse"]
    assert 3 < rmse.low < rmse.value < rmse.high < 4
    assert rmse.value == pytest.approx(math.sqrt(12.5))
    assert "accuracy" not in estimate["quiz"].metrics


@pytest.mark.parametrize(("optional", "lacking"), [(False, 6), (True, 0)])
def test_items_that_lack_a_metric_are_counted_unless_it_is_optional(optional, lacking):
    outline = quiz(task("quiz", 10, Metric("mark", optional=optional)))
    mark = scores_of(outline, lambda key: {"mark": 1} if number(key) < 4 else {})["quiz"]["mark"]
    assert (mark.value, mark.n, mark.lacking) == (1, 4, lacking)


AVERAGED = quiz(
    task("a", 10, groups=("ab",)),
    task("b", 40, Metric("f1"), groups=("ab",)),
    task("c", 20),
    averages=(
        Average("quiz", (("quiz/ab", "average"), ("quiz/c", "accuracy"))),
        Average("quiz/ab", (("quiz/a", "accuracy"), ("quiz/b", "f1"))),
    ),
)


def averaged(key):
    return {"f1": 0.2} if key.task == "b" else number(key) < 8


def test_an_average_weighs_its_parts_alike_and_may_hold_another():
    scores = scores_of(AVERAGED, averaged)
    assert scores["quiz/ab"]["average"].value == pytest.approx(0.5)
    whole = scores["quiz"]["average"]
    assert whole.low < whole.value < whole.high
    assert (whole.value, whole.parts) == (pytest.approx(0.45), (2, 2, 2))


def test_an_average_without_some_parts_says_so():
    results = finish(start(AVERAGED, keep=lambda key: key.task != "c"), averaged)
    assert results.scores["quiz"]["average"].parts == (1, 1, 2)
    assert "quiz.average is partial: it averages 1 of its 2 parts" in results.notes


def test_a_breakdown_holds_the_items_with_its_value():
    def answer(key):
        return {
            "outcome": number(key) < 3,
            "facets": {"grade": "low" if number(key) < 4 else "top"},
        }

    outline = quiz(10, facets={"grade": ("low", "top", "unseen")})
    scores = scores_of(outline, answer)
    assert (scores["quiz/grade/low"]["accuracy"].value, scores["quiz/grade/low"].total) == (0.75, 4)
    assert "quiz/grade/unseen" not in scores
    part = scores_of(outline, answer, keep=lambda key: number(key) < 5)
    assert part["quiz/grade/low"].total is None


def test_samples_give_a_mean_a_pass_and_a_majority_for_each_item():
    answers = ["rrx", "xxr", "xyz", "rxy"]

    def answer(key):
        said = answers[number(key)][key.sample]
        return {"outcome": said == "r", "answer": said}

    own = scores_of(quiz(4, settings={"samples": 3}), answer)["quiz"]
    assert own.n == 4
    values = [own[name].value for name in ("accuracy", "pass_at_3", "majority_at_3")]
    assert values == pytest.approx([1 / 3, 3 / 4, 2 / 4])


def test_samples_that_agree_add_no_confidence():
    accuracy = scores_of(quiz(20, settings={"samples": 8}), first(12))["quiz"]["accuracy"]
    assert ends(accuracy) == pytest.approx(wilson(0.6, 20))


def test_one_sample_with_an_error_loses_its_item():
    outline = quiz(3, settings={"samples": 2})
    own = scores_of(outline, lambda key: "error" if (number(key), key.sample) == (0, 1) else True)
    assert (own["quiz"].n, own["quiz"].errors) == (2, 1)


def test_a_full_run_with_a_baseline_and_bounds_needs_neither_numpy_nor_scipy(project):
    project.script()
    project.write(
        "test_light.py",
        """
        import atexit, sys
        atexit.register(lambda: print("heavy:", sorted({"numpy", "scipy"} & set(sys.modules))))
        """,
    )
    base = project.run("test_numbers.py").folder
    gate = "--edueval-gate=numbers.accuracy drop <= 0.5 at 95%"
    command = [sys.executable, "-m", "pytest", gate, f"--edueval-baseline={base}"]
    command += ["test_numbers.py", "test_light.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "gate passed" in done.stdout
    assert "heavy: []" in done.stdout


def test_a_family_average_is_called_partial_once_it_averages_something():
    average = Average("all", tuple((name, "accuracy") for name in "abc"))
    members = [quiz(2, name=n, family=Family("all", (*"abc",)), averages=(average,)) for n in "ab"]
    assert not finish(start(members[:1]), first(1)).notes
    [note] = finish(start(members), first(1)).notes
    assert note == "all.average is partial: it averages 2 of its 3 parts"
