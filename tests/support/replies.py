"""Scoring labelled replies through the real benchmarks. All of the replies are model-written."""

import json
from pathlib import Path

from pytest_edueval import Engine, Reply
from pytest_edueval.benchmarks import built_in, questions
from pytest_edueval.core import background
from pytest_edueval.core.benchmark import load_items, outline_of
from pytest_edueval.core.records import Key
from pytest_edueval.core.solving import Case, solve

FOLDER = Path(__file__).parent.parent / "scoring" / "replies"


class _Scripted(Engine):
    def __init__(self, case):
        self.reply = Reply(case["output"], cut_off=case.get("cut_off", False))

    async def generate(self, request):
        return self.reply


def read_cases(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def outcome_of(case, folder):
    """`right`, `wrong`, `no_answer` or `cut_off`, and the answer that was read."""
    benchmark = _benchmark(case, folder)
    [task] = outline_of(benchmark, folder).tasks
    [item] = load_items(benchmark, task.name, folder)
    key = Key(benchmark.name, item.task, item.id)
    attempt = background.wait_for(solve(Case(key, benchmark, item), _Scripted(case), seed=0))
    if attempt.answer is None:
        return "cut_off" if case.get("cut_off") else "no_answer", None
    return "right" if attempt.answer == item.target else "wrong", attempt.answer


def is_as_expected(case, outcome):
    return outcome != "right" if case["expected"] == "not_right" else outcome == case["expected"]


def _benchmark(case, folder):
    """A benchmark whose one item is the case's question."""
    name, choices = case["benchmark"], case["choices"]
    row = {"id": "1", "question": case["question"], "answer": case["target"]}
    if choices:
        row["choices"] = choices
    if name == "mmlu-redux":
        row["correct_answer"] = choices["ABCD".index(case["target"])]
    path = folder / f"{name}.jsonl"
    path.write_text(json.dumps(row) + "\n", encoding="utf-8")
    if name == "file":
        return questions(path)
    return next(each for each in built_in() if each.name == name)
