"""The benchmark `text` and `edueval drift`, against sums over a tiny model's whole vocabulary."""

import json
import math
import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from pytest_edueval.benchmarks._text import Reference
from pytest_edueval.benchmarks._text.reference import RECORDING
from pytest_edueval.core import background
from pytest_edueval.core.distributions import pack, unpack
from pytest_edueval.core.model import Model
from pytest_edueval.engines import hf
from tests.support.models import byte_tokenizer, save_checkpoint, tiny_model, word_tokenizer

WORDS = ["the", "a", "kettle", "boils", "river", "slowly", "under", "stone", "bridge", "熊", "Bär"]
DOCUMENTS = [" ".join(random.Random(n).choices(WORDS, k=12 + n)) for n in range(20)]
TEXT = "--edueval-text=docs.jsonl"


def noisy(share):
    model = tiny_model(initializer_range=0.3)
    torch.manual_seed(1)
    with torch.no_grad():
        for weight in model.parameters():
            weight += share * weight.std() * torch.randn_like(weight)
    return model


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("twins")
    save_checkpoint(folder / "base", noisy(0))
    save_checkpoint(folder / "near", noisy(0.002))
    save_checkpoint(folder / "far", noisy(0.1))
    save_checkpoint(folder / "other", noisy(0), word_tokenizer(WORDS))
    return folder


@pytest.fixture
def score(project, models):
    project.write("docs.jsonl", "\n".join(json.dumps({"text": each}) for each in DOCUMENTS))
    return lambda name, *more: project.run(f"--edueval-model=hf:{models / name}", *more)


def directly(documents, candidate, window=10**6):
    """The candidate's perplexity, and its KL from the base and agreement with it."""
    tokenizer, twins, rows = byte_tokenizer(), (noisy(0), candidate), []
    start = tokenizer.bos_token_id if tokenizer.bos_token else tokenizer.eos_token_id
    for document in documents:
        ids = [start, *tokenizer.encode(document, add_special_tokens=False)]
        for first in range(1, len(ids), window):
            end = min(first + window, len(ids))
            seen = torch.tensor([ids[max(0, end - window - 1) : end - 1]])
            with torch.no_grad():
                p, q = (m(seen).logits[0, first - end :].double().log_softmax(-1) for m in twins)
            own = q[range(end - first), ids[first:end]]
            rows.append(torch.stack([own, (p.exp() * (p - q)).sum(1), p.argmax(1) == q.argmax(1)]))
    logprob, kl, agreement = torch.cat(rows, dim=1).mean(1).tolist()
    return math.exp(-logprob), kl, agreement


def values(ran):
    return [ran.scores["text"][name]["value"] for name in ("perplexity", "kl", "top1_agreement")]


def test_the_scores_equal_a_direct_computation_from_a_run_and_from_its_export(project, score):
    base = score("base", TEXT)
    assert (base.status, "kl" in base.scores["text"]) == (0, False)
    assert project.edueval("export", base.folder, "--format=baseline", "--out=b.json")[0] == 0
    exported = (project.path / "b.json").read_text()
    tokens = sum(line["scores"]["tokens"] for line in base.lines)
    assert len(exported) < 200 * tokens
    assert "kettle" not in exported

    gates = ("text.kl <= 0.01", "text.top1_agreement >= 0.95", "text.perplexity ratio <= 1.02")
    gates = [f"--edueval-gate={gate}" for gate in gates]
    far = score("far", TEXT, f"--edueval-baseline={base.folder}", *gates[:2])
    assert (far.status, far.verdicts) == (1, ["failed", "failed"])
    perplexity, kl, agreement = directly(DOCUMENTS, noisy(0.1))
    assert values(far) == [
        pytest.approx(perplexity, rel=1e-5),
        pytest.approx(kl, rel=0.03),
        pytest.approx(agreement),
    ]
    assert far.scores["text"]["kl"]["low"] < kl < far.scores["text"]["kl"]["high"]
    assert values(score("far", TEXT, "--edueval-baseline=b.json")) == pytest.approx(values(far))
    near = score("near", TEXT, "--edueval-baseline=b.json", *gates, "--edueval-require-complete")
    assert (near.status, near.verdicts) == (0, ["passed"] * 3)


