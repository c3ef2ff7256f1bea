import numpy as np
import pytest

from pytest_edueval import Average, Metric
from pytest_edueval.results.betting import uniform_draws
from pytest_edueval.results.early_stop import EarlyStop
from tests.results.runs import (
    RMSE,
    finish,
    first,
    flipped,
    line_for,
    number,
    quiz,
    saved,
    start,
    stopping,
    task,
)
from tests.support.project import NUMBERS

TWO = quiz(task("a", 600), task("b", 1400))
DROP = "quiz.accuracy drop <= 0.02"


def share(rate):
    """This share of every task is right."""
    return lambda key: number(key) % 100 < rate * 100


def verdicts(results):
    return [gate.verdict for gate in results.gates]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("base"), quiz(4000), first(3000))


@pytest.mark.parametrize(
    ("wrong", "right", "expected", "most"),
    [(0, 0, "passed", 384), (40, 40, "passed", 1000), (480, 80, "failed", 400)],
)
def test_a_clear_drop_gate_stops_early(base, wrong, right, expected, most):
    run = stopping(quiz(4000), DROP, baseline=base, require_complete=True)
    results = finish(run, flipped(first(3000), range(wrong), range(3000, 3000 + right)))
    [gate] = results.gates
    assert gate.verdict == expected
    assert gate.low <= (wrong - right) / 4000 <= gate.high
    assert gate.high <= 0.02 if expected == "passed" else gate.low >= 0.02
    assert results.scores["quiz"].n == results.plan["items"] <= most
    assert f"stopped early, after {len(run.records):,} of 4,000 items" in results.notes


def test_it_stops_at_the_first_round_that_the_confidence_sequence_settles(base):
    run = stopping(quiz(4000), DROP, baseline=base, seed=3)
    answer = flipped(first(3000), range(80), range(3000, 3080))
    finish(run, answer)
    order = run.plan._order.of([("quiz", "quiz")])
    losses = np.array([first(3000)(name) - answer(name) for name in order], dtype=float)
    ends = np.cumsum([len(keys) for keys in run.rounds])
    sides = [uniform_draws(losses[:end], 4000, -1, 1).side_of(80, 0.05) for end in ends]
    assert sides == [0] * (len(ends) - 1) + [-1]


@pytest.mark.parametrize(("right", "expected"), [(150, "passed"), (149, "failed")])
def test_a_gate_on_the_edge_runs_out_of_items_and_is_exact(right, expected):
    results = finish(stopping(quiz(300), "quiz.accuracy >= 0.5", risk=0.001), first(right))
    assert verdicts(results) == [expected]
    assert results.gates[0].reason.endswith("on all 300 items")
    assert not results.scores["quiz"]["accuracy"].estimated


def test_verdicts_and_intervals_hold_over_many_seeds():
    outline = quiz(task("a", 100), task("b", 200))
    wrong = missed = 0
    for seed in range(40):
        results = finish(stopping(outline, "quiz.accuracy >= 0.54", seed=seed), first(80))
        accuracy = results.scores["quiz"]["accuracy"]
        wrong += verdicts(results) != ["failed"]
        missed += not accuracy.low <= 160 / 300 <= accuracy.high
    assert wrong <= 2
    assert missed <= 2


def test_rounds_depend_on_the_seed_alone_and_keep_the_order_of_the_tests():
    runs = [stopping(TWO, "quiz.accuracy >= 0.55", seed=seed) for seed in (1, 1, 2)]
    for run in runs:
        finish(run, share(0.6))
    assert runs[0].rounds == runs[1].rounds != runs[2].rounds
    for keys in runs[0].rounds:
        assert len(keys) >= 128
        assert keys == sorted(keys, key=lambda key: (key.task, number(key)))


def test_all_samples_of_an_item_run_together():
    run = stopping(quiz(500, settings={"samples": 3}), "quiz.accuracy >= 0.2")
    results = finish(run, lambda key: key.sample > 0)
    assert verdicts(results) == ["passed"]
    assert 3 * results.scores["quiz"].n == len(run.records) < 600


@pytest.mark.parametrize("metric", ["macro_accuracy", "average"])
@pytest.mark.parametrize(("threshold", "expected"), [(0.4, "passed"), (0.6, "failed")])
def test_an_average_over_tasks_stops_early_on_its_own_value(metric, threshold, expected):
    average = Average("quiz", (("quiz/a", "accuracy"), ("quiz/b", "accuracy")))
    outline = quiz(task("a", 400), task("b", 1600), averages=(average,))
    run = stopping(outline, f"quiz.{metric} >= {threshold}", require_complete=True)
    results = finish(run, lambda key: key.task == "a")
    assert (verdicts(results), results.gates[0].value) == ([expected], pytest.approx(0.5))
    assert len(run.records) < 1000


@pytest.mark.parametrize(
    ("metric", "gate"),
    [
        (Metric("mark"), "quiz/a.mark >= 0.1 at 95%"),
        (Metric("mark", high=None), "quiz/a.mark >= 0.1"),
        (Metric("mark", optional=True), "quiz/a.mark >= 0.1"),
        (Metric("mark", weight="cells"), "quiz/a.mark >= 0.1"),
        (RMSE, "quiz/a.rmse <= 5"),
    ],
)
def test_a_gate_that_cannot_be_bounded_runs_its_own_scope_in_full(metric, gate):
    run = stopping(quiz(task("a", 300, metric), task("b", 1000)), gate, "quiz/b.accuracy >= 0.1")
    results = finish(run, lambda key: {metric.name: 0.9} if key.task == "a" else True)
    assert verdicts(results) == ["passed", "passed"]
    assert (results.scores["quiz/a"].n, results.scores["quiz/b"].n) == (300, 125)
    assert f"stopping early cannot settle {gate}, whose items all ran" in results.notes


