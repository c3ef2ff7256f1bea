import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy, ttest_1samp, ttest_rel

from pytest_edueval import Metric, UsageError
from pytest_edueval.formats.baseline import export
from pytest_edueval.results.loading import load_run
from pytest_edueval.results.paired import compare_runs
from pytest_edueval.results.recording import check_recorded
from tests.results.runs import (
    choosing,
    finish,
    first,
    flipped,
    number,
    quiz,
    saved,
    start,
    task,
    verdict,
)

BEFORE = np.random.default_rng(0).normal(-3, 1.5, (200, 4))
AFTER = BEFORE + np.random.default_rng(1).normal(0, 0.4, (200, 4))
KLS = entropy(softmax(BEFORE, axis=1), softmax(AFTER, axis=1), axis=1)
FLIPS = np.mean((BEFORE.argmax(axis=1) == 0) != (AFTER.argmax(axis=1) == 0))


@pytest.fixture(scope="module", params=["run", "export"])
def base(request, tmp_path_factory):
    run = saved(tmp_path_factory.mktemp("base"), quiz(200), choosing(BEFORE), weights="old")
    return run if request.param == "run" else load_run(*export(run, run.path / "base.json"))


def test_kl_and_flips_equal_a_direct_computation(base, tmp_path):
    gates = ("quiz.kl <= 0.01 at 95%", "quiz.flips <= 0.5 at 95%")
    kl, flips = finish(start(quiz(200), *gates, baseline=base), choosing(AFTER), tmp_path).gates
    assert (kl.verdict, kl.value) == ("failed", pytest.approx(KLS.mean(), rel=1e-3))
    assert kl.low < kl.value < kl.high
    assert [number(key) for key in kl.items[:3]] == list(np.argsort(-KLS)[:3])
    assert (flips.verdict, flips.value, flips.items) == ("passed", pytest.approx(FLIPS), ())
    drift = compare_runs(base, load_run(tmp_path)).drift("quiz")
    assert (drift["kl"].value, drift["flips"].value) == pytest.approx((kl.value, flips.value))


def test_an_unchanged_model_has_no_drift_at_all(base):
    gates = ("quiz.kl <= 0", "quiz.flips <= 0", "quiz.accuracy ratio >= 1")
    results = finish(start(quiz(200), *gates, baseline=base), choosing(BEFORE))
    assert [gate.verdict for gate in results.gates] == ["passed"] * 3
    assert any("every output equals" in note for note in results.notes)


def test_equal_outputs_are_not_pointed_out_when_the_likelihoods_moved(base):
    run = start(quiz(200), "quiz.flips <= 0", baseline=base)
    results = finish(run, choosing(BEFORE * 1.25))
    assert (results.gates[0].verdict, results.notes) == ("passed", ())


@pytest.mark.parametrize("damaged", [[-1.0, -math.inf, -2.0, -3.0], [-1.0, -2.0], None])
def test_kl_fails_if_the_candidate_lacks_an_option(base, damaged):
    def answer(key):
        if number(key):
            return choosing(BEFORE)(key)
        return {"outcome": True, "logprobs": damaged}

    result = verdict(quiz(200), "quiz.kl <= 1", answer, baseline=base)
    assert result.verdict == "failed"
    assert result.reason.startswith("1 items lack the log-probability of an option")


def test_an_export_keeps_logprobs_off_the_rows_and_stays_readable_by_0_1(tmp_path):
    runs = [saved(tmp_path / str(n), quiz(200), choosing(BEFORE * n)) for n in (1, 2)]
    old, new = (export(run, run.path / "base.json")[0].read_text() for run in runs)
    assert json.loads(old)["format"] == 1
    assert len(old) < 85 * 200
    changed = set(new.splitlines()) - set(old.splitlines())
    assert {line.split('"')[1] for line in changed} <= {"logprobs", "started"}


