"""HumanEval's own solutions, given as a model's replies and judged in bubblewrap.

All must pass. As a control, a body that only says `pass` must fail on every problem.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from commands import PYTEST, ROOT, measure

sys.path.insert(0, str(ROOT))
from pytest_edueval.data.tables import read_records


def judge(replies: list[str], data: Path) -> Counter:
    """Print how the replies fared, and return the number with each outcome."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        lines = ({"id": f"humaneval-{n}", "output": text} for n, text in enumerate(replies))
        (folder / "replies.jsonl").write_text("\n".join(map(json.dumps, lines)))
        command = [*PYTEST, "--edueval-task=humaneval", "--edueval-sandbox=bubblewrap"]
        command += ["--edueval-model=replay:replies.jsonl", f"--edueval-data={data}"]
        cost = measure([*command, "--edueval-out=run"], folder, {"HF_DATASETS_OFFLINE": "1"})
        outcomes = Counter(line["outcome"] for _, line in read_records(folder / "run/items.jsonl"))
    print(f"  {dict(outcomes)} in {cost}", flush=True)
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve(), metavar="DATA")
    data = parser.parse_args().data
    [file] = data.glob("hub/openai/openai_humaneval/**/test*")
    solutions = [row["canonical_solution"] for _, row in read_records(file)]
    print("its own solutions:")
    own = judge(solutions, data)
    print("empty bodies:")
    empty = judge(["    pass"] * len(solutions), data)
    return not own["right"] == empty["wrong"] == len(solutions)


if __name__ == "__main__":
    sys.exit(main())
