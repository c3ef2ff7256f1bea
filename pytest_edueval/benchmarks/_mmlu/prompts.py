"""MMLU's prompts. The three plain-text forms are formats, exact to the character."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from pytest_edueval.benchmarks._mmlu.files import LETTERS, Row
from pytest_edueval.core.errors import DataUnavailable, require_extra
from pytest_edueval.core.requests import Message
from pytest_edueval.data.downloads import hub_file

_HEADER = "The following are multiple choice questions (with answers) about {}.\n\n"
_CHAT_TASK = (
    "Here is a multiple-choice question on {subject}. Decide which option is correct, and finish "
    'your reply with a line of the form "Answer: X", where X is that option\'s letter.\n\n{body}'
)
_HENDRYCKS_TOKENS = 2048


def plain_prompt(protocol: str, subject: str, examples: Sequence[Row], row: Row) -> str:
    gap = " " if protocol == "hendrycks" else ""
    cue = "Answer_:" if protocol == "lemonade" else "Answer:"
    strip = protocol == "harness"
    shots = "".join(f"{_body(each, strip)}\n{cue} {each.answer}\n\n" for each in examples)
    return f"{_HEADER.format(gap + subject.replace('_', ' '))}{shots}{_body(row, strip)}\n{cue}"


def chat_prompt(subject: str, examples: Sequence[Row], row: Row) -> list[Message]:
    """Each example is an earlier exchange of the conversation."""
    messages = []
    for each in (*examples, row):
        task = _CHAT_TASK.format(subject=subject.replace("_", " "), body=_body(each, strip=True))
        messages += [Message("user", task), Message("assistant", f"Answer: {each.answer}")]
    return messages[:-1]


def fits_hendrycks(prompt: str) -> bool:
    """The original code measures every model's prompt in GPT-2's tokens."""
    if len(prompt.encode()) <= _HENDRYCKS_TOKENS:  # a token is at least one byte
        return True
    return len(_gpt2_tokenizer().encode(prompt)) <= _HENDRYCKS_TOKENS


@cache
def _gpt2_tokenizer() -> Any:
    require_extra("hub", "tokenizers", error=DataUnavailable)
    from tokenizers import Tokenizer

    try:
        path = hub_file("openai-community/gpt2", "tokenizer.json", kind="model")
    except DataUnavailable as error:
        raise DataUnavailable(f"the hendrycks protocol counts GPT-2 tokens, but {error}") from None
    return Tokenizer.from_file(str(path))


@lru_cache(maxsize=64)  # each of a subject's prompts has the same examples
def _body(row: Row, strip: bool) -> str:
    options = "".join(f"\n{a}. {text}" for a, text in zip(LETTERS, row.options, strict=True))
    return (row.question.strip() if strip else row.question) + options
