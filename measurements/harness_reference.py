"""Make lm-evaluation-harness's reference runs again here, and compare everything.

DATA holds `hub/`, and `lm-eval-reference/` with lm-eval's prompts, answers and scores. Each run is
a whole command without a cache. It is made in one process, on two workers, as two merged shards, or
as both: two merged shards with two workers each.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from commands import PYTEST, ROOT, measure

sys.path.insert(0, str(ROOT))
from tests.support.harness import Reference, saved_references

EDUEVAL = [sys.executable, "-c", "from pytest_edueval.cli.main import main; exit(main())"]


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=lambda path: Path(path).resolve(), metavar="DATA")
    add("--runs", nargs="+", help="default: all")
    add("--ways", nargs="+", choices=["serial", "workers", "shards", "both"], default=["serial"])
    add("--model", default="hf:HuggingFaceTB/SmolLM2-135M-Instruct")
    add("--replay", action="store_true", help="take lm-eval's answers, and check the rest")
    return parser.parse_args()


def run(reference: Reference, way: str, replay: bool, args: argparse.Namespace, folder: Path):
    command = [*PYTEST, *reference.options(), f"--edueval-data={args.data}", "--edueval-no-cache"]
    if replay:
        command.append(reference.replay(folder / "replies.jsonl"))
    else:
        command += [f"--edueval-model={args.model}", "--edueval-model-arg=dtype=float32"]
        if window := reference.settings.get("max_length"):
            command.append(f"--edueval-model-arg=context_length={window}")
    offline = {"HF_DATASETS_OFFLINE": "1"}
    if way in ("workers", "both"):
        command.append("-n2")
    if way in ("shards", "both"):
        for shard in ("1", "2"):
            measure(
                [*command, f"--edueval-shard={shard}/2", f"--edueval-out={shard}"], folder, offline
            )
        measure([*EDUEVAL, "merge", "1", "2", "--out=run"], folder, offline)
    else:
        measure([*command, "--edueval-out=run"], folder, offline)
    return folder / "run"


def main() -> int:
    args = read_arguments()
    references, failed = saved_references(args.data / "lm-eval-reference"), False
    for name in args.runs or references:
        reference = references[name]
        replay = args.replay or name.startswith("replay")
        # A replayed run has no chat template to render.
        prompts = not (replay and reference.settings.get("apply_chat_template"))
        for way in args.ways:
            with tempfile.TemporaryDirectory() as scratch:
                saved = run(reference, way, replay, args, Path(scratch))
                found = reference.differences(saved, prompts=prompts)
                gap = reference.largest_gap(saved)
            print(
                f"{name}, {way}: {len(reference.documents)} documents, {len(found)} differences, "
                f"log-likelihoods within {gap:.1e}",
                flush=True,
            )
            for sentence in found[:10]:
                print(f"  {sentence:.600}")
            failed = failed or bool(found)
    return failed


if __name__ == "__main__":
    sys.exit(main())
