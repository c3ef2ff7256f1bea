"""The data behind the page's item browser.

What the runs have in common is stored once: the items, and a table of every distinct value, to
which the rest refers by number. What each run made of the items is a JSON text of its own, which
the browser reads only when that run is chosen.
"""

import json
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.report.changes import item_scores, watched_scores
from pytest_edueval.report.item_fields import (
    Field,
    MarkedField,
    OptionsField,
    TableField,
    fields_of,
    first_prompt,
)
from pytest_edueval.report.page_prompts import PromptSplitter
from pytest_edueval.report.scopes import in_item_order
from pytest_edueval.report.text import answer_text, printable
from pytest_edueval.report.view import View
from pytest_edueval.results.lines import Line
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.logprobs import option_kl

_OUTCOMES = {outcome: number for number, outcome in enumerate(Outcome)}


@dataclass(frozen=True)
class BrowserData:
    """JSON texts, each safe within a `script` element."""

    shared: str
    runs: Sequence[str]


@dataclass(frozen=True, slots=True)
class _Item:
    """One question, and the first run that asked it."""

    key: Key
    run: SavedRun


def browser_data(view: View) -> BrowserData:
    """Everything that `templates/items.js` reads."""
    runs = list(view.labelled.values())
    places = {id(run): place for place, run in enumerate(runs)}
    encoder = _Encoder()
    # An exported file has no text, so any other run says what an item asked.
    items = _distinct_items(sorted([view.run, *runs], key=_is_exported))
    tasks = {task: n for n, task in enumerate(dict.fromkeys(i.key.task_name for i in items))}
    sampled = {item.key.benchmark for item in items if item.key.sample}
    results = [[encoder.result(run, item) for item in items] for run in runs]
    scopes = {name: scope for run in (*runs, view.run) for name, scope in run.scopes.items()}
    watched = {task: own for run in (*runs, view.run) for task, own in watched_scores(run).items()}
    pairs: dict[str, list[str]] = defaultdict(list)
    for a, b, sentences in view.pair_findings():
        pairs[f"{places[id(a)]},{places[id(b)]}"] += map(printable, sentences)
    shared = {
        "items": [
            [tasks[item.key.task_name], _id_text(item.key, sampled), *encoder.asked(item)]
            for item in items
        ],
        "values": encoder.values,
        "outcomes": [outcome.value for outcome in _OUTCOMES],
        "tasks": [
            {"name": printable("/".join(dict.fromkeys(task)))}
            | (watched[task].to_json() if task in watched else {})
            for task in tasks
        ],
        "scopes": {
            printable(name): {"facet": scope.facet, "within": next(iter(scope.tasks))[0]}
            if scope.facet
            else {"tasks": [tasks[task] for task in scope.tasks if task in tasks]}
            for name, scope in scopes.items()
        },
        "metrics": {
            printable(name): {"better": metric.better, "alone": metric.against_baseline}
            for scope in scopes.values()
            if scope.kind == "benchmark"
            for name, metric in scope.metrics.items()
        },
        "runs": [
            {"label": printable(label), "exported": _is_exported(run)}
            | {"caveats": list(map(printable, view.caveats_on(run)))}
            for label, run in view.labelled.items()
        ],
        "run": places[id(view.run)],
        "against": places.get(id(view.baseline)),
        "pairs": pairs,
        "kl": _option_kls(view, items),
    }
    return BrowserData(_json(shared), list(map(_json, results)))


