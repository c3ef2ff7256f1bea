"""One item in full: what the model was asked, what it said, and what was wanted."""

from collections.abc import Iterator
from typing import Any

from pytest_edueval.report.text import printable
from pytest_edueval.results.lines import Line, turns_of

_HEAD_LINES, _TAIL_LINES = 2, 14


def item_detail(line: Line, *, whole: bool) -> Iterator[str]:
    """Lines to print. Unless `whole`, the middle of a long prompt is left out."""
    for turn in turns_of(line):
        yield from _field("prompt", prompt_text(turn["prompt"]), whole)
        if "reasoning" in turn:
            yield from _field("reasoning", turn["reasoning"], whole)
        yield from _field("output", turn["output"], whole=True)
        if "logprobs" in turn:
            yield from _field("logprobs", "  ".join(f"{x:.3f}" for x in turn["logprobs"]), whole)
    yield from _field("answer", "(none)" if line["answer"] is None else line["answer"], whole)
    yield from _field("target", line["target"], whole)
    for name, score in line["scores"].items():
        yield from _field(name, f"{score:.4g}", whole)
    yield from _field("outcome", line["outcome"], whole)


def prompt_text(prompt: str | list[dict[str, str]]) -> str:
    if isinstance(prompt, str):
        return prompt
    return "\n".join(f"[{message['role']}] {message['content']}" for message in prompt)


def _field(label: str, value: Any, whole: bool) -> Iterator[str]:
    lines = printable(str(value)).split("\n")
    if not whole and (hidden := len(lines) - _HEAD_LINES - _TAIL_LINES) > 1:
        lines[_HEAD_LINES:-_TAIL_LINES] = [f"... {hidden} lines; -vv shows them ..."]
    for number, text in enumerate(lines):
        yield f"  {'' if number else label:<9} | {text}".rstrip()
