"""Which part of a prompt is the item's own, and which part many items share.

The page stores the shared parts once, folds them, and does not search them.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from os.path import commonprefix
from typing import NamedTuple

from pytest_edueval.core.records import Key
from pytest_edueval.report.item_fields import first_prompt
from pytest_edueval.report.text import answer_text
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.tallies import TaskName

_WHOLE_WORDS = re.compile(r".*[\s.:。：]", re.DOTALL)
_EXAMPLE_ENDS = ("\n\n", "\n[user] ")


class PromptPieces(NamedTuple):
    """They make the prompt when joined. The first and the last are not the item's own."""

    opening: str
    before: str
    question: str
    after: str
    closing: str


@dataclass(frozen=True)
class _Shared:
    """How many characters all the prompts of a group start with, and end with."""

    start_words: int = 0
    start_lines: int = 0
    end_words: int = 0
    end_lines: int = 0


class PromptSplitter:
    """Cuts the prompts of one run into pieces. Make one for a run, and `split` each item."""

    def __init__(self, run: SavedRun) -> None:
        self._run = run
        self._has_examples = {each.name for each in run.outlines if each.settings.get("shots")}
        by_task: dict[TaskName, set[str]] = defaultdict(set)
        by_benchmark: dict[str, set[str]] = defaultdict(set)
        for key, line in run.lines.items():
            prompt = first_prompt(line)
            if prompt:
                by_task[key.task_name].add(prompt)
                by_benchmark[key.benchmark].add(prompt)
        wider = {name: _shared_by(prompts) for name, prompts in by_benchmark.items()}
        self._shared = {
            task: _shared_by(prompts) if len(prompts) > 1 else wider[task[0]]
            for task, prompts in by_task.items()
        }

    def split(self, key: Key) -> PromptPieces | None:
        """None for an item without a prompt."""
        line = self._run.lines[key]
        prompt, question = first_prompt(line), answer_text(line.get("question")).strip()
        if not prompt:
            return None
        shared, size = self._shared[key.task_name], len(prompt)
        found = prompt.rfind(question) if question else -1
        # A question may itself hold whole lines of instructions.
        first = max(found, shared.start_lines)
        last = min(found + len(question), size - shared.end_lines)
        if found < 0 or first >= last:
            end = max(shared.start_lines, size - shared.end_lines)
            own = prompt[shared.start_lines : end]
            return PromptPieces(prompt[: shared.start_lines], own, "", "", prompt[end:])
        start, end = min(shared.start_words, first), max(size - shared.end_words, last)
        if key.benchmark in self._has_examples:
            ends = (prompt.rfind(mark, start, first) for mark in _EXAMPLE_ENDS)
            start = max(start, *ends)
        return PromptPieces(
            prompt[:start], prompt[start:first], prompt[first:last], prompt[last:end], prompt[end:]
        )


def _shared_by(prompts: Collection[str]) -> _Shared:
    if len(prompts) < 2:
        return _Shared()
    start = commonprefix(list(prompts))  # noqa: RUF071 (these are no paths)
    end = commonprefix([prompt[::-1] for prompt in prompts])  # noqa: RUF071
    return _Shared(
        _whole_words(start), start.rfind("\n") + 1, _whole_words(end), end.rfind("\n") + 1
    )


def _whole_words(text: str) -> int:
    match = _WHOLE_WORDS.match(text)
    return match.end() if match else 0
