"""Runs made without pytest or a model, so that they can be large."""

from pytest_edueval import Attempt, Item, Metric, Reply
from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.outline import Outline, Task, scopes_of
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.core.requests import OptionScores, Turn
from pytest_edueval.results.early_stop import EarlyStop
from pytest_edueval.results.gates import parse_gate, resolve_gate
from pytest_edueval.results.lines import item_line
from pytest_edueval.results.loading import load_run
from pytest_edueval.results.run import Manifest, Run
from pytest_edueval.results.saved import RunWriter

RMSE = Metric("rmse", low=0, high=None, better="lower", root_mean_square=True)


def task(name, size, *metrics, **more):
    return Task(name, size=size, metrics=metrics or (Metric("accuracy"),), **more)


def quiz(*tasks, name="quiz", version=1, **more):
    """A number stands for one task of that many items."""
    tasks = [task(name, each) if isinstance(each, int) else each for each in tasks]
    return Outline(name, version, tuple(tasks), **more)


def number(key):
    return int(key.id.rpartition("-")[2])


def start(outlines, *gates, keep=None, baseline=None, weights="w", judge=None, data="d", **more):
    """A checked run of every item, or of those that `keep` chooses."""
    outlines = [outlines] if isinstance(outlines, Outline) else outlines
    keys = [
        Key(outline.name, each.name, f"{each.name}-{n}", sample)
        for outline in outlines
        for each in outline.tasks
        for n in range(each.size)
        for sample in range(outline.settings.get("samples", 1))
    ]
    scopes = scopes_of(outlines)
    parsed = [parse_gate(text, required=more.get("required", True)) for text in gates]
    more.pop("required", None)
    manifest = Manifest(
        outlines=tuple(outlines),
        keys=tuple(filter(keep, keys)),
        data={o.name: {each.name: data for each in o.tasks} for o in outlines},
        gates=tuple(each for gate in parsed for each in resolve_gate(gate, scopes)),
        baseline=baseline and str(baseline.path),
        **{"require_complete": False, "seed": 0, "limit": None, "notes": (), **more},
    )
    run = Run(f"model {weights}", manifest, ModelInfo("test", fingerprint=weights), judge)
    run.check()
    return run


def line_for(key, result):
    """`result` is right or wrong, an outcome's name, or a table of scores and other fields."""
    fields = dict(result) if isinstance(result, dict) else {"outcome": result}
    outcome = fields.pop("outcome", "scored")
    outcome = Outcome(outcome if isinstance(outcome, str) else "right" if outcome else "wrong")
    item = Item(
        id=key.id,
        question=fields.pop("question", f"Question {key.id}?"),
        target=fields.pop("target", None),
        cluster=fields.pop("cluster", None),
        facets=fields.pop("facets", {}),
    )
    answer = fields.pop("answer", outcome.value)
    turn = Turn(item.question, Reply(f"I say {answer}", output_tokens=fields.pop("wrote", 0)))
    if logprobs := fields.pop("logprobs", None):
        turn = Turn(item.question, OptionScores(tuple(logprobs)), options=tuple("ABCD"))
    stats, sections = fields.pop("stats", None), fields.pop("sections", ())
    attempt = Attempt(answer, turns=(turn,), distributions=fields.pop("distributions", None))
    return item_line(key, outcome, item, attempt, fields, stats=stats, sections=sections)


def finish(run, answer, folder=None):
    """Drive the plan, noting its rounds. `answer(key)` gives a result, or None to skip."""
    writer = folder and RunWriter(folder, run.to_json(run.results()))
    run.rounds = []
    while keys := run.next_round():
        run.rounds.append(keys)
        for key in keys:
            if (result := answer(key)) is None:
                run.skipped.add(key)
                continue
            run.add(line := line_for(key, result))
            if writer:
                writer.add(line)
    run.status = "finished"
    results = run.results()
    if writer:
        writer.finish(run.to_json(results))
    return results


def saved(folder, outlines, answer, **options):
    finish(start(outlines, **options), answer, folder)
    return load_run(folder)


def verdict(outlines, gate, answer, **options):
    [result] = finish(start(outlines, gate, **options), answer).gates
    return result


def stopping(outlines, *gates, **options):
    run = start(outlines, *gates, **options)
    run.plan = EarlyStop(run)
    return run


def first(count):
    """The first `count` items of each task are right."""
    return lambda key: number(key) < count


def flipped(before, wrong=(), right=()):
    return lambda key: number(key) in right or (before(key) and number(key) not in wrong)


def choosing(logprobs):
    """A model with a row of log-probabilities for each item. The key is always the first option."""

    def answer(key):
        row = logprobs[number(key)].tolist()
        return {"outcome": row[0] == max(row), "logprobs": row, "target": "A"}

    return answer
