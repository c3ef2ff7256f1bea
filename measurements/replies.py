"""How many labelled replies are read rightly, and how many wrong ones are scored right.

python -m measurements.replies [FILE.jsonl ...]
"""

import sys
import tempfile
from pathlib import Path

from tests.support.replies import FOLDER, is_as_expected, outcome_of, read_cases


def main(paths):
    for path in paths:
        cases, misread, favoured = read_cases(path), 0, 0
        for case in cases:
            with tempfile.TemporaryDirectory() as folder:
                outcome, answer = outcome_of(case, Path(folder))
            if not is_as_expected(case, outcome):
                misread += 1
                favoured += outcome == "right"
                print(f"  {outcome}: {case['output']!r} as {answer!r}, for {case['target']!r}")
        print(
            f"{path.name}: {len(cases) - misread} of {len(cases)} read rightly, "
            f"and {favoured} wrong ones scored right"
        )


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])) or sorted(FOLDER.glob("*.jsonl")))
