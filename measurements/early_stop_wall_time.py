"""The wall time of an early verdict on an unchanged model, beside lm-eval's for all of MMLU.

Ours is the whole command. lm-eval's is its rate on a seeded sample of the same five-shot prompts,
scaled to all of them by their length, and without its start-up.

A real baseline takes the model most of an hour on a CPU; pass one as --baseline. Without it, the
baseline gives each prompt one of the rows of log-probabilities that SmolLM2 gave on a sample of
MMLU. The timed run then computes every prompt in full, and reports that prompt's row.
"""

import argparse
import json
import os
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from commands import PYTEST, ROOT, measure

from pytest_edueval.benchmarks import mmlu
from pytest_edueval.benchmarks._mmlu.prompts import Row, plain_prompt

GATE = "mmlu.accuracy drop <= 0.02"
CONFTEST = """
import json, os, zlib
from pytest_edueval import OptionScores
from pytest_edueval.engines.huggingface.engine import HfEngine

ROWS = [json.loads(line)["logprobs"] for line in open(os.environ["ROWS"])]
compute = HfEngine.score_options

async def score_options(engine, request):
    if os.environ.get("COMPUTE"):
        await compute(engine, request)
    return OptionScores(tuple(ROWS[zlib.crc32(request.prompt.encode()) % len(ROWS)]))

HfEngine.score_options = score_options
"""


def time_ours(options: argparse.Namespace, folder: Path) -> float:
    shutil.copy(ROOT / "suites" / "test_mmlu.py", folder)
    command = [*PYTEST, "test_mmlu.py", f"--edueval-model=hf:{options.model}"]
    command += ["--edueval-model-arg=dtype=float32", "--edueval-model-arg=device=cpu"]
    command += [f"--edueval-data={options.data}", "--edueval-no-cache"]
    rows = options.data / "mmlu" / "smollm2_135m_reference.jsonl"
    env = {"EDUEVAL_HOME": str(folder / "home"), "ROWS": str(rows)}
    baseline = options.baseline or folder / "baseline.json"
    if not options.baseline:
        (folder / "conftest.py").write_text(CONFTEST)
        measure([*command, "--edueval-out=base"], folder, env)
        export = [Path(sys.executable).with_name("edueval"), "export", "base", "--format=baseline"]
        measure([*export, f"--out={baseline}"], folder, env)
    command += [f"--edueval-baseline={baseline}", f"--edueval-gate={GATE}", "--edueval-early-stop"]
    command += [f"--edueval-seed={options.seed}", "--edueval-out=run"]
    cost = measure(command, folder, env | {"COMPUTE": "1"})
    results = json.loads((folder / "run" / "results.json").read_text())
    print(f"pytest-edueval: {cost}, {results['computed_tokens']:,} tokens")
    print(f"  {results['gates'][0]['verdict']}: {results['gates'][0]['reason']}", flush=True)
    return cost.seconds


def time_lm_eval(options: argparse.Namespace) -> float:
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    prompts = []
    for task in mmlu().declare_tasks(options.data):
        for item in mmlu().load(task.name, options.data):
            row = Row(item.question, item.options, item.target)
            prompts.append(plain_prompt("harness", task.name, item.meta["examples"], row))
    # Evenly spaced by length, so that the sample has its share of long prompts.
    step = len(prompts) // options.peer_items
    sample = sorted(prompts, key=len)[random.Random(options.seed).randrange(step) :: step]
    model = HFLM(options.model, dtype="float32", device="cpu", batch_size=options.peer_batch_size)
    requests = [
        Instance("loglikelihood", {}, (prompt, f" {letter}"), number)
        for prompt in sample
        for number, letter in enumerate("ABCD")
    ]
    model.loglikelihood(requests[:4], disable_tqdm=True)
    start = time.perf_counter()
    model.loglikelihood(requests, disable_tqdm=True)
    seconds = time.perf_counter() - start
    whole = seconds * sum(map(len, prompts)) / sum(map(len, sample))
    print(
        f"lm-eval: {seconds:.1f} s for {len(sample)} items, so {whole:,.0f} s for {len(prompts):,}"
    )
    return whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("EDUEVAL_TEST_DATA"))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--baseline", type=lambda path: Path(path).resolve())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peer-items", type=int, default=40)
    parser.add_argument("--peer-batch-size", type=int, default=1)
    options = parser.parse_args()
    if options.data is None:
        parser.error("name the folder that holds mmlu/ with --data")
    options.data = options.data.resolve()
    with tempfile.TemporaryDirectory() as folder:
        ours = time_ours(options, Path(folder))
    print(f"the verdict comes {time_lm_eval(options) / ours:.0f} times as soon")


if __name__ == "__main__":
    main()
