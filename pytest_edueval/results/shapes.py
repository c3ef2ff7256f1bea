"""What a line of `items.jsonl` must look like, and how to say that a saved file does not."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import FiniteFloat, Strict, StrictInt, ValidationError

from pytest_edueval.core.records import Outcome
from pytest_edueval.results.lines import SectionLine

_Number = Annotated[FiniteFloat, Strict()]


@dataclass(frozen=True)
class _Message:
    role: Any
    content: Any


@dataclass(frozen=True)
class _Turn:
    prompt: str | list[_Message]


@dataclass(frozen=True)
class LineShape:
    """The keys that scores and reports compute with. Any other is only shown."""

    benchmark: str
    task: str
    id: str
    sample: StrictInt
    outcome: Outcome
    answer: Any
    scores: dict[str, _Number]
    stats: dict[str, Any] = field(default_factory=dict)
    sections: tuple[SectionLine, ...] = ()
    distributions: str | None = None
    options: tuple[Any, ...] = ()
    facets: tuple[str, ...] = ()
    cluster: str | None = None
    digest: str | None = None
    prompt: str | list[_Message] = ""
    logprobs: tuple[_Number, ...] = ()
    transcript: tuple[_Turn, ...] = ()
    judgement: tuple[dict[str, Any], ...] = ()


def damage(error: ValidationError, place: str = "") -> str:
    """The end of a sentence that begins with a file. `place` is where the value was in it."""
    problem = error.errors()[0]
    where = ".".join(filter(None, [place, *map(str, problem["loc"])]))
    return f"is damaged{where and f' at {where}'}: {problem['msg']}."
