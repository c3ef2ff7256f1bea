"""Whether a real llama.cpp server gives the same MMLU scores at a concurrency of 1 and of 32.

The server has its default four slots, which share one key-value cache. The window holds any one
prompt, and not four. Each run gets a new server, so that none finds another's prompts in it.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from commands import PYTEST, ROOT, measure
from huggingface_hub import snapshot_download
from lm_eval_tasks import read_lines

sys.path.insert(0, str(ROOT))
from tests.support.llama_cpp import llama_server, save_gguf


def score(args: argparse.Namespace, model: Path, concurrency: int) -> dict[str, dict]:
    """The lines of one run, by item id."""
    out = model.parent / f"run-{concurrency}"
    with llama_server(model, "--ctx-size", args.window, threads=args.threads) as url:
        command = [
            *PYTEST,
            ROOT / "suites/test_mmlu.py",
            *(f"--edueval-select=mmlu/{subject}" for subject in args.subjects),
            f"--edueval-data={args.data.resolve()}",
            f"--edueval-limit={args.limit}",
            f"--edueval-set=mmlu.shots={args.shots}",
            "--edueval-model=openai:served",
            f"--edueval-model-arg=base_url={url}",
            f"--edueval-model-arg=concurrency={concurrency}",
            "--edueval-no-cache",
            f"--edueval-out={out}",
        ]
        cost = measure(command, model.parent, {"OPENAI_API_KEY": "", "NO_PROXY": "127.0.0.1"})
    lines = {line["id"]: line for line in read_lines(out / "items.jsonl")}
    right = sum(line["outcome"] == "right" for line in lines.values())
    print(f"concurrency {concurrency}: {right} of {len(lines)} right, in {cost.seconds:.0f} s")
    for note in json.loads((out / "results.json").read_text())["notes"]:
        print(f"  note: {note}")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="as --edueval-data")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Llama")
    parser.add_argument("--subjects", nargs="+", default=["global_facts", "anatomy", "virology"])
    parser.add_argument("--limit", type=int, default=20, help="as --edueval-limit")
    parser.add_argument("--shots", type=int, default=2)
    parser.add_argument("--window", type=int, default=512)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    checkpoint = Path(snapshot_download(args.model, allow_patterns=["*.json", "*.safetensors"]))
    with tempfile.TemporaryDirectory() as scratch:
        model = save_gguf(checkpoint, Path(scratch, "model.gguf"))
        alone, crowded = (score(args, model, concurrency) for concurrency in (1, 32))
    pairs = [(line, crowded[id_]) for id_, line in alone.items()]
    differing = {
        field: sum(first[field] != second[field] for first, second in pairs)
        for field in ("outcome", "answer", "prompt_tokens")
    }
    gap = max(
        abs(one - other)
        for first, second in pairs
        for one, other in zip(first["logprobs"], second["logprobs"], strict=True)
    )
    print(f"items that differ, by field: {differing}")
    print(f"log-probabilities differ by at most {gap:.1e}")
    sys.exit(any(differing.values()))


if __name__ == "__main__":
    main()
