import math
import random

import pytest
import sacrebleu
from sklearn.metrics import f1_score, matthews_corrcoef

from pytest_edueval import Average, DataError, Metric, UsageError
from pytest_edueval.formats.baseline import export
from pytest_edueval.results.loading import load_run
from pytest_edueval.results.paired import compare_runs
from pytest_edueval.results.recording import check_recorded
from tests.results.runs import finish, number, quiz, saved, start, task, verdict

WORDS = ["the", "a", "red", "old", "cat", "dog", "sat", "ran", "on", "by", "mat", "log", "SECRET"]


def texts(n, noise):
    """Two references, and the first with some of its words replaced."""
    chance = random.Random(n)
    words, other = chance.choices(WORDS, k=12), chance.choices(WORDS, k=9)
    said = [chance.choice(WORDS) if chance.random() < noise else word for word in words]
    return [" ".join(words), " ".join(other)], " ".join(said)


def labels(n, noise, classes=(0, 1)):
    chance = random.Random(n)
    gold, guess = chance.choice(classes), chance.choice(classes)
    return gold, guess if chance.random() < noise else gold


def likelihood(n, noise):
    tokens = 10 + n % 7
    return -tokens * (2 + noise * random.Random(n).random()), tokens


def corpus(function, **options):
    def score(pairs):
        references, said = zip(*pairs, strict=True)
        return function(said, list(zip(*references, strict=True)), **options).score

    return score


def by_sklearn(function):
    return lambda pairs: function(*zip(*pairs, strict=True))


def loss(pairs):
    return -sum(logprob for logprob, _ in pairs) / sum(count for _, count in pairs)


CASES = {
    "f1": (labels, by_sklearn(f1_score)),
    "mcc": (lambda n, noise: labels(n, noise, ("SECRET", "b", "c")), by_sklearn(matthews_corrcoef)),
    "bleu": (texts, corpus(sacrebleu.corpus_bleu)),
    "chrf": (texts, corpus(sacrebleu.corpus_chrf)),
    "chrf++": (texts, corpus(sacrebleu.corpus_chrf, word_order=2)),
    "ter": (texts, corpus(sacrebleu.corpus_ter)),
    "perplexity": (likelihood, lambda pairs: math.exp(loss(pairs))),
    "bits_per_byte": (likelihood, lambda pairs: loss(pairs) / math.log(2)),
}


def recording(metric, value_of):
    def answer(key):
        recorded = check_recorded(metric.name, value_of(key), {metric.name: metric})
        return {**recorded.scores, "stats": recorded.stats}

    return answer


@pytest.mark.parametrize("aggregate", CASES)
def test_an_aggregate_equals_its_library_and_is_gated_from_an_export(tmp_path, aggregate):
    make, oracle = CASES[aggregate]
    metric = Metric("m", aggregate=aggregate)
    outline = quiz(task("quiz", 40, metric))
    good, bad = (recording(metric, lambda k, n=n: make(number(k), n)) for n in (0.2, 0.9))
    a, b = (oracle([make(n, noise) for n in range(40)]) for noise in (0.2, 0.9))
    run = saved(tmp_path / "run", outline, good)
    found = run.scores["quiz"]["m"]
    assert found.value == pytest.approx(a)
    assert found.low < found.value < found.high
    [path] = export(run, tmp_path / "base.json")
    assert "SECRET" not in path.read_text()
    assert '"format": 2' in path.read_text()
    ratio = "ratio >= 0.99" if metric.better == "higher" else "ratio <= 1.01"
    gates = ("quiz.m drop <= 0 at 95%", f"quiz.m {ratio} at 95%")
    drop, quotient = finish(start(outline, *gates, baseline=load_run(path)), bad).gates
    assert (drop.verdict, drop.value) == ("failed", pytest.approx(abs(a - b)))
    assert (quotient.verdict, quotient.value) == ("failed", pytest.approx(b / a))
    assert quotient.low < quotient.value < quotient.high
    assert verdict(outline, "quiz.m drop <= 0", good, baseline=load_run(path)).verdict == "passed"


def test_the_bootstrap_ignores_the_order_of_items_and_is_never_certain(tmp_path):
    metric = Metric("f1", aggregate="f1")
    outline, answer = quiz(task("quiz", 60, metric)), recording(metric, lambda k: labels(k.id, 0.5))
    run = saved(tmp_path, outline, answer)
    backwards = start(outline)
    backwards.manifest.__dict__["keys"] = backwards.manifest.keys[::-1]
    assert finish(backwards, answer).scores["quiz"]["f1"] == run.scores["quiz"]["f1"]
    same = compare_runs(run, run).differences["quiz"]["f1"]
    assert same.low < 0 == same.difference < same.high
    perfect = recording(metric, lambda key: (1, 1))
    few = verdict(quiz(task("quiz", 5, metric)), "quiz.f1 >= 0.9 at 95%", perfect)
    assert few.verdict == "inconclusive"


