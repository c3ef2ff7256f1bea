"""The lines of `items.jsonl`."""

import json
from collections.abc import Mapping
from typing import Any

from pytest_edueval.core.hashing import fingerprint, plain
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.core.records import Key, Outcome, Record
from pytest_edueval.core.requests import Reply, Turn

Line = dict[str, Any]


def item_line(
    key: Key,
    outcome: Outcome,
    item: Item | None = None,
    attempt: Attempt | None = None,
    scores: Mapping[str, float] | None = None,
    error: str | None = None,
) -> Line:
    line: Line = {
        **key._asdict(),
        "outcome": outcome.value,
        "answer": plain(attempt.answer) if attempt else None,
        "target": plain(item.target) if item else None,
        "output": None,
        "scores": dict(scores or {}),
    }
    if item:
        line |= _about(item)
    if error:
        line["error"] = error
    if attempt and attempt.details:
        line["details"] = plain(attempt.details)
    if attempt and attempt.turns:
        turns = [_turn(turn) for turn in attempt.turns]
        line |= turns[-1]
        if len(turns) > 1:
            line["transcript"] = turns
    if attempt and attempt.judge_turns:
        line["judgement"] = [_turn(turn) for turn in attempt.judge_turns]
    return line


def turns_of(line: Line) -> list[Line]:
    """An item's requests and answers. One that took a single turn is its own transcript."""
    return list(line.get("transcript") or ([line] if "prompt" in line else []))


def output_digest(line: Line) -> str | None:
    """A few characters that stand for what the model said, if it said anything."""
    if line.get("output") is None:
        return line.get("output_digest")
    return fingerprint(line["output"])[:4]


def record_of(line: Line) -> Record:
    answer = line["answer"]
    return Record(
        Key(line["benchmark"], line["task"], line["id"], line["sample"]),
        Outcome(line["outcome"]),
        line["scores"],
        answer if answer is None or isinstance(answer, str) else json.dumps(answer, sort_keys=True),
        tuple(line.get("facets", ())),
        line.get("cluster"),
    )


def _about(item: Item) -> Line:
    optional = {
        "options": plain(item.options),
        "facets": [f"{name}/{value}" for name, value in item.facet_values()],
        "cluster": None if item.cluster is None else str(item.cluster),
    }
    return {
        "question": plain(item.question),
        # By this, two runs can tell that an id means the same question in both.
        "digest": fingerprint(item.question, item.options, item.target)[:12],
        **{key: value for key, value in optional.items() if value},
    }


def _turn(turn: Turn) -> Line:
    result = turn.result
    optional: Line = {"dropped_examples": turn.dropped_examples}
    if isinstance(result, Reply):
        optional |= {
            "reasoning": result.reasoning,
            "cut_off": result.cut_off,
            "capped_at": result.capped_at,
            "output_tokens": result.output_tokens,
        }
    elif result.logprobs:
        # JSON has no infinity.
        optional["logprobs"] = [max(float(logprob), -1e300) for logprob in result.logprobs]
    optional["prompt_tokens"] = result.prompt_tokens
    always = {"output": turn.output, "prompt": plain(turn.prompt)}
    return always | {key: value for key, value in optional.items() if value}
