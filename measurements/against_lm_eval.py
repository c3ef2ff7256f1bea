"""Five-shot MMLU or GSM here and in lm-evaluation-harness: whole commands, one after the other.

Both get the same items, model, dtype and device, and neither has a cache of answers. Install
lm-eval in an environment of its own, with the same torch, and pass its `lm_eval` program.
Peak memory is that of a command's largest process.

With --peer-every N, lm-eval answers every Nth item only, and its time for all is an estimate: the
time that its progress bar shows is scaled by the prompts' length, and the rest is counted once.
"""

import argparse
import math
import re
import shutil
import sys
import tempfile
from pathlib import Path

import lm_eval_tasks
from commands import PYTEST, ROOT, Cost, measure

SUBJECTS = ["astronomy", "college_mathematics", "high_school_computer_science", "us_foreign_policy"]


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("work", choices=["mmlu", "gsm"])
    add("--data", type=lambda path: Path(path).resolve(), required=True, help="as --edueval-data")
    add("--lm-eval", type=program, default="lm_eval", help="the lm_eval program")
    add("--python", type=program, default=sys.executable, help="the Python that runs our side")
    add("--engine", choices=["hf", "vllm"], default="hf")
    add("--model", type=model_name, default="HuggingFaceTB/SmolLM2-135M-Instruct")
    add("--dtype", default="float32")
    add("--device", default="cpu")
    add("--model-arg", action="append", default=[], metavar="KEY=VALUE", help="for both engines")
    add("--items", type=int, help="a seeded sample of this many; default: all")
    add("--subjects", nargs="*", default=SUBJECTS, help="of MMLU; with none named, all 57")
    add("--max-tokens", type=int, default=256, help="of a GSM reply")
    add("--peer-batch-sizes", nargs="*", default=["1"], help="lm-eval runs once with each")
    add("--peer-every", type=int, default=1, metavar="N", help="of MMLU's items; see above")
    return parser.parse_args()


def program(name: str) -> str:
    if found := shutil.which(name):
        return str(Path(found).absolute())
    raise argparse.ArgumentTypeError(f"there is no program {name}")


def model_name(name: str) -> str:
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def engine_settings(args: argparse.Namespace) -> list[str]:
    return [f"dtype={args.dtype}", *args.model_arg]


def run_ours(args: argparse.Namespace, folder: Path) -> Cost:
    if args.work == "mmlu":
        scopes = (f"--edueval-select=mmlu/{subject}" for subject in args.subjects)
        work = [ROOT / "suites/test_mmlu.py", *scopes]
    else:
        limit = f"--edueval-set=gsm.max_tokens={args.max_tokens}"
        work = [ROOT / "suites/test_zeroeval.py", "--edueval-select=gsm", limit]
    device = [f"device={args.device}"] if args.engine == "hf" else []
    command = [
        args.python,
        *PYTEST[1:],
        *work,
        *([f"--edueval-limit={args.items}"] if args.items else []),
        f"--edueval-model={args.engine}:{args.model}",
        *(f"--edueval-model-arg={each}" for each in engine_settings(args) + device),
        f"--edueval-data={args.data}",
        "--edueval-no-cache",
        "--edueval-out=ours",
    ]
    # A home of its own, so that a local checkpoint is hashed as a new one would be.
    return measure(command, folder, {"EDUEVAL_HOME": str(folder / "home")})


def run_peer(args: argparse.Namespace, task: list[str], size: str, folder: Path) -> Cost:
    command = [
        args.lm_eval,
        f"--model={args.engine}",
        f"--model_args={','.join([f'pretrained={args.model}', *engine_settings(args)])}",
        *task,
        f"--include_path={folder}",
        f"--device={args.device}",
        f"--batch_size={size}",
        "--log_samples",
        f"--output_path=peer-{size}",
    ]
    return measure(command, folder, {"HF_DATASETS_CACHE": str(folder / "datasets")})


def estimate(peer: Cost, log: str, share: float) -> float:
    """lm-eval's seconds for all items, from a run on a `share` of their text."""
    minutes, seconds = re.findall(r"Running \w+ requests: 100%[^\[]*\[(\d+):(\d+)<", log)[-1]
    return peer.seconds + (60 * int(minutes) + int(seconds)) * (1 / share - 1)


def text_length(lines: list[dict]) -> int:
    return sum(len(line["prompt"]) for line in lines)


def agreement(lines: list[dict], theirs: dict[str, list]) -> str:
    if "logprobs" not in lines[0]:
        same = sum(line["output"].strip() == theirs[line["id"]][0].strip() for line in lines)
        return f"{same} of {len(lines)} replies are the same"
    gap = max(
        abs(mine - float(other[0]))
        for line in lines
        for mine, other in zip(line["logprobs"], theirs[line["id"]], strict=True)
    )
    return f"log-probabilities differ by at most {gap:.1e}"


def compare(args: argparse.Namespace, ours: Cost, lines: list[dict], folder: Path) -> None:
    if args.work == "mmlu":
        asked = lines[:: args.peer_every]
        task = lm_eval_tasks.write_mmlu(asked, args.data, folder)
    else:
        asked = lines
        task = lm_eval_tasks.write_generation(asked, args.max_tokens, folder)
    best = math.inf
    for size in args.peer_batch_sizes:
        peer = run_peer(args, task, size, folder)
        theirs = dict(lm_eval_tasks.answers(folder / f"peer-{size}"))
        print(f"lm-eval, {len(asked)} items, batch size {size}: {peer}")
        print(f"  {agreement(asked, theirs)}")
        seconds = peer.seconds
        if len(asked) < len(lines):
            log = (folder / "command.log").read_text()
            seconds = estimate(peer, log, text_length(asked) / text_length(lines))
            print(f"  an estimated {seconds:.0f} s for all items")
        print(f"  {seconds / ours.seconds:.1f} times as fast", flush=True)
        best = min(best, seconds)
    print(f"against lm-eval at its best batch size: {best / ours.seconds:.1f} times as fast")


def main() -> None:
    args = read_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours = run_ours(args, folder)
        lines = lm_eval_tasks.read_lines(folder / "ours/items.jsonl")
        what = f"{len(lines)} {args.work} items, {args.engine}, {args.dtype}"
        print(f"pytest-edueval, {what}: {ours}", flush=True)
        if args.peer_batch_sizes:
            compare(args, ours, lines, folder)
    # Imported last: a command's peak memory would include what this process held when it began.
    from compute_floor import describe_floor

    print(describe_floor(lines, args.model, args.dtype, args.device))


if __name__ == "__main__":
    main()
