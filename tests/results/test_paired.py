import math

import numpy as np
import pytest

from pytest_edueval import Metric
from pytest_edueval.core.errors import UsageError
from pytest_edueval.results.intervals import tango
from pytest_edueval.results.loading import load_run
from pytest_edueval.results.paired import compare_runs
from pytest_edueval.results.pairing import pair_benchmarks
from tests.results.runs import (
    RMSE,
    finish,
    first,
    flipped,
    number,
    quiz,
    saved,
    stopping,
    task,
)


@pytest.fixture
def compare(tmp_path):
    def both(outline, before, after, **options):
        a = saved(tmp_path / "a", outline, before, weights="a")
        return compare_runs(a, saved(tmp_path / "b", outline, after, weights="b", **options))

    return both


def test_a_comparison_has_the_difference_the_flips_and_their_p_values(compare):
    found = compare(quiz(1319), first(1000), flipped(first(1000), range(40), range(1000, 1014)))
    accuracy = found.differences["quiz"]["accuracy"]
    assert round(accuracy.difference, 4) == -0.0197
    assert (accuracy.low, accuracy.high) == pytest.approx(tango(14 / 1319, 40 / 1319, 1319))
    assert (accuracy.n, accuracy.newly_wrong, accuracy.newly_right) == (1319, 40, 14)
    assert (round(accuracy.p_worse, 4), round(accuracy.p_two_sided, 4)) == (0.0003, 0.0005)
    assert [*map(number, found.newly_wrong)] == [*range(40)]
    assert [*map(number, found.newly_right)] == [*range(1000, 1014)]
    assert found.setup == ()


def test_an_id_that_means_another_question_never_pairs(compare):
    def shifted(key):
        n = number(key)
        return {"outcome": n < 4, "question": f"Question quiz-{n if n < 4 else n - 1}?"}

    found = compare(quiz(10), first(10), shifted, data="longer")
    assert (len(found.shared), found.newly_wrong) == (4, ())
    assert found.setup == (
        "the data of quiz differs between model a and model b",
        "left out, as they mean another question in each run: "
        "the ids quiz-4, quiz-5, quiz-6 and 3 more",
    )


def test_errors_and_unshared_items_are_left_out_and_named(compare):
    found = compare(quiz(10), first(10), lambda key: bool(number(key)) or "error", keep=first(8))
    assert (found.differences["quiz"]["accuracy"].n, found.newly_wrong) == (7, ())
    assert "left out, as errors in model b: 1 of its 8 items" in found.setup
    assert "left out, as only model a scored them: 3 of its 10 items" in found.setup


def test_runs_without_a_shared_item_have_no_differences(tmp_path):
    a = saved(tmp_path / "a", quiz(3), first(1))
    assert compare_runs(a, saved(tmp_path / "b", quiz(3, name="other"), first(1))).differences == {}


def test_flips_in_one_cluster_are_one_piece_of_evidence(compare):
    def clustered(answer):
        return lambda key: {"outcome": answer(key), "cluster": f"passage {number(key) // 10}"}

    found = compare(quiz(200), clustered(first(200)), clustered(first(180)))
    accuracy = found.differences["quiz"]["accuracy"]
    assert (accuracy.newly_wrong, accuracy.p_worse) == (20, 0.25)
    assert (accuracy.low, accuracy.high) == pytest.approx(tango(0, 0.1, 20))


def test_samples_of_one_item_are_one_piece_of_evidence(compare):
    found = compare(quiz(20, settings={"samples": 4}), first(20), first(18))
    accuracy = found.differences["quiz"]["accuracy"]
    assert (accuracy.low, accuracy.high) == pytest.approx(tango(0, 0.1, 20))
    assert found.differences["quiz"]["pass_at_4"].difference == pytest.approx(-0.1)


