"""Replay EduEval's own keys through the suite, and the mean mark for every essay.

python -m measurements.edueval_keys DATA
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from pytest_edueval.benchmarks import edueval
from pytest_edueval.benchmarks._edueval.tasks import TASK_FILES

SUITE = Path(__file__).parent.parent / "suites" / "test_edueval.py"
MEAN_MARK = 83.4


def main(data):
    with tempfile.TemporaryDirectory() as folder:
        replies, out = Path(folder, "keys.jsonl"), Path(folder, "run")
        with replies.open("w") as file:
            for task in TASK_FILES:
                for item in edueval().load(task, data):
                    output = str(MEAN_MARK if task == "3-5" else item.target)
                    print(json.dumps({"id": item.id, "output": output}), file=file)
        options = [f"--edueval-data={data}", f"--edueval-model=replay:{replies}"]
        command = [sys.executable, "-m", "pytest", "-q", SUITE, *options, f"--edueval-out={out}"]
        return subprocess.run(command, cwd=folder, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