def test_a_baseline_without_logprobs_serves_flips_and_ratio_and_refuses_kl(tmp_path):
    base = saved(tmp_path, quiz(100), first(80))
    answer = flipped(first(80), wrong=[9, 10, 11], right=[90])
    gates = ("quiz.flips <= 0.03", "quiz.accuracy ratio >= 0.975")
    flips, ratio = finish(start(quiz(100), *gates, baseline=base), answer).gates
    assert flips.reason == "0.0400 on all 100 items, 3 newly wrong, 1 newly right"
    assert [key.id for key in flips.items] == ["quiz-9", "quiz-10", "quiz-11", "quiz-90"]
    assert (ratio.verdict, ratio.baseline) == ("passed", 0.8)
    assert ratio.reason.startswith("a ratio of 0.9750 on all 100 items, from 0.8000 to 0.7800")
    with pytest.raises(UsageError, match=r"no log-probabilities of options for quiz\.kl"):
        start(quiz(100), "quiz.kl <= 0.1", baseline=base)


def test_a_ratio_to_nothing_fails(tmp_path):
    base = saved(tmp_path, quiz(10), first(0))
    result = verdict(quiz(10), "quiz.accuracy ratio >= 0.9", first(5), baseline=base)
    assert (result.verdict, result.value) == ("failed", None)


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ("quiz.flips <= 0.1", "needs a baseline"),
        ("quiz/*.kl <= 0.1", "needs a baseline"),
        ("quiz.accuracy ratio >= 0.9", "needs a baseline"),
        ("quiz.accuracy ratio <= 1.02", "a worse model would pass"),
        ("quiz.accuracy ratio >= 99", "Did you mean 0.99"),
        ("quiz.flips <= 5", "Did you mean 0.05"),
        ("quiz.kl drop <= 0.1", "has no drop"),
        ("quiz/essay.flips <= 0.1", "unknown metric"),
    ],
)
def test_a_drift_gate_that_cannot_be_judged_is_refused(gate, message):
    with pytest.raises(UsageError, match=message):
        start(quiz(task("a", 3), task("essay", 3, Metric("f1"))), gate)


@pytest.mark.parametrize("name", ["kl", "flips", "ratio", "aspectratio", "seconds"])
def test_a_benchmarks_own_metric_keeps_its_meaning(tmp_path, name):
    outline = quiz(task("quiz", 4, Metric("accuracy"), Metric(name)))
    run = start(outline, f"quiz.{name} >= 0.5")
    [result] = finish(run, lambda key: {"outcome": True, name: 0.75}, tmp_path).gates
    assert (result.verdict, result.value) == ("passed", 0.75)
    exported = load_run(*export(load_run(tmp_path), tmp_path / "base.json"))
    assert all(record.scores == {name: 0.75} for record in exported.records.values())


TOKEN_KL = Metric(
    "kl",
    high=None,
    better="lower",
    weight="tokens",
    skewed=True,
    against_baseline=True,
    lower_bound_if="bound",
)


@pytest.mark.parametrize(("bound", "expected"), [(0, "passed"), (1, "failed")])
def test_a_recorded_kl_needs_a_baseline_and_never_passes_on_a_lower_bound(
    tmp_path, bound, expected
):
    outline, gate = quiz(task("quiz", 8, TOKEN_KL)), "quiz.kl <= 0.1 at 95%"
    with pytest.raises(UsageError, match="needs a baseline"):
        start(outline, gate)

    def answer(key):
        return {
            "kl": 0.001 * 2 ** number(key) / 8,
            "tokens": 5,
            "bound": bound * (key.id[-1] == "3"),
        }

    run = start(outline, gate, baseline=saved(tmp_path, outline, lambda key: {}))
    results = finish(run, answer)
    found = results.scores["quiz"]
    assert results.gates[0].verdict == expected
    assert not {"tokens", "bound"} & found.metrics.keys()
    assert found["kl"].lower_bound == bool(bound)
    if not bound:
        assert found["kl"].low * found["kl"].high == pytest.approx(found["kl"].value ** 2)


