"""A task of lm-evaluation-harness on the `vllm` engine, beside lm-eval's own vLLM back end.

Both are whole commands, with the same settings for vLLM and no cache. With several limits, it also
prints the time that each further item takes, which leaves start-up out. Download the model first.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from commands import PYTEST, Cost, measure

OFFLINE = {"HF_DATASETS_OFFLINE": "1"}
Run = tuple[Cost, list[float]]


def our_command(args: argparse.Namespace, limit: int) -> list[str]:
    return [
        *PYTEST,
        f"--edueval-task={args.task}",
        f"--edueval-set={args.task}.shots={args.shots}",
        f"--edueval-set={args.task}.first={limit}",
        f"--edueval-model=vllm:{args.model}",
        *(f"--edueval-model-arg={setting}" for setting in args.vllm_arg),
        f"--edueval-data={args.data.resolve()}",
        "--edueval-out=ours",
        "--edueval-no-cache",
    ]


def run_ours(args: argparse.Namespace, limit: int, folder: Path) -> Run:
    cost = measure(our_command(args, limit), folder, OFFLINE)
    tokens = json.loads((folder / "ours/results.json").read_text())["computed_tokens"]
    print(f"{limit} items, ours: {cost}, {tokens:,} tokens computed", flush=True)
    lines = read_lines(folder / "ours/items.jsonl")
    lines.sort(key=lambda line: int(line["id"].rpartition("-")[2]))
    return cost, [logprob for line in lines for logprob in line["logprobs"]]


def run_theirs(args: argparse.Namespace, limit: int, folder: Path) -> Run:
    # lm-eval finds a data set at its Hub name, relative to the folder that it runs in.
    for owner in (args.data / "hub").resolve().glob("*"):
        (folder / owner.name).symlink_to(owner)
    command = [
        *(sys.executable, "-m", "lm_eval", "--model=vllm", "--batch_size=auto", "--log_samples"),
        f"--model_args={','.join([f'pretrained={args.model}', *args.vllm_arg])}",
        f"--tasks={args.task}",
        f"--num_fewshot={args.shots}",
        f"--limit={limit}",
        "--output_path=theirs",
    ]
    cost = measure(command, folder, OFFLINE)
    print(f"{limit} items, lm-eval: {cost}", flush=True)
    [samples] = folder.glob("theirs/*/samples_*.jsonl")
    lines = sorted(read_lines(samples), key=lambda line: line["doc_id"])
    return cost, [float(answer[0]) for line in lines for answer in line["filtered_resps"]]


def read_lines(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as file:
        return list(map(json.loads, file))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="as for --edueval-data")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--task", default="hellaswag")
    parser.add_argument("--shots", type=int, default=10)
    parser.add_argument("--limits", type=int, nargs="+", default=[40])
    parser.add_argument("--vllm-arg", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()

    # The first use indexes lm-eval's tasks, which would make further items seem cheaper.
    with tempfile.TemporaryDirectory() as scratch:
        measure([*our_command(args, 1), "--collect-only"], Path(scratch), OFFLINE)

    seconds = []
    for limit in args.limits:
        with tempfile.TemporaryDirectory() as scratch:
            ours, our_scores = run_ours(args, limit, Path(scratch))
            theirs, their_scores = run_theirs(args, limit, Path(scratch))
        gaps = [abs(a - b) for a, b in zip(our_scores, their_scores, strict=True)]
        print(
            f"{theirs.seconds / ours.seconds:.2f} times as fast. Log-likelihoods differ by "
            f"{statistics.fmean(gaps):.2g} on average, and by at most {max(gaps):.2g}."
        )
        seconds.append((ours.seconds, theirs.seconds))
    if len(args.limits) > 1:
        items = args.limits[-1] - args.limits[0]
        our_rate, their_rate = ((side[-1] - side[0]) / items for side in zip(*seconds, strict=True))
        print(
            f"Each further item takes {our_rate:.2f} s against {their_rate:.2f} s: "
            f"{their_rate / our_rate:.2f} times as fast."
        )


if __name__ == "__main__":
    main()
