"""Write the digests of MMLU's published rows, against which a local copy is checked.

python -m measurements.mmlu_digests DATA
"""

import sys
from pathlib import Path

from pytest_edueval.benchmarks._mmlu import digests
from pytest_edueval.data.tables import read_csv

HEADER = "# A digest of each row of MMLU (Hendrycks et al., 2021; MIT licence), by file.\n"


def main(data):
    lines = [
        f"{path.stem} {''.join(digests.row_digest(cells) for _, cells in read_csv(path))}\n"
        for split in ("dev", "test")
        for path in sorted((data / "mmlu" / split).glob("*.csv"))
    ]
    Path(digests.__file__).with_suffix(".txt").write_text(HEADER + "".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
