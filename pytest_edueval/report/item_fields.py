"""What there is to show of a saved item. The terminal and the page both draw these fields."""

import heapq
import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_edueval.report.text import answer_text
from pytest_edueval.results.lines import NO_CHANCE, Line, TurnLine, turns_of

_MARKED_SHARE = 0.1
_LEAST_MARKED_KL = 0.001  # below this, a change is the rounding of the arithmetic
_LISTED_TOKENS, _CONTEXT_TOKENS = 5, 6
_DRIFT_DETAILS = ("pieces", "token_kl", "moved", "window")


@dataclass(frozen=True, slots=True)
class TextField:
    label: str
    text: str


@dataclass(frozen=True, slots=True)
class TableField:
    label: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True, slots=True)
class OptionsField:
    """The log-probability of each option."""

    logprobs: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class MarkedField:
    """A text in pieces. Each has its KL if it is among the most changed tokens, and else 0."""

    label: str
    pieces: tuple[tuple[str, float], ...]


Field = TextField | TableField | OptionsField | MarkedField


def first_prompt(line: Line) -> str:
    """The item's first prompt as text, if it has one."""
    turns = turns_of(line)
    return prompt_text(turns[0]["prompt"]) if turns else ""


def fields_of(line: Line) -> Iterator[Field]:
    """Everything that followed the first prompt, but for the answer, the target and the scores."""
    turns = turns_of(line)
    details = dict(line["details"]) if isinstance(line.get("details"), dict) else {}
    drift = list(_token_drift(details))
    if drift:
        details = {name: value for name, value in details.items() if name not in _DRIFT_DETAILS}
    yield from drift
    yield from _conversation([turn for turn in turns if "continuation" not in turn])
    scored = [turn for turn in turns if "continuation" in turn]
    if scored:
        yield _likelihoods(scored, first_prompt(line), with_text=not drift)
    elif line.get("logprobs"):
        yield OptionsField(tuple(line["logprobs"]))
    for execution in line.get("executions", ()):
        yield from _execution(execution)
    grades = _grades(details.get("grades"))
    if grades:
        del details["grades"]
        yield grades
    else:
        for turn in line.get("judgement", ()):
            yield TextField("judge", answer_text(turn.get("output")))
    for name, value in details.items():
        if line["scores"].get(name, object()) != value:
            yield TextField(str(name), answer_text(value))
    for name, stats in line.get("stats", {}).items():
        if name not in (*line["scores"], "sections"):
            yield TextField(f"recorded for {name}", answer_text(stats))
    for label, text in (("assertion", line.get("message")), ("error", line.get("error"))):
        if text:
            yield TextField(label, answer_text(text))


def prompt_text(prompt: str | Sequence[Mapping[str, Any]]) -> str:
    """A prompt as text. Each message of a chat opens with its role."""
    if isinstance(prompt, str):
        return prompt
    return "\n".join(f"[{message['role']}] {_message_text(message)}" for message in prompt)


def _message_text(message: Mapping[str, Any]) -> str:
    calls = (call.get("function", call) for call in message.get("tool_calls") or ())
    return "\n".join(filter(None, [answer_text(message["content"]), *map(_call_text, calls)]))


def _call_text(call: Mapping[str, Any]) -> str:
    arguments = call.get("unparsed")
    if arguments is None:
        arguments = call.get("arguments")
    return f"{call.get('name')}({answer_text(arguments)})"


def _conversation(turns: Sequence[TurnLine]) -> Iterator[Field]:
    for place, turn in enumerate(turns):
        number = f" {place + 1}" if len(turns) > 1 else ""
        if place:
            yield from _later_prompt(turns[place - 1]["prompt"], turn["prompt"], number)
        if turn.get("reasoning"):
            yield TextField(f"reasoning{number}", answer_text(turn["reasoning"]))
        if turn.get("output") or not turn.get("tool_calls"):
            yield TextField(f"output{number}", answer_text(turn.get("output")))
        for call in turn.get("tool_calls", ()):
            yield TextField("tool call", _call_text(call))
        if turn.get("refusal"):
            yield TextField("refusal", answer_text(turn["refusal"]))
        if turn.get("truncated"):
            yield TextField("note", "The start of the prompt was cut away to fit the window.")
        for note in turn.get("notes", ()):
            yield TextField("note", answer_text(note))


