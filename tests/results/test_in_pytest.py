"""Gates against a baseline, as a user meets them: through pytest, its workers and `merge`."""

import json
import math
import random

import pytest
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.metrics import f1_score

from pytest_edueval.results.loading import load_run
from tests.support.project import MMLU, REPLAY, ROOT, SAMPLE

SIZE = 120
SUITE = f"""
import pytest
from pytest_edueval import Attempt, Benchmark, Item, Metric, Task

METRICS = Metric("accuracy"), Metric("f1", aggregate="f1"), Metric("ppl", aggregate="perplexity")

class Parity(Benchmark):
    name = "parity"
    tasks = (Task("parity", metrics=METRICS),)
    wording: str = "Is {{}} odd?"
    size: int = {SIZE}

    def load(self, task, data):
        return [Item(id=str(n), question=str(n), target=n % 2) for n in range(self.size)]

    async def solve(self, item, model):
        scores = await model.score_options(self.wording.format(item.question), [" no", " yes"])
        return Attempt(scores.logprobs.index(max(scores.logprobs)))

@pytest.mark.evaluate(Parity())
def test_parity(item, attempt, record):
    record(f1=(item.target, attempt.answer), ppl=attempt.logprobs[item.target])
    assert attempt.answer == item.target
"""
KEYS = [n % 2 for n in range(SIZE)]


def rows(noise):
    """A model's log-probabilities of the two options, for more items than the suite has."""
    leads, moves = random.Random(0), random.Random(1)
    for n in range(SIZE + 10):
        lead = leads.gauss(1.5, 2) + moves.gauss(0, noise)
        row = [round(-math.log1p(math.exp(sign * lead)), 3) for sign in (-1, 1)]
        yield row[::-1] if n % 2 else row


def model(project, noise):
    lines = (json.dumps({"id": str(n), "logprobs": row}) for n, row in enumerate(rows(noise)))
    return f"--edueval-model=replay:{project.write(f'{noise}.jsonl', chr(10).join(lines))}"


def computed_directly(noise):
    """Each gate, with the value that it should be judged on."""
    old, new = ([*rows(each)][:SIZE] for each in (0, noise))
    picks = [[row.index(max(row)) for row in side] for side in (old, new)]
    right = [sum(map(int.__eq__, side, KEYS)) for side in picks]
    losses = [-sum(row[key] for row, key in zip(s, KEYS, strict=True)) / SIZE for s in (old, new)]
    kl = entropy(softmax(old, axis=1), softmax(new, axis=1), axis=1).mean()
    return {
        "parity.accuracy ratio >= 0.99": right[1] / right[0],
        "parity.flips <= 0.05": sum(map(int.__ne__, *picks)) / SIZE,
        "parity.kl <= 0.05": kl,
        "parity.f1 drop <= 0.01": f1_score(KEYS, picks[0]) - f1_score(KEYS, picks[1]),
        "parity.ppl ratio <= 1.02": math.exp(losses[1] - losses[0]),
    }


def gates(*texts):
    return [f"--edueval-gate={text}" for text in texts]


@pytest.fixture
def recorded(project):
    """The folder of the baseline's run, which is also exported as `base.json`."""
    project.write("test_parity.py", SUITE)
    folder = project.run("test_parity.py", model(project, 0)).folder
    assert project.edueval("export", folder, "--format=baseline", "--out=base.json")[0] == 0
    return folder


