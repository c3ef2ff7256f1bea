"""Resume a partly cached `hf` run many times, and count the runs in which any item had an error.

In such a run, tests finish from the cache while the engine's thread is still importing torch.
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

from commands import PYTEST, ROOT, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a small checkpoint")
    parser.add_argument("--data", type=Path, default=ROOT / "fixtures")
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    command = [*PYTEST, ROOT / "suites/test_mmlu.py", f"--edueval-data={options.data.resolve()}"]
    command += [f"--edueval-model=hf:{options.model}", "--edueval-set=mmlu.shots=0"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure([*command, "-k", "not philosophy/7", "--edueval-cache=partial"], folder)
        sound = 0
        for number in range(options.runs):
            cache = shutil.copytree(folder / "partial", folder / f"cache-{number}")
            resumed = [*command, f"--edueval-cache={cache}"]
            sound += subprocess.run(resumed, cwd=folder, capture_output=True).returncode == 0
    print(f"{sound} of {options.runs} resumed runs had no error")


if __name__ == "__main__":
    main()