def test_costs_are_gated_against_a_run_and_keep_an_export_quiet(tmp_path):
    def taking(seconds, tokens, **scores):
        return lambda key: {"outcome": True, "seconds": seconds, "wrote": tokens, **scores}

    base, again = (saved(tmp_path / str(n), quiz(5), taking(n, 10)) for n in (1, 2))
    exports = [load_run(*export(run, run.path / "base.json")) for run in (base, again)]
    old, new = (set(each.path.read_text().splitlines()) for each in exports)
    assert [line for line in new - old if "started" not in line] == ['"seconds": "2 2 2 2 2",']
    slower = taking(1.5, 30, output_tokens=30)
    for baseline in (base, exports[0]):
        assert verdict(quiz(5), "quiz.seconds ratio <= 1.2", slower, baseline=baseline).value == 1.5
        result = verdict(quiz(5), "quiz.output_tokens drop <= 5", slower, baseline=baseline)
        assert (result.verdict, result.value) == ("failed", 20)
    untimed = saved(tmp_path / "untimed", quiz(5), first(5))
    with pytest.raises(UsageError, match="when a gate names it"):
        start(quiz(5), "quiz.seconds ratio <= 1.2", baseline=untimed)


def test_a_baseline_of_another_reader_gets_the_command_that_rescores_it(tmp_path):
    base = saved(tmp_path, quiz(4), first(2), weights="old")
    run = start(replace(quiz(4), reader=2), "quiz.flips <= 1e-1", baseline=base)
    assert f"--edueval-model=replay:{tmp_path} --edueval-no-gates" in finish(run, first(3)).notes[0]


TEXT = (
    Metric("perplexity", aggregate="perplexity"),
    Metric("kl", high=None, better="lower", weight="tokens", skewed=True, against_baseline=True),
)


def document(losses, **more):
    """An item with a section of 100 tokens for each of these losses a token."""
    declared = {metric.name: metric for metric in TEXT}
    parts = [{"perplexity": (-100 * each, 100), "tokens": 100} for each in losses]
    whole = check_recorded("perplexity", (-100 * sum(losses), 100 * len(losses)), declared)
    sections = check_recorded("sections", parts, declared).sections
    return {**whole.scores, "stats": whole.stats, "sections": sections, **more}


def test_one_long_document_takes_its_intervals_from_its_sections(tmp_path):
    random = np.random.default_rng(0)
    old = random.normal(3, 0.3, 32)
    new = old + random.normal(0.01, 0.005, 32)
    outline = quiz(task("quiz", 1, *TEXT))
    run = saved(tmp_path / "run", outline, lambda _: document(old, distributions="AAEC"))
    found = run.scores["quiz"]["perplexity"]
    expected = np.exp(ttest_1samp(old, 0).confidence_interval())
    assert (found.low, found.high, found.n) == pytest.approx((*expected, 1))
    [file] = export(run, tmp_path / "out")
    assert [line["distributions"] for line in load_run(file).lines.values()] == ["AAEC"]
    gate = "quiz.perplexity ratio <= 1.02 at 95%"
    result = verdict(outline, gate, lambda _: document(new), baseline=load_run(file))
    expected = np.exp(ttest_rel(new, old).confidence_interval(0.9))
    assert result.verdict == "passed"
    assert (result.low, result.high) == pytest.approx(expected, abs=1e-5)


def test_only_a_document_without_a_partner_may_lack_a_kl(tmp_path):
    base = saved(tmp_path, quiz(task("quiz", 3, *TEXT)), lambda _: document([3.0]))
    for measured, expected in ((3, "passed"), (2, "failed")):
        scores = [{"kl": 0.001}] * measured + [{}, {}]
        result = verdict(
            quiz(task("quiz", 4, *TEXT)),
            "quiz.kl <= 0.01",
            lambda key, scores=scores: document([3.0], **scores[number(key)]),
            baseline=base,
            allow=("items",),
        )
        assert result.verdict == expected
        assert "1 new or changed, and left out" in result.reason
