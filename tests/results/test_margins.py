"""Early stop that draws by the baseline's margins."""

import json

import numpy as np
import pytest

from pytest_edueval import Metric
from pytest_edueval.formats.baseline import export
from pytest_edueval.results.lines import record_of
from pytest_edueval.results.loading import load_run
from pytest_edueval.results.logprobs import margin, options_of
from pytest_edueval.results.paired import compare_runs
from pytest_edueval.results.weighted_sampler import Amounts, WeightedSampler
from tests.results.runs import (
    choosing,
    finish,
    first,
    line_for,
    number,
    quiz,
    saved,
    stopping,
    task,
    verdict,
)

SIZE = 2000
QUIZ = quiz(task("a", 500), task("b", SIZE))
DROP = "quiz.accuracy drop <= 0.02"
RANDOM = np.random.default_rng(0)
BEFORE = RANDOM.normal([3, 0, 0, 0], 3, (SIZE, 4))
NEAR = BEFORE + RANDOM.normal(0, 0.15, BEFORE.shape)
WORSE = NEAR - [1, 0, 0, 0]


def right(logprobs):
    """For each of the quiz's items. Its two tasks share their rows."""
    rows = logprobs.argmax(axis=1) == 0
    return np.concatenate([rows[:500], rows]).astype(float)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("base"), QUIZ, choosing(BEFORE))


def test_an_unchanged_model_passes_with_the_baselines_own_scores(base, tmp_path):
    run = stopping(QUIZ, DROP, baseline=base, weights="copy", require_complete=True)
    results = finish(run, choosing(BEFORE), tmp_path)
    [gate] = results.gates
    assert (gate.verdict, gate.value) == ("passed", 0)
    assert gate.baseline == pytest.approx(right(BEFORE).mean())
    assert [len(keys) for keys in run.rounds][:2] == [16, 32]
    assert len(run.records) <= 144
    for scope in ("quiz", "quiz/a", "quiz/b"):
        found, truth = results.scores[scope]["accuracy"], base.scores[scope]["accuracy"].value
        assert (found.value, found.estimated) == (pytest.approx(truth), True)
        assert found.low < truth < found.high
    after = load_run(tmp_path)
    assert after.drawn_by_margins == {"quiz"}
    assert not compare_runs(base, after).differences


def test_an_export_draws_the_same_items_as_its_run(base, tmp_path):
    [file] = export(base, tmp_path)
    runs = [stopping(QUIZ, DROP, baseline=each) for each in (base, load_run(file))]
    for run in runs:
        finish(run, choosing(NEAR))
    assert runs[0].rounds == runs[1].rounds


@pytest.mark.parametrize(("logprobs", "expected"), [(NEAR, "passed"), (WORSE, "failed")])
@pytest.mark.parametrize(
    ("gate", "measure"),
    [
        (DROP, lambda a, b: a.mean() - b.mean()),
        ("quiz.accuracy ratio >= 0.96", lambda a, b: b.mean() / a.mean()),
        ("quiz.flips <= 0.05", lambda a, b: (a != b).mean()),
        (
            "quiz.macro_accuracy drop <= 0.03",
            lambda a, b: ((a - b)[:500].mean() + (a - b)[500:].mean()) / 2,
        ),
    ],
)
def test_each_kind_of_gate_stops_early_with_bounds_on_its_true_value(
    base, gate, measure, logprobs, expected
):
    run = stopping(QUIZ, gate, baseline=base)
    results = finish(run, choosing(logprobs))
    [result] = results.gates
    assert (result.verdict, results.plan["by_margins"]) == (expected, ["quiz"])
    assert result.low <= measure(right(BEFORE), right(logprobs)) <= result.high
    assert len(run.records) < 700
    accuracy = results.scores["quiz"]["accuracy"]
    assert accuracy.low <= right(logprobs).mean() <= accuracy.high


@pytest.mark.parametrize("gate", ["quiz.accuracy ratio >= 0.9", "quiz.flips <= 0.05"])
def test_a_baseline_without_logprobs_is_drawn_from_uniformly(tmp_path, gate):
    run = stopping(quiz(1200), gate, baseline=saved(tmp_path, quiz(1200), first(900)))
    results = finish(run, first(890))
    assert (results.gates[0].verdict, len(run.rounds[0])) == ("passed", 128)
    assert len(run.records) < 400
    assert "by_margins" not in results.plan


@pytest.mark.parametrize("others", [(), (DROP,)])
def test_a_sample_can_fail_a_kl_gate_and_never_pass_one(base, others):
    gate = "quiz.kl <= 0.02"
    truth = verdict(QUIZ, gate, choosing(WORSE), baseline=base).value
    failing = stopping(QUIZ, gate, *others, baseline=base)
    result = finish(failing, choosing(WORSE)).gates[0]
    assert (result.verdict, result.high) == ("failed", None)
    assert 0.02 < result.low < truth
    assert result.value == pytest.approx(truth, rel=0.3)
    assert len(failing.records) < 500
    passing = finish(stopping(QUIZ, gate, *others, baseline=base), choosing(NEAR))
    assert passing.gates[0] == verdict(QUIZ, gate, choosing(NEAR), baseline=base)
    assert f"stopping early cannot settle {gate}, whose items all ran" in passing.notes


