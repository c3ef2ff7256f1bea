"""Check the hf engine against every log-probability of a reference run of lm-evaluation-harness."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from commands import PYTEST, ROOT, measure
from lm_eval_tasks import read_lines

TOLERANCE = 1e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="as --edueval-data")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument(
        "--reference", default="mmlu/smollm2_135m_reference.jsonl", help="within --data"
    )
    args = parser.parse_args()

    reference = {row["id"]: row["logprobs"] for row in read_lines(args.data / args.reference)}
    sizes = Counter(id_.rpartition("-")[0] for id_ in reference)
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            *PYTEST,
            ROOT / "suites/test_mmlu.py",
            *(f"--edueval-select=mmlu/{subject}" for subject in sizes),
            f"--edueval-model=hf:{args.model}",
            "--edueval-model-arg=dtype=float32",
            f"--edueval-data={args.data.resolve()}",
            "--edueval-no-cache",
            "--edueval-out=run",
        ]
        cost = measure(command, Path(scratch))
        lines = {line["id"]: line for line in read_lines(Path(scratch, "run/items.jsonl"))}

    right = Counter(line["task"] for line in lines.values() if line["outcome"] == "right")
    for subject, size in sizes.items():
        print(f"{subject}: {right[subject]} of {size}")
    gap = max(
        abs(ours - theirs)
        for id_, row in reference.items()
        for ours, theirs in zip(lines[id_]["logprobs"], row, strict=True)
    )
    print(f"{len(reference)} rows differ by at most {gap:.1e} ({cost})")
    sys.exit(gap > TOLERANCE)


if __name__ == "__main__":
    main()
