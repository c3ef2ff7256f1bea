"""Tasks of lm-evaluation-harness, in lm-eval and here: whole commands, one after the other.

Both get the same items, model and dtype, and neither has a cache of answers. Their answers are
compared too. A command for one short item gives each side's start-up, and the last column is the
ratio without it, which is what a longer run tends to.
"""

import argparse
import json
import math
import random
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from commands import PYTEST, ROOT, Cost, measure

sys.path.insert(0, str(ROOT))
from pytest_edueval.benchmarks._harness.building import SEED
from pytest_edueval.benchmarks._harness.index import tasks_folder
from pytest_edueval.data.tables import read_records


@dataclass(frozen=True)
class Work:
    """One row of the table, sized for a small model on two cores."""

    task: str
    items: int
    aim: float
    shots: int | None = None
    max_tokens: int | None = None
    same_examples: bool = False

    @property
    def batch_sizes(self) -> tuple[int, ...]:
        """Those that lm-eval tries. On a CPU in float32, it scores texts fastest one at a time."""
        return (4, 16) if self.max_tokens else (1,)


WORK = {
    "arc": Work("arc_challenge", 8, 3, shots=25),
    "hellaswag": Work("hellaswag", 8, 3, shots=10),
    "mmlu_pro": Work("mmlu_pro_health", 12, 3, shots=5, max_tokens=64),
    "truthfulqa": Work("truthfulqa_mc1", 56, 10),
    "arc_same": Work("arc_challenge", 24, 20, shots=25, same_examples=True),
    "gsm8k": Work("gsm8k", 8, 1.5, shots=5, max_tokens=256),
    "wikitext": Work("wikitext", 6, 1),
    "boolq": Work("boolq", 50, 1),
}
START_UP = Work("boolq", 1, 1)
OFFLINE = {"HF_DATASETS_OFFLINE": "1", "HF_HUB_OFFLINE": "1"}


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=lambda path: Path(path).resolve(), metavar="DATA", help="as --edueval-data")
    add("--rows", nargs="+", choices=WORK, default=list(WORK))
    add("--scale", type=float, default=1, help="multiplies each row's number of items")
    add("--batch-sizes", nargs="+", help="lm-eval runs once with each; on a GPU, name several")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="downloaded, or a full path")
    add("--dtype", default="float32")
    add("--device", default="cpu")
    return parser.parse_args()


def run_ours(work: Work, items: int, args: argparse.Namespace, folder: Path) -> Cost:
    settings = {
        "first": items,
        "shots": work.shots,
        "max_tokens": work.max_tokens,
        "same_examples": work.same_examples or None,
    }
    shutil.rmtree(folder / "ours", ignore_errors=True)
    command = [
        *PYTEST,
        f"--edueval-task={work.task}",
        *(f"--edueval-set=*.{k}={json.dumps(v)}" for k, v in settings.items() if v is not None),
        f"--edueval-model=hf:{args.model}",
        f"--edueval-model-arg=dtype={args.dtype}",
        f"--edueval-model-arg=device={args.device}",
        "--edueval-no-cache",
        "--edueval-out=ours",
    ]
    return measure(command, folder, OFFLINE)


def run_theirs(work: Work, items: int, size: object, args: argparse.Namespace, folder: Path):
    task = write_with_same_examples(work, folder) if work.same_examples else work.task
    shutil.rmtree(folder / "theirs", ignore_errors=True)
    command = [
        *(sys.executable, "-m", "lm_eval", "--model=hf", f"--tasks={task}", f"--limit={items}"),
        f"--model_args=pretrained={args.model},dtype={args.dtype}",
        *([f"--num_fewshot={work.shots}"] if work.shots else []),
        *([f"--gen_kwargs=max_gen_toks={work.max_tokens}"] if work.max_tokens else []),
        *(f"--device={args.device}", f"--batch_size={size}"),
        *("--log_samples", "--output_path=theirs"),
    ]
    return measure(command, folder, OFFLINE)


def write_with_same_examples(work: Work, folder: Path) -> Path:
    """ARC-Challenge, in which every item has the examples that lm-eval draws for the first."""
    [train] = (folder / "allenai/ai2_arc/ARC-Challenge").glob("train*")
    examples = random.Random(SEED).sample([row for _, row in read_records(train)], work.shots)
    task = {
        "include": str(tasks_folder() / "arc/arc_challenge.yaml"),
        "task": "arc_challenge_same",
        "training_split": None,
        "fewshot_config": {"sampler": "first_n", "samples": examples},
    }
    path = folder / "same.yaml"
    path.write_text(json.dumps(task))  # JSON is YAML
    return path


def agreement(folder: Path) -> str:
    """How the answers of the last two commands compare."""
    [log] = folder.glob("theirs/**/samples_*.jsonl")
    theirs = {sample["doc_id"]: sample["resps"] for _, sample in read_records(log)}
    lines = [line for _, line in read_records(folder / "ours/items.jsonl")]
    pairs = [(line, theirs[int(line["id"].rpartition("-")[2])]) for line in lines]
    if "logprobs" not in lines[0]:
        same = sum(line["output"] == responses[0][0] for line, responses in pairs)
        return f"{same} of {len(lines)} replies are the same"
    gap = max(
        abs(ours - float(response[0] if isinstance(response, list) else response))
        for line, responses in pairs
        for ours, [response] in zip(line["logprobs"], responses, strict=True)
    )
    return f"log-likelihoods within {gap:.1e}"


def main() -> None:
    args = read_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # Both then find the data sets' folders in the place of the Hub's.
        for owner in (args.data / "hub").iterdir():
            (folder / owner.name).symlink_to(owner)
        run_ours(START_UP, 1, args, folder)  # indexes the tasks, and reads the libraries once
        our_start = run_ours(START_UP, 1, args, folder)
        their_start = run_theirs(START_UP, 1, 1, args, folder)
        print(f"start-up: {our_start} here; {their_start} in lm-eval", flush=True)
        for name in args.rows:
            work = WORK[name]
            items = math.ceil(work.items * args.scale)
            ours = run_ours(work, items, args, folder)
            print(f"{name}, {items} items\n  here: {ours}", flush=True)
            best = math.inf
            for size in args.batch_sizes or work.batch_sizes:
                theirs = run_theirs(work, items, size, args, folder)
                print(f"  lm-eval, batch size {size}: {theirs}; {agreement(folder)}", flush=True)
                best = min(best, theirs.seconds)
            our_work = ours.seconds - our_start.seconds
            net = (best - their_start.seconds) / our_work if our_work > 0 else math.nan
            print(
                f"  {best / ours.seconds:.1f} times as fast, and {net:.1f} without start-up. "
                f"The aim is {work.aim:g}.",
                flush=True,
            )


if __name__ == "__main__":
    main()