def test_a_breakdown_runs_its_benchmark_in_full():
    run = stopping(quiz(300, facets={"grade": ("1",)}), "quiz/grade/1.accuracy >= 0.1")
    finish(run, lambda key: {"outcome": True, "facets": {"grade": "1"}})
    assert len(run.records) == 300


@pytest.mark.parametrize("gate", ["quiz/a.accuracy >= 0.1 at 95%", "quiz/a.accuracy >= 0.9"])
def test_a_scope_that_was_drawn_from_unevenly_is_estimated_without_bias(gate):
    run = stopping(TWO, gate, "quiz.accuracy >= 0.05")
    results = finish(run, lambda key: key.task == "a" and share(0.9)(key))
    assert results.scores["quiz/a"].n > results.scores["quiz/b"].n
    accuracy = results.scores["quiz"]["accuracy"]
    assert (accuracy.value, accuracy.estimated) == (pytest.approx(0.27, abs=0.005), True)
    assert accuracy.low <= 0.27 <= accuracy.high


def test_the_risk_is_shared_among_the_gates():
    results = finish(stopping(TWO, "quiz/*.accuracy >= 0.3"), share(0.6))
    assert all("at risk 0.025" in gate.reason for gate in results.gates)


def test_what_no_gate_covers_is_sampled_once_and_named():
    run = stopping([quiz(1000), quiz(2000, name="other")], "quiz.accuracy >= 0.58")
    results = finish(run, share(0.6))
    assert results.scores["other"].n == 128 < results.scores["quiz"].n
    assert "items of other that no gate covers were only sampled" in results.notes


def test_with_no_gate_on_the_selection_everything_runs():
    options = {"keep": lambda key: key.task == "a", "required": False}
    results = finish(stopping(TWO, "quiz/b.accuracy >= 0.5", **options), share(0.6))
    assert (verdicts(results), results.scores["quiz"].n) == (["skipped"], 600)


def test_a_partial_selection_fails_when_all_is_required():
    for required, expected in ((False, "passed"), (True, "failed")):
        run = stopping(TWO, "quiz.accuracy >= 0.1", keep=first(500), require_complete=required)
        [gate] = finish(run, share(0.6)).gates
        assert gate.verdict == expected
        assert "only part of quiz" in gate.reason


def test_an_error_fails_the_gate_and_ends_the_run():
    run = stopping(TWO, "quiz.accuracy >= 0.1")
    results = finish(run, lambda key: bool(number(key) % 10) or "error")
    assert (verdicts(results), len(run.rounds)) == (["failed"], 1)


@pytest.mark.parametrize(("odd", "expected"), [(None, "passed"), ({}, "failed")])
def test_a_skipped_item_or_a_missing_score_leaves_the_verdict_to_all_items(odd, expected):
    run = stopping(quiz(task("quiz", 500, Metric("f1"))), "quiz.f1 >= 0.1")
    results = finish(run, lambda key: {"f1": 0.9} if number(key) % 5 else odd)
    assert (verdicts(results), results.scores["quiz"].selected) == ([expected], 500)


def test_tasks_that_are_skipped_for_want_of_a_judge_do_not_prevent_a_stop():
    run = stopping(quiz(task("a", 1000), task("b", 50, needs_judge=True)), "quiz.accuracy >= 0.1")
    results = finish(run, lambda key: key.task == "a" or None)
    own = results.scores["quiz"]
    assert (verdicts(results), own.n, own.skipped) == (["passed"], 125, 50)


def test_an_interrupted_run_passes_no_gate():
    run = stopping(TWO, "quiz.accuracy >= 0.1")
    for key in run.next_round():
        run.add(line_for(key, True))
    run.status = "interrupted"
    assert verdicts(run.results()) == ["failed"]


@pytest.mark.parametrize(("threshold", "expected"), [(0.5, "failed"), (0.3, "passed")])
def test_items_that_another_plan_chose_are_no_evidence_about_the_rest(threshold, expected):
    run = start([quiz(1000), quiz(100, name="other")], f"quiz.accuracy >= {threshold}")
    known = run.candidates[:300]
    for key in known:
        run.add(line_for(key, True))
    run.given.update(known)
    run.plan = EarlyStop(run, known=known, gates=run.gates)
    results = finish(run, first(400))
    assert verdicts(results) == [expected]
    assert not {key for keys in run.rounds for key in keys} & set(known)
    assert len(run.records) < 700
    assert results.gates[0].low <= 0.4 <= results.gates[0].high


def test_in_pytest_the_items_left_out_are_deselected_and_workers_run_the_same(project):
    project.script("return str(n if n % 4 else '')", suite=NUMBERS.replace("= 10", "= 400"))
    gated = ["test_numbers.py", "--edueval-gate=numbers.accuracy >= 0.68", "--edueval-early-stop"]
    ran = project.run(*gated, "--edueval-require-complete")
    used = ran.scores["numbers"]["n"]
    assert (ran.status, ran.verdicts) == (0, ["passed"])
    assert 50 < used == len(project.asked) < 400
    assert f"{400 - used} deselected" in ran.text
    shared = project.run(*gated, "-n", "2", process=True)
    assert (shared.outcomes, shared.results["gates"]) == (ran.outcomes, ran.results["gates"])