def test_several_gates_share_most_of_their_items(base):
    gates = [DROP, "quiz.accuracy ratio >= 0.97", "quiz.accuracy >= 0.4", "quiz.no_answer <= 0.1"]
    together = stopping(QUIZ, *gates, baseline=base)
    results = finish(together, choosing(NEAR))
    alone = stopping(QUIZ, DROP, baseline=base, risk=0.05 / len(gates))
    finish(alone, choosing(NEAR))
    assert [gate.verdict for gate in results.gates] == ["passed"] * 4
    assert len(together.records) < 1.5 * len(alone.records)


def test_a_scope_above_its_gates_is_estimated_from_each_gates_draws(base):
    for gate in ("quiz/*.accuracy drop <= 0.05", "quiz/b.accuracy drop <= 0.05"):
        results = finish(stopping(QUIZ, gate, baseline=base), choosing(NEAR))
        found = results.scores["quiz"]["accuracy"]
        assert found.value == pytest.approx(right(NEAR).mean(), abs=0.025)
        assert found.low < right(NEAR).mean() < found.high


@pytest.mark.parametrize("mishap", ["error", "interrupted"])
def test_the_plain_accuracy_of_the_drawn_items_is_never_saved(base, mishap):
    run = stopping(QUIZ, DROP, "quiz.accuracy >= 0.5", baseline=base)
    [one, *others] = run.next_round()
    for key in others:
        run.add(line_for(key, choosing(NEAR)(key)))
    run.status = "interrupted"
    if mishap == "error":
        run.add(line_for(one, "error"))
        assert not run.next_round()
        run.status = "finished"
    content = run.to_json(run.results())
    assert [(gate["verdict"], gate["value"]) for gate in content["gates"]] == [("failed", None)] * 2
    assert "accuracy" not in json.dumps(content["scores"])


def test_new_items_all_run_and_the_rest_are_drawn(base):
    grown = quiz(task("a", 520), task("b", SIZE))
    run = stopping(grown, DROP, baseline=base, allow=("items",))
    results = finish(run, choosing(BEFORE))
    [gate] = results.gates
    assert (gate.verdict, gate.value) == ("passed", 0)
    assert "of 2,500 items; stopped early" in gate.reason
    assert "20 new or changed, and left out" in gate.reason
    assert {f"a-{n}" for n in range(500, 520)} <= {key.id for key in run.records}


def test_a_metric_that_the_margins_do_not_tell_is_drawn_uniformly(tmp_path):
    outline = quiz(task("quiz", 1000, Metric("accuracy"), Metric("polite")))

    def answer(key):
        return {**choosing(BEFORE)(key), "polite": number(key) % 2}

    run = stopping(outline, "quiz.polite drop <= 0.05", baseline=saved(tmp_path, outline, answer))
    assert "by_margins" not in finish(run, answer).plan


def test_scored_texts_have_a_margin_for_each_character():
    line = line_for(stopping(quiz(1)).candidates[0], {"outcome": False, "logprobs": [-2.0, -6.0]})
    line |= {"continuation": " umbrella", "options": ["ox", "umbrella"], "target": "umbrella"}
    options = options_of(line)
    assert margin(record_of(line), options) == 0.25
    assert margin(record_of(line), options._replace(lengths=())) == -4


@pytest.mark.parametrize("broken", ["surest", "least sure"])
def test_the_risk_holds_for_a_candidate_just_past_the_threshold_under_unequal_weights(broken):
    random, size, risk = np.random.default_rng(1), 200, 0.2
    margins, weights = np.sort(random.normal(2, 3, size)), random.choice([1.0, 4.0], size)
    before = weights * (margins > 0)
    after, moved = before.copy(), margins.copy()
    lost = np.flatnonzero(before)[-12:] if broken == "surest" else np.flatnonzero(before)[:12]
    after[lost], moved[lost] = 0, -margins[lost]
    amounts, goal = Amounts(np.zeros(size), weights, before), after.sum() + 0.01
    passes, estimates = 0, []
    for _ in range(300):
        clocks = random.exponential(size=size)
        sampler = WeightedSampler(amounts, margins, margins > 0, clocks, goal, at_least=True)
        for _ in range(4):
            sampler.observe(after[sampler.pending], moved[sampler.pending])
        draws = sampler.tested().draws
        passes += draws.side_of(goal, risk) == 1
        estimates.append(draws.estimates.mean())
        assert (draws.floors - 1e-9 <= draws.estimates).all()
        assert (draws.estimates <= draws.ceilings + 1e-9).all()
    assert passes <= risk * 300
    assert abs(np.mean(estimates) - after.sum()) < 3 * np.std(estimates) / np.sqrt(300)
