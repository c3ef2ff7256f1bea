"""Replay ZeroEval's result files through the suite, and compare with its published figures.

    python measurements/zeroeval_published.py DATA [TASK ...]

DATA has zeroeval/{TASK.jsonl,published.csv,outputs/TASK/MODEL.json.gz}.
"""

import gzip
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from zeroeval_replays import table

SUITE = Path(__file__).parent.parent / "suites" / "test_zeroeval.py"
METRICS = {
    "Acc": "accuracy",
    "Puzzle Acc": "accuracy",
    "Cell Acc": "cell_accuracy",
    "No answer": "no_answer",
    "Reason Lens": "reasoning_length",
}


def replay(data, task, model, first, protocol):
    with gzip.open(data / "zeroeval" / "outputs" / task / f"{model}.json.gz") as file:
        records = json.load(file)[:first]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "outputs.json").write_text(json.dumps(records))
        command = [sys.executable, "-m", "pytest", SUITE, "-q", "-p", "no:cacheprovider"]
        command += [f"--edueval-data={data}", f"--edueval-select={task}", "--edueval-out=run"]
        command += ["--edueval-model=replay:outputs.json", f"--edueval-set=*.protocol={protocol}"]
        subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        return json.loads(Path(scratch, "run", "results.json").read_text())["scores"]


def figure(scores, task, metric):
    if metric not in METRICS:  # as in "Easy Puzzle Acc"
        split, metric = metric.split(" ", 1)
        task = f"{task}/{split.lower()}"
    value = scores[task][METRICS[metric]]["value"]
    return f"{value if metric == 'Reason Lens' else value * 100:.2f}"


def main(data, *tasks):
    data, runs = Path(data).resolve(), defaultdict(list)
    for row in table(data / "zeroeval" / "published.csv"):
        if not tasks or row["task"] in tasks:
            protocol = "published-2024-08" if row["source"] == "readme" else "published"
            runs[row["task"], row["model"], int(row["first_n"]), protocol].append(row)
    rows = differing = 0
    for run, wanted in runs.items():
        scores = replay(data, *run)
        for row in wanted:
            rows += 1
            if (ours := figure(scores, row["task"], row["metric"])) != row["value"]:
                differing += 1
                print(*run, f"{row['metric']}: published {row['value']}, here {ours}")
    print(f"{rows - differing} of {rows} figures agree to two decimals, in {len(runs)} runs")
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
