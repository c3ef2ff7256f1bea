"""Saved runs with chosen outcomes, made by the real writer without the cost of a pytest session."""

from dataclasses import replace

from pytest_edueval.cli.main import main
from pytest_edueval.core.benchmark import data_fingerprint, outline_of
from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.metrics import ACCURACY
from pytest_edueval.core.outline import Outline, Task
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.core.requests import Reply, Turn
from pytest_edueval.results.gates import parse_gate
from pytest_edueval.results.lines import item_line
from pytest_edueval.results.loading import load_run
from pytest_edueval.results.run import Manifest, Run
from pytest_edueval.results.saved import RunWriter

MARKUP = '</script><img src=x onerror="document.title=1"><!-- | `a` [b](c) \x1b[2J'
EXAMPLES = "Shared example about zebras.\n" * 10
_OUTCOMES = {"+": "right", "-": "wrong", "?": "no_answer", "!": "error"}


def outline(name, marks):
    tasks = (Task(task, size=len(own), metrics=(ACCURACY,)) for task, own in marks.items())
    return Outline(name, 1, tuple(tasks))


def rate(right, n=100):
    return "+" * right + "-" * (n - right)


def save_run(
    folder,
    marks,
    *benchmarks,
    name=None,
    gates=(),
    status="finished",
    outputs=None,
    baseline=None,
    edits=None,
    **more,
):
    """`marks` has, for each task, `+`, `-`, `?` or `!` for each item, or each item's scores.

    The tasks are those of `benchmarks`, or else of one called `quiz`. `edits` has more keys
    for the lines of some ids, and `more` has more keys for `results.json`.
    """
    outlines = [b if isinstance(b, Outline) else outline_of(b) for b in benchmarks]
    outlines = [_sized(each, marks) for each in outlines] or [outline("quiz", marks)]
    owners = {task.name: each.name for each in outlines for task in each.tasks}
    lines, data = {}, {each.name: {} for each in outlines}
    for task, own in marks.items():
        items = [
            Item(id=f"{task}-{n}", question=f"Question {n} of {task}?", target="yes")
            for n in range(len(own))
        ]
        data[owners[task]][task] = data_fingerprint(items)
        for item, mark in zip(items, own, strict=True):
            key = Key(owners[task], task, item.id)
            lines[key] = _line(key, item, mark, (outputs or {}).get(item.id))
            lines[key].update((edits or {}).get(item.id, {}))
    parsed = tuple(parse_gate(gate, required=False) for gate in gates)
    manifest = Manifest(tuple(outlines), tuple(lines), data, parsed, False, 0, None, ())
    manifest = replace(manifest, baseline=baseline and str(baseline.path))
    run = Run(name or folder.name, manifest, ModelInfo("hf:tiny"), status=status)
    for line in lines.values():
        run.add(line)
    results = run.to_json(run.results()) | more
    writer = RunWriter(folder, results)
    for line in lines.values():
        writer.add(line)
    writer.finish(results)
    return load_run(folder)


def edueval_marks(values):
    """For each of EduEval's tasks in `values`, items that give it that published score."""
    metrics = {"2-4": "rouge_l", "2-5": "rouge_l", "5-1": "judge", "5-2": "judge", "5-3": "judge"}
    marks = {task: rate(round(value / 10), 10) for task, value in values.items()}
    marks |= {t: [{metrics[t]: values[t] / 100}] * 2 for t in values.keys() & metrics.keys()}
    return marks | ({"3-5": [{"rmse": values["3-5"]}] * 2} if "3-5" in values else {})


def edueval_command(capsys, *arguments):
    """The exit status, standard output and standard error of `edueval`."""
    capsys.readouterr()
    status = main(list(map(str, arguments)))
    return status, *capsys.readouterr()


def row_of(text, first):
    """The words of the first line of a table that begins with `first`, after that."""
    line = next(line for line in text.splitlines() if line.startswith(f"{first}  "))
    return line.removeprefix(first).split()


def _sized(own, marks):
    sizes = {task: len(each) for task, each in marks.items()}
    return replace(own, tasks=tuple(replace(t, size=sizes.get(t.name, t.size)) for t in own.tasks))


def _line(key, item, mark, output):
    if mark == "!":
        return item_line(key, Outcome.ERROR, item, error="the server went away")
    outcome, scores = ("scored", mark) if isinstance(mark, dict) else (_OUTCOMES[mark], {})
    answer = None if mark == "?" else output or ("yes" if mark == "+" else "no")
    turn = Turn(f"{EXAMPLES}{item.question}\nAnswer:", Reply(output or f"I say {answer}"))
    return item_line(key, Outcome(outcome), item, Attempt(answer, turns=(turn,)), scores)