def test_the_interval_for_rmse_is_near_the_paired_bootstraps(compare):
    random = np.random.default_rng(0)
    a = random.normal(0, 8, 500)
    b = abs(a * 1.1 + random.normal(0, 3, 500))
    found = compare(
        quiz(task("quiz", 500, RMSE)),
        lambda key: {"rmse": abs(float(a[number(key)]))},
        lambda key: {"rmse": float(b[number(key)])},
    ).differences["quiz"]["rmse"]
    assert (found.a, found.b) == pytest.approx((math.sqrt(np.mean(a**2)), math.sqrt(np.mean(b**2))))
    rows = random.integers(500, size=(2000, 500))
    again = np.sqrt(np.mean(b[rows] ** 2, axis=1)) - np.sqrt(np.mean(a[rows] ** 2, axis=1))
    assert (found.low, found.high) == pytest.approx(np.quantile(again, [0.025, 0.975]), abs=0.03)
    assert found.p_worse is None


def test_a_weighted_metric_keeps_each_runs_own_weights(compare):
    found = compare(
        quiz(task("quiz", 2, Metric("precision", weight="predicted"))),
        lambda key: {"precision": number(key), "predicted": 1 + 2 * number(key)},
        lambda key: {"precision": number(key), "predicted": 9 - 8 * number(key)},
    ).differences["quiz"]
    assert (found["precision"].a, found["precision"].b) == pytest.approx((0.75, 0.1))
    assert "predicted" not in found


def test_a_breakdown_is_compared_on_its_own_items(compare):
    def graded(answer):
        return lambda key: {"outcome": answer(key), "facets": {"half": str(number(key) // 5)}}

    found = compare(quiz(10, facets={"half": ("0", "1")}), graded(first(10)), graded(first(8)))
    drops = [found.differences[f"quiz/half/{half}"]["accuracy"].difference for half in "01"]
    assert drops == pytest.approx([0, -0.4])


def test_a_run_that_stopped_early_gets_wider_intervals(tmp_path):
    a = saved(tmp_path / "a", quiz(2000), first(2000))
    finish(stopping(quiz(2000), "quiz.accuracy >= 0.2"), first(1500), tmp_path / "b")
    found = compare_runs(a, load_run(tmp_path / "b"))
    accuracy = found.differences["quiz"]["accuracy"]
    assert accuracy.low < tango(0, -accuracy.difference, accuracy.n)[0] - 0.02
    assert any("stopped early" in sentence for sentence in found.setup)


def test_two_benchmarks_of_one_run_pair_by_their_questions(tmp_path):
    outlines = [
        quiz(21, name="terse", settings={"system": "Be brief."}),
        quiz(20, name="kind", settings={"system": "Be kind."}),
        quiz(3, name="other"),
    ]

    def answer(key):
        asked = number(key) - (key.benchmark == "terse")  # a first row of its own shifts the ids
        question = f"{key.benchmark == 'other'} {asked}?"
        return {"outcome": asked < (10 if key.benchmark == "terse" else 14), "question": question}

    run = saved(tmp_path, outlines, answer)
    comparison = compare_runs(*pair_benchmarks(run, "terse", run, "kind"))
    found = comparison.differences["kind"]["accuracy"]
    assert (found.a, found.b, found.n, found.newly_wrong) == (0.5, 0.7, 20, 0)
    assert [key.id for key in comparison.newly_right] == [f"kind-{n}" for n in range(10, 14)]
    assert comparison.setup == (
        'kind.system is "Be brief." in terse and "Be kind." in kind',
        "left out, as only terse scored them: 1 of its 21 items",
    )
    with pytest.raises(UsageError, match="terse and other have no item with the same question"):
        pair_benchmarks(run, "terse", run, "other")
    with pytest.raises(UsageError, match="kind"):
        pair_benchmarks(run, "terse", run, "knid")


def test_a_benchmark_that_ran_in_full_beside_a_stop_keeps_its_interval(tmp_path):
    both = [quiz(2000), quiz(task("small", 40), name="small")]
    base, answer = saved(tmp_path / "a", both, first(30)), first(1500)
    finish(stopping(both, "quiz.accuracy >= 0.2", "small.accuracy >= 1"), answer, tmp_path / "b")
    stopped, full = load_run(tmp_path / "b"), saved(tmp_path / "c", both, answer)
    assert stopped.stopped_early
    small = [compare_runs(base, run).differences["small"] for run in (stopped, full)]
    assert small[0] == small[1]
