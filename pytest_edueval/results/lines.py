"""The lines of `items.jsonl`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, cast

from pydantic import FiniteFloat
from typing_extensions import Required, TypedDict

from pytest_edueval.core.hashing import fingerprint, plain
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.messages import ToolCall, prompt_to_wire
from pytest_edueval.core.records import Key, Outcome, Record
from pytest_edueval.core.requests import OptionScores, Reply, TextScore, Turn

NO_CHANCE = -1e300
"""A log-probability of minus infinity, which JSON cannot hold."""


class SectionLine(TypedDict):
    """What was recorded for one part of a long item."""

    scores: dict[str, FiniteFloat]
    stats: dict[str, tuple[FiniteFloat, FiniteFloat]]


class TurnLine(TypedDict, total=False):
    """One request and its answer. A key whose value would be empty, false or 0 is left out."""

    prompt: str | list[dict[str, Any]]
    output: str | None
    reasoning: str
    tool_calls: list[dict[str, Any]]
    """Each has the fields of `ToolCall`."""
    cut_off: bool
    capped_at: int
    truncated: bool
    dropped_examples: int
    notes: list[str]
    refusal: str
    reply_details: dict[str, Any]
    logprobs: list[float]
    continuation: str
    """The text that was scored after `prompt`. `logprobs` then has its log-likelihood."""
    is_greedy: bool
    scored_tokens: int
    prompt_tokens: int
    output_tokens: int


class Line(TurnLine, total=False):
    """One finished item. The keys of its last turn stand at its top level."""

    benchmark: Required[str]
    task: Required[str]
    id: Required[str]
    sample: Required[int]
    outcome: Required[str]
    answer: Required[Any]
    target: Required[Any]
    scores: Required[dict[str, float]]
    stats: dict[str, Any]
    sections: list[SectionLine]
    distributions: str
    """The `Attempt`'s, for a later run to compare with."""
    question: Any
    digest: str
    options: list[Any]
    facets: list[str]
    cluster: str
    error: str
    message: str
    """That of the assertion that failed."""
    details: dict[str, Any]
    attempt_notes: list[str]
    transcript: list[TurnLine]
    judgement: list[TurnLine]
    executions: list[dict[str, Any]]
    """Each has the fields of `Execution`."""
    output_digest: str
    """In place of `output`, in an exported baseline."""


def item_line(
    key: Key,
    outcome: Outcome,
    item: Item | None = None,
    attempt: Attempt | None = None,
    scores: Mapping[str, float] | None = None,
    error: str | None = None,
    *,
    stats: Mapping[str, Any] | None = None,
    message: str | None = None,
    sections: Sequence[SectionLine] = (),
) -> Line:
    """What is saved of a finished item."""
    line: Line = {
        "benchmark": key.benchmark,
        "task": key.task,
        "id": key.id,
        "sample": key.sample,
        "outcome": outcome.value,
        "answer": plain(attempt.answer) if attempt else None,
        "target": plain(item.target) if item else None,
        "output": None,
        "scores": dict(scores or {}),
    }
    _add_unless_empty(line, stats=dict(stats or {}), sections=list(sections))
    if item:
        _add_item(line, item)
    _add_unless_empty(line, error=error, message=message)
    if attempt:
        _add_attempt(line, attempt)
    return line


def turns_of(line: Line) -> list[TurnLine]:
    """An item's requests and answers. One that took a single turn is its own transcript."""
    return list(line.get("transcript") or ([line] if "prompt" in line else []))


def item_digest(item: Item) -> str:
    """By this, two runs can tell that they asked the same question."""
    return fingerprint(item.question, item.options, item.target)[:12]


def output_digest(line: Line) -> str | None:
    """A few characters that stand for what the model said, if it said anything."""
    if line.get("output") is None:
        return line.get("output_digest")
    return fingerprint(line["output"])[:4]


def record_of(line: Line) -> Record:
    """What scoring needs of a line."""
    answer = line["answer"]
    key = Key(line["benchmark"], line["task"], line["id"], line["sample"])
    outcome, sections = Outcome(line["outcome"]), line.get("sections", ())
    return Record(
        key,
        outcome,
        line["scores"],
        answer if answer is None or isinstance(answer, str) else json.dumps(answer, sort_keys=True),
        tuple(line.get("facets", ())),
        line.get("cluster"),
        tuple(line["logprobs"]) if "logprobs" in line else None,
        line.get("stats", {}),
        tuple(Record(key, outcome, each["scores"], stats=each["stats"]) for each in sections),
    )


def _add_item(line: Line, item: Item) -> None:
    line["question"] = plain(item.question)
    line["digest"] = item_digest(item)
    _add_unless_empty(
        line,
        options=plain(item.options),
        facets=[f"{name}/{value}" for name, value in item.facet_values()],
        cluster=None if item.cluster is None else str(item.cluster),
    )


def _add_attempt(line: Line, attempt: Attempt) -> None:
    _add_unless_empty(line, details=plain(attempt.details), attempt_notes=list(attempt.notes))
    turns = [_turn_line(turn) for turn in attempt.turns]
    if turns:
        _add_unless_empty(line, **turns[-1])
        line["prompt"], line["output"] = turns[-1]["prompt"], turns[-1]["output"]
    _add_unless_empty(
        line,
        logprobs=[max(float(logprob), NO_CHANCE) for logprob in attempt.logprobs or ()],
        transcript=turns if len(turns) > 1 else None,
        judgement=[_turn_line(turn) for turn in attempt.judge_turns],
        executions=plain(attempt.executions),
        distributions=attempt.distributions,
    )


def _turn_line(turn: Turn) -> TurnLine:
    result = turn.result
    line: TurnLine = {"output": turn.output, "prompt": prompt_to_wire(turn.prompt)}
    if isinstance(result, Reply):
        _add_unless_empty(
            line,
            reasoning=result.reasoning,
            tool_calls=[_call_line(call) for call in result.tool_calls],
            cut_off=result.cut_off,
            capped_at=result.capped_at,
            truncated=result.truncated,
            notes=list(result.notes),
            refusal=result.refusal,
            reply_details=plain(result.details),
            output_tokens=result.output_tokens,
        )
    elif isinstance(result, TextScore):
        line["continuation"] = turn.options[0]
        line["logprobs"] = [max(float(result.logprob), NO_CHANCE)]
        _add_unless_empty(
            line,
            is_greedy=bool(result.is_greedy),
            scored_tokens=result.tokens,
            truncated=result.truncated,
        )
    elif isinstance(result, OptionScores) and result.logprobs:
        line["logprobs"] = [max(float(logprob), NO_CHANCE) for logprob in result.logprobs]
    _add_unless_empty(
        line, dropped_examples=turn.dropped_examples, prompt_tokens=result.prompt_tokens
    )
    return line


def _call_line(call: ToolCall) -> dict[str, Any]:
    """What a provider needs sent back is long and opaque, and is not saved."""
    return {name: value for name, value in plain(call).items() if name != "provider_data"}


def _add_unless_empty(line: TurnLine, **values: Any) -> None:
    cast(dict[str, Any], line).update({key: value for key, value in values.items() if value})
