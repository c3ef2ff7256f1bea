"""One question to the model, with the problem left open so that its end can be cut."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pytest_edueval.core.requests import Message, Reply
from pytest_edueval.scoring.letter_sets import extract_letters, letter_of
from pytest_edueval.scoring.yes_no import extract_yes_no

Answer = str | tuple[str, ...]
"""Yes or no, or the letters of the options that were picked."""

# The part of `str.format` that task files use. The rest could reach into objects.
_FIELD = re.compile(r"\{\{|\}\}|\{(\w+)\}")


@dataclass(frozen=True, slots=True)
class Ask:
    """A user's message."""

    template: str
    options: tuple[str, ...] = ()
    standard: str = ""
    """The description of the standard to verify."""
    few_shots: str = ""
    shot_info: tuple[tuple[str, str], ...] = ()
    """The id and grade of each exemplar in `few_shots`."""

    def message(self, problem: str) -> Message:
        values = {
            "problem_activity": problem,
            "standard_description": self.standard,
            "options": lettered(self.options),
            "few_shots": self.few_shots,
        }
        return Message("user", fill(self.template, values))


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    dataset: str
    ask: Ask
    gold: str | tuple[int, ...]
    """Yes or no, or the positions of the right options."""
    response_format: str | None = None
    earlier: tuple[tuple[Ask, str], ...] = ()
    """The turns that come before it, each with its reply."""

    @property
    def target(self) -> Answer:
        return self.gold if isinstance(self.gold, str) else letters(self.gold)

    def prompt(self, problem: str) -> list[Message]:
        turns = ((ask.message(problem), Message("assistant", said)) for ask, said in self.earlier)
        return [*(message for turn in turns for message in turn), self.ask.message(problem)]

    def read(self, reply: Reply) -> Answer | None:
        if isinstance(self.gold, str):
            return extract_yes_no(reply.text, cut_off=reply.cut_off)
        return extract_letters(reply.text, len(self.ask.options), cut_off=reply.cut_off)


def fill(template: str, values: Mapping[str, str]) -> str:
    return _FIELD.sub(lambda m: values.get(m[1], m[0]) if m[1] else m[0][0], template)


def fields_of(template: str) -> set[str]:
    return set(filter(None, _FIELD.findall(template)))


def letters(positions: Iterable[int]) -> tuple[str, ...]:
    return tuple(map(letter_of, sorted(set(positions))))


def lettered(options: Sequence[str]) -> str:
    return "".join(f"{letter_of(at)}. {option}\n" for at, option in enumerate(options))
