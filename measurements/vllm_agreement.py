"""How far vLLM's option log-probabilities lie from `hf`'s, beside what a change of dtype does.

Each engine runs the same sample of MMLU. Run it with a Python that has both.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from commands import PYTEST, ROOT, measure

Scores = dict[str, list[float]]
PAIRS = [
    (("vllm", "bfloat16"), ("hf", "bfloat16")),
    (("hf", "bfloat16"), ("hf", "float32")),
    (("vllm", "bfloat16"), ("hf", "float32")),
    (("vllm", "float32"), ("hf", "float32")),
]


def run(engine: str, dtype: str, args: argparse.Namespace, folder: Path) -> Scores:
    settings = [f"dtype={dtype}", *(args.vllm_arg if engine == "vllm" else ())]
    command = [
        *PYTEST,
        ROOT / "suites/test_mmlu.py",
        *(f"--edueval-select=mmlu/{subject}" for subject in args.subjects),
        f"--edueval-limit={args.limit}",
        f"--edueval-model={engine}:{args.model}",
        *(f"--edueval-model-arg={setting}" for setting in settings),
        f"--edueval-data={args.data.resolve()}",
        f"--edueval-out={engine}-{dtype}",
        "--edueval-no-cache",
    ]
    measure(command, folder)
    lines = (folder / f"{engine}-{dtype}/items.jsonl").read_text().splitlines()
    return {line["id"]: line["logprobs"] for line in map(json.loads, lines)}


def compare(ours: Scores, theirs: Scores) -> str:
    rows = [(row, theirs[id_]) for id_, row in ours.items()]
    gaps = [abs(a - b) for one, other in rows for a, b in zip(one, other, strict=True)]
    flips = sum(one.index(max(one)) != other.index(max(other)) for one, other in rows)
    return (
        f"mean gap {statistics.fmean(gaps):.2g}, largest {max(gaps):.2g}, "
        f"another letter on {flips} of {len(rows)} items"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="as for --edueval-data")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--subjects", nargs="+", default=["astronomy"])
    parser.add_argument("--limit", type=int, default=24)
    parser.add_argument("--vllm-arg", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()

    scores: dict[tuple[str, str], Scores] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for ours, theirs in PAIRS:
            for side in (ours, theirs):
                scores[side] = scores.get(side) or run(*side, args, Path(scratch))
            gaps = compare(scores[ours], scores[theirs])
            print(f"{' '.join(ours)} against {' '.join(theirs)}: {gaps}", flush=True)


if __name__ == "__main__":
    main()