def _later_prompt(
    earlier: str | list[dict[str, Any]], prompt: str | list[dict[str, Any]], number: str
) -> Iterator[Field]:
    """Of a chat that goes on, only the messages that have not been shown yet."""
    if isinstance(prompt, str) or prompt[: len(earlier)] != earlier or prompt == earlier:
        yield TextField(f"prompt{number}", prompt_text(prompt))
        return
    added = prompt[len(earlier) :]
    if added[0]["role"] == "assistant":
        added = added[1:]
    for message in added:
        if message["role"] == "tool":
            yield TextField("tool result", _message_text(message))
        else:
            yield TextField(f"prompt{number}", prompt_text([message]))


def _likelihoods(turns: Sequence[TurnLine], shown_prompt: str, *, with_text: bool) -> TableField:
    contexts = [prompt_text(turn["prompt"]) for turn in turns]
    logprobs = [turn.get("logprobs", [NO_CHANCE])[0] for turn in turns]
    columns = {}
    if set(contexts) != {shown_prompt}:
        # Contexts that differ, as WinoGrande's do, usually do so in their last line.
        columns["context"] = [context.rsplit("\n", 1)[-1] for context in contexts]
    if with_text:
        columns["continuation"] = [answer_text(turn["continuation"]) for turn in turns]
    columns["log-likelihood"] = [logprob_text(logprob) for logprob in logprobs]
    columns["tokens"] = [str(turn.get("scored_tokens", "")) for turn in turns]
    columns["note"] = [
        _likelihood_note(turn, likeliest=len(turns) > 1 and logprob == max(logprobs))
        for turn, logprob in zip(turns, logprobs, strict=True)
    ]
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    return TableField("likelihoods", tuple(filled), tuple(zip(*filled.values(), strict=True)))


def _likelihood_note(turn: TurnLine, *, likeliest: bool) -> str:
    notes = {
        "likeliest": likeliest,
        "greedy": turn.get("is_greedy"),
        "context cut": turn.get("truncated"),
    }
    return ", ".join(note for note, holds in notes.items() if holds)


def logprob_text(logprob: float) -> str:
    """A saved log-probability, to three decimals."""
    return "-inf" if logprob <= NO_CHANCE else f"{logprob:.3f}"


def _execution(execution: Mapping[str, Any]) -> Iterator[Field]:
    """How it ended comes before its files, which are long."""
    program = execution.get("program", {})
    ended = (
        "timed out" if execution.get("timed_out") else f"exit status {execution.get('exit_code')}"
    )
    yield TextField("command", f"{shlex.join(program.get('command', ()))}: {ended}")
    for stream in ("stdout", "stderr"):
        if execution.get(stream):
            yield TextField(stream, answer_text(execution[stream]))
    for name, text in program.get("files", {}).items():
        yield TextField(f"file {name}", answer_text(text))


def _grades(grades: object) -> TableField | None:
    """None unless they are a judge's. A user's benchmark may keep anything under that name."""
    if not (isinstance(grades, dict) and grades):
        return None
    rows = []
    for name, grade in grades.items():
        if not (isinstance(grade, dict) and grade.keys() >= {"score", "points", "reason"}):
            return None
        score = answer_text(grade["score"]).removesuffix(".0")
        rows.append((name, f"{score} of {grade['points']}", answer_text(grade["reason"])))
    return TableField("judge", ("criterion", "score", "reason"), tuple(rows))


def _token_drift(details: Mapping[str, Any]) -> Iterator[Field]:
    """The text of an item of the `text` benchmark, if it ran against a baseline."""
    pieces, kls = details.get("pieces"), details.get("token_kl")
    if not (isinstance(pieces, list) and isinstance(kls, list) and len(pieces) == len(kls)):
        return
    if not all(isinstance(kl, int | float) and math.isfinite(kl) for kl in kls):
        return
    pieces = [answer_text(piece) for piece in pieces]
    moved = (place for place, kl in enumerate(kls) if kl >= _LEAST_MARKED_KL)
    most = heapq.nlargest(math.ceil(_MARKED_SHARE * len(kls)), moved, key=kls.__getitem__)
    merged, start = [], 0
    for place in sorted(most):
        merged += [("".join(pieces[start:place]), 0.0), (pieces[place], round(kls[place], 4))]
        start = place + 1
    merged.append(("".join(pieces[start:]), 0.0))
    yield MarkedField("text", tuple(piece for piece in merged if piece[0]))
    rows = tuple(
        ("".join(pieces[max(0, n - _CONTEXT_TOKENS) : n]), repr(pieces[n]), f"{kls[n]:.3g}")
        for n in most[:_LISTED_TOKENS]
    )
    if rows:
        yield TableField("most changed", ("after", "token", "KL"), rows)
