"""What the model is asked: an item's own prompt, and the solved examples before it."""

import re
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase as LETTERS

from pytest_edueval.benchmarks._prompts import Template
from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.items import Item
from pytest_edueval.core.messages import Message, Prompt
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.questions import Question
from pytest_edueval.data.text import read_text

OWN_PLACEHOLDERS = ("question", "options", "instruction")

_ENDING = 'Finish your reply with a line of the form "Answer: X", where X is '
_INSTRUCTIONS = {
    "choice": _ENDING + "the letter of the right option.",
    "number": _ENDING + "just the number.",
    "exact": _ENDING + "just the answer, as short as it can be, in the language of the question.",
    "math": _ENDING + "just the result, in LaTeX if it is a formula.",
    "calls": "",
}
_OPEN_INSTRUCTION = "Answer directly, in the language of the question."
_LATEX_COMMAND = re.compile(r"\\[A-Za-z]+\*?(?:\{+[^{}]*\}+)+")


def names_in_prompt(path: Path | None) -> frozenset[str]:
    r"""What a prompt file has in braces. The `answer` of `\boxed{answer}` names no column."""
    if path is None:
        return frozenset()
    if not path.exists():
        raise UsageError(f"the prompt file {missing_path(path)}")
    return Template(_LATEX_COMMAND.sub("", read_text(path))).names


@dataclass(frozen=True, kw_only=True)
class Prompter:
    """Makes the prompts of one file's items."""

    template: Template | None
    scores_options: bool
    names_option_columns: bool
    """The template shows the options itself, by the names of their columns."""

    def prompt(self, item: Item, shots: int | None = None) -> Prompt:
        """The item's prompt, after its first `shots` examples, or after all of them."""
        examples = item.meta.get("examples", ())[:shots]
        own = self._own_messages(item)
        if self.scores_options and "messages" not in item.meta:
            solved = (f"{chat[-2].content} {chat[-1].content}" for chat in examples)
            return "\n\n".join([*solved, own[0].content])
        start = 1 if own[0].role == "system" else 0
        return (*own[:start], *(message for chat in examples for message in chat), *own[start:])

    def solved(self, item: Item, question: Question) -> tuple[Message, ...]:
        """An item as an example: its messages, and then a right reply."""
        kind, keys = item.meta["kind"], item.meta["answers"]
        reply = keys[0] if keys else str(item.target)
        if kind in _INSTRUCTIONS and not self.scores_options and not question.messages:
            is_worked = bool(keys) and keys[0] != question.answers[0]
            working = re.sub(r"\n#+ .+\Z", "", question.answers[0]) + "\n" if is_worked else ""
            reply = f"{working}Answer: {reply}"
        asked = (message for message in self._own_messages(item) if message.role != "system")
        return (*asked, Message("assistant", reply))

    def _own_messages(self, item: Item) -> tuple[Message, ...]:
        """A chat is sent as it is, unless a template is to wrap the user's last message."""
        messages: tuple[Message, ...] = item.meta.get("messages", ())
        if not messages:
            return (Message("user", self._text(item, item.question)),)
        users = [n for n, message in enumerate(messages) if message.role == "user"]
        if self.template is None or not users:
            return messages
        last = users[-1]
        wrapped = Message("user", self._text(item, messages[last].content))
        return (*messages[:last], wrapped, *messages[last + 1 :])

    def _text(self, item: Item, question: str) -> str:
        options = "\n".join(f"{a}. {text}" for a, text in zip(LETTERS, item.options, strict=False))
        instruction = _INSTRUCTIONS.get(item.meta["kind"], _OPEN_INSTRUCTION)
        if self.scores_options:
            instruction = "Answer:"
        if self.template is None:
            gap = "\n" if self.scores_options else "\n\n"
            return gap.join(filter(None, (question, options, instruction)))
        values = {"question": question, "options": options, "instruction": instruction}
        values |= item.meta.get("fills", {})
        # A template that has no place for the options still shows them.
        if options and "options" not in self.template.names and not self.names_option_columns:
            if "question" not in self.template.names:
                return f"{self.template.fill(**values)}\n{options}"
            values["question"] += f"\n{options}"
        return self.template.fill(**values)
