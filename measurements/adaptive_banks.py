"""Rebuild the banks that ship in the package.

    python measurements/adaptive_banks.py DATA [BENCHMARK...]

DATA holds the real benchmarks, `zeroeval/matrix/`, `irt/` and `mmlu/helm_predictions.csv`.
"""

import argparse
import csv
import re
from dataclasses import replace
from pathlib import Path

from pytest_edueval.adaptive.bank_file import write_bank
from pytest_edueval.adaptive.fitting import fit_bank
from pytest_edueval.adaptive.inputs import read_responses
from pytest_edueval.adaptive.matching import SHIPPED
from pytest_edueval.adaptive.responses import Origin, from_cells, merge
from pytest_edueval.benchmarks import built_in
from pytest_edueval.core.benchmark import data_fingerprint, load_items, outline_of

ZEROEVAL = "Results published by ZeroEval, github.com/WildEval/ZeroEval (Apache-2.0)"
HELM_LITE = (
    "HELM Lite's results on five subjects (Stanford CRFM), as collected in "
    "github.com/socialfoundations/benchmark-prediction (MIT)"
)
HELM_MMLU = (
    "HELM's MMLU predictions (Stanford CRFM), as collected in "
    "github.com/aryopg/mmlu-redux (CC BY 4.0)"
)


def fingerprints(name, data, variants=({},)):
    """Each task's fingerprints under these settings, and the task of each item."""
    original = next(benchmark for benchmark in built_in() if benchmark.name == name)
    prints, tasks = {}, {}
    for benchmark in map(original.with_settings, variants):
        for task in outline_of(benchmark, data).tasks:
            items = [item for item in load_items(benchmark, task.name, data) if not item.left_out]
            prints.setdefault(task.name, {})[data_fingerprint(items)] = None
            tasks |= {item.id: task.name for item in items}
    return {task: tuple(own) for task, own in prints.items()}, tasks


def zeroeval(name, data):
    protocols = ("robust", "published", "published-2024-08")
    prints, tasks = fingerprints(name, data, [{"protocol": each} for each in protocols])
    responses = read_responses([data / "zeroeval" / "matrix" / f"{name}.csv"])
    # The verdicts are by the published rules. The robust ones read the same replies.
    protocol = {"protocol": protocols[:2], "prompt": (None,), "temperature": (0.0,)}
    origin = Origin((ZEROEVAL,), name, protocol, prints)
    return replace(responses.of_items(list(tasks)), origin=origin)


def mmlu(name, data):
    # The examples are part of the fingerprint, so each number of shots has its own.
    prints, tasks = fingerprints(name, data, [{"shots": shots} for shots in range(6)])
    lite = read_responses(sorted((data / "irt").glob("mmlu5_helm.*.csv.gz")))
    lite = replace(lite, items=tuple(re.sub(r"-test-(\d+)$", r"-\1", i) for i in lite.items))
    with (data / "mmlu" / "helm_predictions.csv").open(newline="", encoding="utf-8") as file:
        cells = {
            (model.replace("_", "/", 1), f"{row['subject']}-{row['row']}"): float(
                row[model].strip() == row["answer"]
            )
            for row in csv.DictReader(file)
            for model in list(row)[4:]
            if row[model].strip()
        }
    both = merge([lite, from_cells(cells)])
    known = set(both.items)
    return replace(
        both.of_items([id_ for id_ in tasks if id_ in known]),
        concepts={id_: (task,) for id_, task in tasks.items()},
        origin=Origin((HELM_LITE, HELM_MMLU), name, {"protocol": ("helm",), "shots": (5,)}, prints),
    )


def main():
    recipes = {"gsm": zeroeval, "crux": zeroeval, "math-l5": zeroeval, "mmlu": mmlu}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("benchmarks", nargs="*", metavar="BENCHMARK")
    options = parser.parse_args()
    for name in options.benchmarks or recipes:
        bank, notes = fit_bank(recipes[name](name, options.data))
        write_bank(bank, SHIPPED / f"{name}.json.gz")
        print(f"{name}: {len(bank.ids):,} items, {len(bank.references)} models, range {bank.range}")
        for strategy, lengths in bank.calibration.items():
            print(
                f"  {strategy}:", *(f"{100 * each.error:.1f} at {each.items}," for each in lengths)
            )
        for note in notes:
            print(f"  note: {note}")


if __name__ == "__main__":
    main()
