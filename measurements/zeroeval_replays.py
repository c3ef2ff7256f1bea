"""ZeroEval's result files, and our verdicts on them. The two ZeroEval measurements share it."""

import csv
from functools import cache
from pathlib import Path

from pytest_edueval.benchmarks import built_in
from pytest_edueval.core import background
from pytest_edueval.core.benchmark import load_items, outline_of
from pytest_edueval.core.records import Key
from pytest_edueval.core.solving import Case, solve
from pytest_edueval.engines.replay import ReplayEngine


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def cases(data: Path, task: str, protocol: str):
    [benchmark] = (each for each in built_in() if each.name == task)
    benchmark = benchmark.with_settings({"protocol": protocol})
    return [
        Case(Key(task, item.task, item.id), benchmark, item)
        for each in outline_of(benchmark, data).tasks
        for item in load_items(benchmark, each.name, data)
    ]


def attempts(data: Path, file: Path, protocol: str):
    """Each item that `outputs/TASK/MODEL.json.gz` holds, with its attempt, by id."""
    engine, task = ReplayEngine(file, file.name), file.parent.name

    async def solve_all():
        return {
            case.item.id: (case.item, await solve(case, engine, seed=0))
            for case in cases(data, task, protocol)
            if engine.holds(case.key, case.item.question)
        }

    return background.wait_for(solve_all())
