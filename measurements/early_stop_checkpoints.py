"""Early stop on a real model: against a copy with damaged weights, and against a sound copy.

SmolLM2-135M-Instruct picks MMLU's letters at chance, so no damage could lower that score. Here it
gets 600 short questions as cloze instead, where it is well above chance: the likeliest
option's text, per character, is its answer. No run has a cache of answers.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from commands import PYTEST
from transformers import AutoModelForCausalLM, AutoTokenizer

GATE = "cloze.accuracy drop <= 0.02"
SUITE = """
import pytest
from pytest_edueval import Attempt, Benchmark
from pytest_edueval.benchmarks import mmlu

class Cloze(Benchmark):
    name = "cloze"
    tasks = ("marketing", "miscellaneous")

    def load(self, task, data):
        return mmlu(shots=0).load(task, data)

    async def solve(self, item, model):
        options = [f" {option}" for option in item.options]
        scores = await model.score_options(f"Question: {item.question}\\nAnswer:", options)
        means = [logprob / len(text) for logprob, text in zip(scores.logprobs, options)]
        return Attempt("ABCD"[means.index(max(means))])

@pytest.mark.evaluate(Cloze())
def test_cloze(item, attempt):
    assert attempt.answer == item.target
"""
CONFTEST = """
def pytest_collection_modifyitems(items):
    del items[600:]
"""


def save_copy(name: str, folder: Path, noise: float) -> Path:
    """Each matrix of the layers gets Gaussian noise, as a share of its own standard deviation."""
    model = AutoModelForCausalLM.from_pretrained(name)
    torch.manual_seed(0)
    with torch.no_grad():
        for key, weight in model.named_parameters():
            if noise and weight.ndim == 2 and "embed" not in key:
                weight += noise * weight.std() * torch.randn_like(weight)
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    return folder


def run(work: Path, label: str, model: str | Path, data: Path, *more: str) -> None:
    options = [f"--edueval-model=hf:{model}", "--edueval-model-arg=dtype=float32"]
    options += [f"--edueval-data={data}", f"--edueval-out={label}", *more]
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(
        [*PYTEST, "test_cloze.py", *options],
        cwd=work,
        env=os.environ | {"EDUEVAL_HOME": str(work / f"{label}-home")},
        capture_output=True,
        text=True,
    )
    seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
    if done.returncode not in (0, 1):
        raise SystemExit(done.stdout + done.stderr)
    results = json.loads((work / label / "results.json").read_text())
    scores = results["scores"]["cloze"]
    print(
        f"{label}: {scores['n']:,} items, accuracy {scores['accuracy']['value']:.3f}, "
        f"{seconds:.0f} s ({cpu:.0f} CPU s), exit status {done.returncode}",
        flush=True,
    )
    for gate in results["gates"]:
        print(f"  {gate['verdict']}: {gate['reason']}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("EDUEVAL_TEST_DATA"))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--noise", type=float, default=0.3)
    options = parser.parse_args()
    if options.data is None:
        parser.error("name the folder that holds mmlu/ with --data")
    data = options.data.resolve()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "test_cloze.py").write_text(SUITE)
        (work / "conftest.py").write_text(CONFTEST)
        run(work, "baseline", options.model, data)
        gated = ("--edueval-baseline=baseline", f"--edueval-gate={GATE}", "--edueval-early-stop")
        for label, noise in (("damaged", options.noise), ("sound", 0.0)):
            run(
                work,
                label,
                save_copy(options.model, work / f"{label}-weights", noise),
                data,
                *gated,
            )


if __name__ == "__main__":
    main()