def test_every_way_to_run_gives_the_verdicts_of_a_direct_computation(project, recorded):
    expected = computed_directly(8)
    expected |= {f"{gate} at 95%": value for gate, value in expected.items()}
    command = ["test_parity.py", model(project, 8), *gates(*expected)]
    plain = project.run(*command, f"--edueval-baseline={recorded}")
    found = plain.results["gates"]
    assert (plain.status, plain.verdicts[:5]) == (1, ["failed"] * 5)
    assert plain.verdicts[5:] == ["inconclusive", "failed", "failed", "inconclusive", "failed"]
    assert {each["gate"]: each["value"] for each in found} == pytest.approx(expected)
    assert all(each["low"] < each["value"] < each["high"] for each in found[5:])
    assert {plain.junit[f"gate[{gate}]"] for gate in expected} == {"failure"}

    command.append("--edueval-baseline=base.json")
    on_workers = project.run(*command, "-n2")
    assert (on_workers.results["gates"], on_workers.scores) == (found, plain.scores)

    shards = [project.run(*command, f"--edueval-shard={n}/2").folder for n in (2, 1)]
    assert project.edueval("merge", *shards, "--out=whole")[0] == 1
    merged = json.loads((project.path / "whole" / "results.json").read_text())
    assert (merged["gates"], merged["scores"]) == (found, plain.scores)


def test_a_changed_setting_and_new_items_are_compared_only_when_allowed(project, recorded):
    changes = ["--edueval-set=parity.wording=Odd? {}", f"--edueval-set=parity.size={SIZE + 10}"]
    expected = computed_directly(8)
    command = ["test_parity.py", model(project, 8), "--edueval-baseline=base.json", *changes]
    command += gates(*expected)
    refused = project.run(*command)
    assert refused.status == 4
    assert "--edueval-baseline-allow=wording" in refused.text
    allowed = [f"--edueval-baseline-allow={key}" for key in ("wording", "size", "items")]
    found = project.run(*command, *allowed).results["gates"]
    assert {each["gate"]: each["value"] for each in found} == pytest.approx(expected)
    for each in found:
        assert "parity.wording" in each["reason"]
        assert "10 new or changed, and left out" in each["reason"]


def test_a_subset_is_complete_against_a_baseline_of_all_items(project, recorded):
    command = ["test_parity.py", model(project, 0), "--edueval-baseline=base.json"]
    command += [*gates(*computed_directly(0)), "--edueval-require-complete"]
    ran = project.run(*command, "--edueval-set=parity.subset=30")
    assert (ran.status, set(ran.verdicts), len(ran.lines)) == (0, {"passed"}, 30)
    assert set(project.run(*command, "--edueval-limit=30").verdicts) == {"failed"}


def test_costs_are_gated_against_an_export_and_never_read_from_the_cache(project, monkeypatch):
    body = """
        await asyncio.sleep(float(os.environ.get("DELAY", 0)))
        return Reply(str(n), output_tokens=int(os.environ.get("TOKENS", 4)))
    """
    project.script(body, fingerprint="weights")
    costs = '["numbers.seconds drop <= 0.001", "numbers.output_tokens ratio <= 1.1"]'
    project.configure(f'baseline = "base.json"\ngates = {costs}')
    folder = project.run("test_numbers.py", "--edueval-no-gates").folder
    project.edueval("export", folder, "--format=baseline", "--out=base.json")
    monkeypatch.setenv("DELAY", "0.1")
    monkeypatch.setenv("TOKENS", "6")
    ran = project.run("test_numbers.py")
    assert (ran.verdicts[1], ran.results["gates"][1]["value"]) == ("failed", 1.5)
    before = load_run(folder).scores["numbers"]["seconds"].value
    assert ran.results["gates"][0]["baseline"] == pytest.approx(before)
    assert ran.scores["numbers"]["seconds"]["value"] >= 0.09
    assert len(project.asked) == 20


def test_a_baseline_of_0_1_serves_the_gates_that_it_has_the_data_for(project):
    command = [MMLU, SAMPLE, REPLAY, f"--edueval-baseline={ROOT}/tests/released/0.1/mmlu.json"]
    ran = project.run(*command, *gates("mmlu.accuracy ratio >= 1", "mmlu.flips <= 0.2 at 95%"))
    assert (ran.status, [each["value"] for each in ran.results["gates"]]) == (0, [1, 0])
    refused = project.run(*command, *gates("mmlu.kl <= 0.05"))
    assert refused.status == 4
    assert "no log-probabilities of options" in refused.text
