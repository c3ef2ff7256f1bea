"""How collection grows with the number of problems.

    python measurements/mathfish_collection.py DATA

DATA holds the real `mathfish/` folder. Its problems are repeated, under new ids, to the size of
the dev split and to ten times that.
"""

import json
import re
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from commands import PYTEST, ROOT, measure

DEV_PROBLEMS = 4356


def real_problems(folder: Path) -> list[dict]:
    lines = [
        line
        for pattern in ("*dev*.jsonl", "train*.jsonl")
        for path in sorted(folder.glob(pattern))
        for line in path.read_text().splitlines()
    ]
    by_id = [json.loads(path.read_text()) for path in sorted(folder.glob("train*.json"))]
    return [*map(json.loads, lines), *(problem for each in by_id for problem in each.values())]


def main(data: Path) -> None:
    problems, costs = real_problems(data / "mathfish"), []
    for count in (DEV_PROBLEMS, 10 * DEV_PROBLEMS):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            with (folder / "problems.jsonl").open("w") as file:
                for number, problem in enumerate(islice(cycle(problems), count)):
                    print(json.dumps(problem | {"id": f"{problem['id']}_{number}"}), file=file)
            options = [f"--edueval-data={data}", "--edueval-set=*.problems=problems.jsonl"]
            suite = ROOT / "suites" / "test_mathfish.py"
            costs.append(measure([*PYTEST, suite, "--collect-only", "-q", *options], folder))
            [tests] = re.findall(r"test_mathfish.py: (\d+)", (folder / "command.log").read_text())
        print(f"{count:,} problems, {int(tests):,} tests: {costs[-1]}", flush=True)
    print(f"ten times the problems take {costs[1].seconds / costs[0].seconds:.1f} times as long")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
