"""The data behind the page's item browser.

Each distinct text is stored once, and items refer to it by number. A prompt is cut in three at its
question, so that the examples which a whole task shares are one text.
"""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_edueval.core.records import Key
from pytest_edueval.report.detail import prompt_text
from pytest_edueval.report.scopes import in_item_order
from pytest_edueval.report.text import answer_text, printable
from pytest_edueval.results.lines import Line, turns_of
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.paired import Comparison


class Texts:
    def __init__(self) -> None:
        self._numbers = {"": 0}

    def number(self, value: object) -> int:
        return self._numbers.setdefault(answer_text(value), len(self._numbers))

    def listed(self) -> list[str]:
        return [printable(text.replace("\r\n", "\n")) for text in self._numbers]


def items_json(run: SavedRun, baseline: SavedRun | None, comparison: Comparison | None) -> str:
    """JSON that is safe within a `script` element. What broke comes first."""
    flips: dict[Key, str] = {}
    paired: set[Key] = set()
    if comparison:
        flips = dict.fromkeys(comparison.newly_wrong, "newly wrong")
        flips |= dict.fromkeys(comparison.newly_right, "newly right")
        paired = set(comparison.shared)
    texts, items = Texts(), []
    tasks = {task: n for n, task in enumerate(dict.fromkeys(key[:2] for key in run.lines))}
    sampled = {key.benchmark for key in run.lines if key.sample}

    def urgency(key: Key) -> tuple[bool, ...]:
        return run.lines[key]["outcome"] != "error", flips.get(key) != "newly wrong"

    for key in sorted(in_item_order(run.lines), key=urgency):
        line = run.lines[key]
        item = {
            "id": printable(key.id)
            + (f", sample {key.sample}" if key.benchmark in sampled else ""),
            "task": tasks[key[:2]],
            "flip": flips.get(key),
            "question": texts.number(answer_text(line.get("question")).strip()),
            "prompt": [texts.number(piece) for piece in _prompt_pieces(line)],
            "target": texts.number(line.get("target")),
            "now": _side(line, texts),
            "was": baseline and key in paired and _side(baseline.lines[key], texts, beside=line),
        }
        items.append({name: value for name, value in item.items() if value or name == "task"})
    data = {
        "texts": texts.listed(),
        "tasks": ["/".join(dict.fromkeys(task)) for task in tasks],
        "scopes": {
            name: [tasks[task] for task in scope.tasks if task in tasks]
            for name, scope in run.scopes.items()
        },
        "items": items,
    }
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _first_prompt(line: Line) -> str:
    turns = turns_of(line)
    return prompt_text(turns[0]["prompt"]) if turns else ""


def _prompt_pieces(line: Line) -> Sequence[str]:
    """What comes before the question, the question, and what follows it."""
    prompt, question = _first_prompt(line), answer_text(line.get("question")).strip()
    if question and question in prompt:
        return prompt.rpartition(question)
    return ("", "", prompt) if prompt else ()


def _side(line: Line, texts: Texts, beside: Line | None = None) -> dict[str, Any]:
    """One run's work on an item. A baseline shows its prompt only where that differs."""
    fields = list(_fields(line))
    if beside and (prompt := _first_prompt(line)) and prompt != _first_prompt(beside):
        fields.insert(0, ("its own prompt", prompt))
    side = {
        "outcome": line["outcome"],
        "answer": texts.number(line.get("answer")),
        "scores": ", ".join(f"{name} {score:.4g}" for name, score in line["scores"].items()),
        "odds": _odds(line.get("logprobs") or ()),
        "fields": [(label, texts.number(value)) for label, value in fields],
    }
    return {name: value for name, value in side.items() if value}


def _fields(line: Line) -> Iterator[tuple[str, object]]:
    turns = turns_of(line)
    for number, turn in enumerate(turns, 1):
        suffix = f" {number}" if len(turns) > 1 else ""
        if number > 1:
            yield f"prompt{suffix}", prompt_text(turn["prompt"])
        if turn.get("reasoning"):
            yield f"reasoning{suffix}", turn["reasoning"]
        yield f"output{suffix}", turn.get("output")
    for turn in line.get("judgement", ()):
        yield "judge", turn.get("output")
    yield from ((name, line[name]) for name in ("details", "error") if line.get(name))


def _odds(logprobs: Sequence[float]) -> list[int]:
    """Each option's share of their total probability, in percent."""
    weights = [math.exp(logprob - max(logprobs)) for logprob in logprobs]
    return [round(100 * weight / sum(weights)) for weight in weights]