def test_one_long_document_is_scored_in_windows_and_still_has_intervals(project, score):
    whole = "\n".join(DOCUMENTS)
    project.write("long.txt", whole)
    text = ("--edueval-text=long.txt", "--edueval-set=text.window=100")
    base = score("base", *text)
    gates = ("text.kl <= 9 at 95%", "text.perplexity ratio <= 9 at 95%")
    far = score(
        "far", *text, f"--edueval-baseline={base.folder}", *(f"--edueval-gate={g}" for g in gates)
    )
    perplexity, kl, _ = directly([whole], noisy(0.1), window=100)
    assert values(far)[:2] == [pytest.approx(perplexity, rel=1e-5), pytest.approx(kl, rel=0.03)]
    bits = math.log2(perplexity) * far.lines[0]["scores"]["tokens"] / len(whole.encode())
    assert far.scores["text"]["bits_per_byte"]["value"] == pytest.approx(bits)
    assert (far.scores["text"]["n"], far.verdicts) == (1, ["passed", "passed"])


def test_shards_keep_the_distributions_and_measure_the_same_kl(project, score):
    def merged(name, *more):
        parts = [score(name, TEXT, f"--edueval-shard={n}/2", *more).folder for n in (1, 2)]
        return project.edueval("merge", *parts, f"--out={name}-run")

    assert merged("base")[0] == 0
    status, text = merged("far", "--edueval-baseline=base-run", "--edueval-gate=text.kl <= 0.01")
    assert (status, "gate failed: text.kl <= 0.01" in text) == (1, True)
    whole = score("far", TEXT, "--edueval-baseline=base-run").scores["text"]["kl"]["value"]
    scores = json.loads((project.path / "far-run/results.json").read_text())["scores"]
    assert scores["text"]["kl"]["value"] == pytest.approx(whole)


def test_a_suites_test_need_not_record(project, score):
    suite = """
        import pytest
        from pytest_edueval.benchmarks import text

        @pytest.mark.evaluate(text("docs.jsonl", name="prose"))
        def test_prose(attempt):
            pass
    """
    ran = score(
        "base", project.write("test_prose.py", suite), "--edueval-gate=prose.perplexity >= 1"
    )
    assert (ran.status, set(ran.outcomes.values())) == (0, {"scored"})


def test_what_cannot_be_compared_is_a_usage_error(project, score):
    baseline, kl = f"--edueval-baseline={score('base', TEXT).folder}", "--edueval-gate=text.kl <= 1"
    refused = [
        (score("base", TEXT, kl), "needs a baseline"),
        (score("other", TEXT, baseline, kl), "different tokenizers"),
        (
            score("near", TEXT, f"--edueval-baseline={score('far', TEXT, baseline).folder}", kl),
            "kept no distributions",
        ),
    ]
    assert [(ran.status, reason in ran.text) for ran, reason in refused] == [(4, True)] * 3
    per_byte = score("other", TEXT, baseline, "--edueval-gate=text.bits_per_byte ratio <= 9")
    assert per_byte.verdicts == ["passed"]


def test_tokens_that_an_engine_cannot_read_give_a_lower_bound():
    def read(model, query):
        model = Model(hf(model, byte_tokenizer()))
        return background.wait_for(
            model.score_text("", DOCUMENTS[5], rolling=True, query=query)
        ).distributions

    reference = Reference.parse(Reference.of(read(noisy(0), RECORDING), None).saved)
    whole = read(noisy(0.1), reference.query())
    logprobs = unpack(whole.logprobs)
    logprobs[:, 15:] = np.nan
    exact, bound = reference.drift(whole), reference.drift(replace(whole, logprobs=pack(logprobs)))
    assert (exact.is_lower_bound, bound.is_lower_bound) == (False, True)
    assert (bound.kl <= exact.kl + 1e-6).all()
    assert bound.kl.mean() > 0.2 * exact.kl.mean()
    assert reference.drift(read(noisy(0), reference.query())).kl.max() < 1e-4


def test_drift_is_the_whole_check_and_keeps_the_base_for_the_next(project, score, models):
    project.configure('gates = ["mmlu.accuracy >= 1"]\nmodel_args = { nonsense = 1 }')

    def drift(name, *more):
        specs = (f"hf:{models / each}" for each in ("base", name))
        return project.edueval("drift", *specs, "--text=docs.jsonl", "--html=d.html", *more)

    status, text = drift("far", "--gate=text.kl <= 0.01")
    assert status == 1
    for part in (
        "KL, nats",
        "top-1 agreement",
        "perplexity ratio",
        "8 to 31",
        "text before",
        "q4_K_M",
    ):
        assert part in text
    assert "came from the cache" not in text
    status, text = drift("near", "--gate=text.kl <= 0.01")
    assert (status, "20 of 20 came from the cache" in text) == (0, True)
    assert "text.kl" in (project.path / "d.html").read_text()

    for name, gate, reason in [("other", "kl", "different tokenizers"), ("far", "lk", "'lk'")]:
        status, text = drift(name, f"--gate=text.{gate} <= 0.01")
        assert (status, reason in text, "scoring" in text) == (4, True, False)
    assert "refused" in (project.path / "d.html").read_text()