class _Encoder:
    """Turns lines into short lists, and gathers the `values` that they refer to."""

    def __init__(self) -> None:
        self.values: list[Any] = [""]
        self._numbers: dict[Hashable, int] = {"": 0, (): 0}
        self._splitters: dict[int, PromptSplitter] = {}
        self._text = cache(self._new_text)

    def asked(self, item: _Item) -> list[Any]:
        """Its question, target, prompt, the options that the prompt lacks, and its facets."""
        line, pieces = item.run.lines[item.key], self._prompt(item.run, item.key)
        question = pieces[2] if pieces else 0
        prompt, options = first_prompt(line), list(map(answer_text, line.get("options", ())))
        unseen = any(option.strip() not in prompt for option in options)
        return _trimmed(
            question or self._text(answer_text(line.get("question")).strip()),
            self._text(answer_text(line.get("target"))),
            pieces,
            self._text("\n".join(options)) if unseen else 0,
            self._number(tuple(line.get("facets", ()))),
        )

    def result(self, run: SavedRun, item: _Item) -> list[Any] | int:
        """Its outcome, answer, fields, odds, scores, and its prompt if that differs. 0 for none."""
        key = item.key
        line = run.lines.get(key)
        if line is None or not same_question(item.run, run, key):
            return 0
        fields, odds = [], []
        for field in fields_of(line):
            if isinstance(field, OptionsField):
                odds = _odds(field.logprobs)
            else:
                fields.append(self._field(field))
        scores = item_scores(run, key)
        return [
            _OUTCOMES[run.records[key].outcome],
            *_trimmed(
                self._text(_own_answer(line)),
                self._number(tuple(fields)),
                odds,
                self._number(tuple((printable(name), own) for name, own in scores.items())),
                self._prompt(run, key) if _asks_otherwise(line, item.run.lines[key]) else 0,
            ),
        ]

    def _prompt(self, run: SavedRun, key: Key) -> list[int]:
        if id(run) not in self._splitters:
            self._splitters[id(run)] = PromptSplitter(run)
        return list(map(self._text, self._splitters[id(run)].split(key) or ()))

    def _field(self, field: Field) -> tuple[Hashable, ...]:
        assert not isinstance(field, OptionsField)
        label = self._text(field.label)
        if isinstance(field, TableField):
            rows = tuple(tuple(map(self._text, row)) for row in (field.header, *field.rows))
            return "table", label, rows
        if isinstance(field, MarkedField):
            return "marked", label, tuple((self._text(text), kl) for text, kl in field.pieces)
        return "text", label, self._text(field.text)

    def _new_text(self, text: str) -> int:
        return self._number(printable(text.replace("\r\n", "\n")))

    def _number(self, value: Hashable) -> int:
        number = self._numbers.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)
        return number


def _distinct_items(runs: Sequence[SavedRun]) -> list[_Item]:
    """An id that means another question in another run is another item."""
    asked_by: dict[Key, list[SavedRun]] = defaultdict(list)
    for run in runs:
        for key in run.lines:
            if not any(same_question(first, run, key) for first in asked_by[key]):
                asked_by[key].append(run)
    return [_Item(key, run) for key in in_item_order(asked_by) for run in asked_by[key]]


def same_question(a: SavedRun, b: SavedRun, key: Key) -> bool:
    """Whether an id means the same in both runs."""
    first, second = a.lines[key].get("digest"), b.lines[key].get("digest")
    if first and second:
        return first == second
    return len({run.data.get(key.benchmark, {}).get(key.task) for run in (a, b)}) == 1


def _is_exported(run: SavedRun) -> bool:
    return run.path.is_file()


def _id_text(key: Key, sampled: set[str]) -> str:
    return printable(key.id) + (f", sample {key.sample}" if key.benchmark in sampled else "")


def _own_answer(line: Line) -> str:
    """Empty for a text, whose answer only repeats its log-likelihood."""
    answer = line.get("answer")
    return "" if line.get("logprobs") == [answer] else answer_text(answer)


def _asks_otherwise(line: Line, usual: Line) -> bool:
    return first_prompt(line) not in ("", first_prompt(usual))


def _option_kls(view: View, items: Sequence[_Item]) -> list[float | None]:
    """Each item's KL over its options, from the baseline to the run. Empty if none has one."""
    if view.changes is None:
        return []
    a, b, shared = view.changes.a, view.changes.b, set(view.changes.comparison.shared)
    kls = [
        option_kl(a.records[item.key].logprobs, b.records[item.key].logprobs)
        if item.key in shared
        else None
        for item in items
    ]
    return [None if kl is None else round(kl, 5) for kl in kls] if any(kls) else []


def _odds(logprobs: Sequence[float]) -> list[int]:
    """Each option's share of their total probability, in percent."""
    top = max(logprobs)
    weights = [math.exp(logprob - top) for logprob in logprobs]
    total = sum(weights)
    return [round(100 * weight / total) for weight in weights]


def _trimmed(*values: Any) -> list[Any]:
    """0 stands for an empty value, and those at the end are left out."""
    kept = [value or 0 for value in values]
    while kept and not kept[-1]:
        kept.pop()
    return kept


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
