"""A model's outputs, as `replay` holds them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

# The benchmark (None for any), the item's id, and the sample.
Place = tuple[str | None, str, int]

# The keys of a saved turn that `read_turn` reads.
TURN_KEYS = (
    *("output", "reasoning", "cut_off", "tool_calls", "reply_details", "notes", "refusal"),
    *("logprobs", "is_greedy", "continuation", "truncated"),
    *("prompt_tokens", "output_tokens", "scored_tokens"),
)


@dataclass(frozen=True, slots=True)
class Output:
    """The answer to one request. A user's record may also stand for several scored texts."""

    text: str | None = ""
    """None if the record has only log-probabilities."""
    reasoning: str = ""
    cut_off: bool = False
    logprobs: tuple[float, ...] | None = None
    """Those of the options, or of the texts that were scored."""
    error: str | None = None
    options: str = ""
    """The lettered options that its prompt listed, if the file says."""
    is_greedy: tuple[bool, ...] = ()
    """One for each of `logprobs`, if the file says."""
    continuation: str | None = None
    """The text that was scored, if this is a saved turn that scored one."""
    tool_calls: tuple[Mapping[str, Any], ...] = ()
    """Each has a `name`, and may have `arguments`, `unparsed` and an `id`."""
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)
    notes: tuple[str, ...] = ()
    refusal: str | None = None
    truncated: bool = False
    prompt_tokens: int = 0
    output_tokens: int = 0
    scored_tokens: int = 0


@dataclass
class Outputs:
    """All that a file holds. Its format's reader fills this in, and `ReplayEngine` reads it."""

    turns: dict[Place, tuple[Output, ...]] = field(default_factory=dict)
    judgements: dict[Place, tuple[Output, ...]] = field(default_factory=dict)
    questions: dict[Place, str] = field(default_factory=dict)
    """Where a file does not say which task an id is from: the question that an output is for."""
    model: str | None = None
    """The name of the model that wrote them, if the file gives one."""


def read_turn(turn: Mapping[str, Any], options: str = "") -> Output:
    """A saved turn, or a user's record with the same keys.

    Raises `KeyError`, `TypeError` or `ValueError`, to which the caller adds the file and the line.
    """
    logprobs = _logprobs(turn.get("logprobs"))
    calls = tuple(map(_tool_call, _as_list(turn.get("tool_calls"))))
    text: str | None
    if "output" in turn or not (logprobs or calls):
        text = "" if turn["output"] is None else as_text(turn["output"], "output")
    else:
        text = "" if calls else None
    # A user's file may have these keys for purposes of its own.
    details, notes, refusal = turn.get("reply_details"), turn.get("notes"), turn.get("refusal")
    return Output(
        text,
        reasoning=str(turn.get("reasoning") or ""),
        cut_off=turn.get("cut_off") is True or turn.get("finish_reason") == "length",
        logprobs=logprobs or None,
        options=options,
        is_greedy=_is_greedy(turn.get("is_greedy"), len(logprobs)),
        continuation=turn.get("continuation") if logprobs else None,
        tool_calls=calls,
        details=details if isinstance(details, dict) else {},
        notes=tuple(map(str, notes)) if isinstance(notes, list) else (),
        refusal=refusal if refusal and isinstance(refusal, str) else None,
        truncated=turn.get("truncated") is True,
        prompt_tokens=_count(turn.get("prompt_tokens")),
        output_tokens=_count(turn.get("output_tokens")),
        scored_tokens=_count(turn.get("scored_tokens")),
    )


def as_text(value: object, key: str) -> str:
    """The value of `key`, which may be text or a number."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise TypeError(f'"{key}" must be text, not {value!r}')
    return str(value)


def _as_list(value: Any) -> list[Any]:
    if value is None or value == "":
        return []
    return value if isinstance(value, list) else [value]


def _logprobs(value: Any) -> tuple[float, ...]:
    try:
        return tuple(map(float, _as_list(value)))
    except (TypeError, ValueError):
        raise ValueError(f'"logprobs" must be a list of numbers, not {value!r:.80}') from None


def _is_greedy(value: Any, count: int) -> tuple[bool, ...]:
    flags = tuple(_as_list(value))
    if flags and (len(flags) != count or any(flag not in (True, False) for flag in flags)):
        raise ValueError(f'"is_greedy" must have true or false for each of {count} "logprobs"')
    return tuple(map(bool, flags))


def _tool_call(call: Any) -> Mapping[str, Any]:
    match call:
        case {"function": {"name": str()} as function}:  # OpenAI's form
            return {**function, "id": call.get("id")}
        case {"name": str()}:
            return dict(call)
    raise ValueError(f'each of "tool_calls" needs a "name" and "arguments", unlike {call!r:.80}')


def _count(value: Any) -> int:
    return value if isinstance(value, int) else 0