@pytest.mark.parametrize(("by_size", "share"), [(False, 0.5), (True, 0.25)])
def test_a_group_averages_its_tasks_under_the_metrics_own_name(tmp_path, by_size, share):
    metric = Metric("ppl", aggregate="perplexity")
    average = Average("quiz", (("quiz/a", "ppl"), ("quiz/b", "ppl")), name="ppl", by_size=by_size)
    outline = quiz(task("a", 10, metric), task("b", 30, metric), averages=(average,))

    def perplexities(**own):
        return recording(metric, lambda key: -math.log(own[key.task]))

    base = saved(tmp_path, outline, perplexities(a=100, b=4))
    assert base.scores["quiz"]["ppl"].value == pytest.approx(100 * share + 4 * (1 - share))
    result = verdict(outline, "quiz.ppl drop <= 2", perplexities(a=120, b=4), baseline=base)
    assert (result.verdict, result.value) == ("failed", pytest.approx(20 * share))


def test_a_perplexity_too_large_for_a_float_is_saved_and_fails_its_gate(tmp_path):
    metric = Metric("ppl", aggregate="perplexity")
    outline, huge = (
        quiz(task("quiz", 3, metric)),
        recording(metric, lambda k: (-5e3 - number(k), 1)),
    )
    base = saved(tmp_path, outline, recording(metric, lambda key: (-2, 1)))
    assert verdict(outline, "quiz.ppl ratio <= 2 at 95%", huge, baseline=base).verdict == "failed"


MEDIAN = Metric("median", high=None, aggregate="custom")


def test_a_custom_aggregate_gets_the_items_in_order_and_its_failure_fails_the_gate():
    outline, answer = quiz(task("quiz", 12, MEDIAN)), recording(MEDIAN, lambda k: ["n", number(k)])

    def results(aggregator):
        run = start(outline, "quiz.median >= 5")
        run.aggregator = aggregator
        return finish(run, answer)

    [gate] = results(lambda outline, task, name, stats: stats[6][1]).gates
    assert (gate.verdict, gate.value) == ("passed", 6)
    broken = results(lambda *_: math.nan)
    assert broken.gates[0].verdict == "failed"
    assert any("quiz.median is undefined" in note for note in broken.notes)


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ("quiz/a.median drop <= 1", "has no drop"),
        ("quiz/a.median >= 1 at 95%", "has no interval"),
        ("quiz.median >= 1", "one task at a time"),
    ],
)
def test_a_custom_aggregate_takes_a_threshold_alone(gate, message):
    with pytest.raises(UsageError, match=message):
        start(quiz(task("a", 2, MEDIAN), task("b", 2, MEDIAN)), gate)


@pytest.mark.parametrize(
    ("aggregate", "value", "message"),
    [
        ("mean", "0.5", "finite number"),
        ("mean", 2, "runs from 0 to 1"),
        ("perplexity", 12.5, "at most 0"),
        ("perplexity", (-math.inf, 3), "finite log-likelihood"),
        ("f1", (2, 1), "each 0 or 1"),
        ("mcc", 1, "a pair"),
        ("bleu", ("text", None), "the model's text"),
    ],
)
def test_an_unfit_value_is_refused_with_what_is_wanted(aggregate, value, message):
    with pytest.raises(ValueError, match=message):
        check_recorded("m", value, {"m": Metric("m", aggregate=aggregate)})


def test_damaged_stats_are_refused_in_words(tmp_path):
    metric = Metric("f1", aggregate="f1")
    saved(tmp_path, quiz(task("quiz", 2, metric)), recording(metric, lambda key: (1, 1)))
    items = tmp_path / "items.jsonl"
    items.write_text(items.read_text().replace("[1, 0]", '"text"'))
    with pytest.raises(DataError, match="damaged at the f1 of 'quiz-0'"):
        compare_runs(load_run(tmp_path), load_run(tmp_path))


def test_pass_at_k_is_the_unbiased_estimator():
    outline = quiz(1, settings={"samples": 7})
    scores = finish(start(outline), lambda key: key.sample < 2).scores["quiz"]
    for k in range(1, 8):
        expected = 1 - math.comb(5, k) / math.comb(7, k)
        assert scores[f"pass_at_{k}"].value == pytest.approx(expected)
