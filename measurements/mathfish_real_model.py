"""A real model on a sample of all three benchmarks: serially, on two workers, and from the cache.

python measurements/mathfish_real_model.py DATA [ITEMS_PER_BENCHMARK]
"""

import json
import sys
import tempfile
from pathlib import Path

from commands import PYTEST, ROOT, measure

MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


def main(data: Path, limit: int) -> None:
    command = [
        *(*PYTEST, ROOT / "suites" / "test_mathfish.py", f"--edueval-model={MODEL}"),
        *(
            "--edueval-model-arg=dtype=float32",
            f"--edueval-data={data}",
            f"--edueval-limit={limit}",
        ),
        *("--edueval-set=*.max_tokens=8", "--edueval-set=*.retries=1"),
    ]
    ways = {"serial": [], "workers": ["-n", "2", "--edueval-no-cache"], "rerun": []}
    records = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for way, more in ways.items():
            measure([*command, *more, f"--edueval-out={way}"], folder, {"EDUEVAL_HOME": name})
            lines = list(map(json.loads, (folder / way / "items.jsonl").read_text().splitlines()))
            records.append({line["id"]: line for line in lines})
            replies = sum(len(line.get("transcript", [line])) for line in lines)
            cached = json.loads((folder / way / "results.json").read_text())["cached"]
            same = sum(line == records[0][line["id"]] for line in lines)
            print(
                f"{way}: {len(lines)} items, {same} as in the serial run; "
                f"{replies} replies, {cached} from the cache",
                flush=True,
            )
    if any(each != records[0] for each in records):
        sys.exit("the records differ")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if len(sys.argv) > 2 else 8)
