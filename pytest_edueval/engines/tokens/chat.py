"""From messages to the text of a prompt, through a chat template."""

from collections.abc import Mapping, Sequence
from typing import Any

from pytest_edueval.core.errors import EngineError, FatalEngineError, explain
from pytest_edueval.core.messages import Message
from pytest_edueval.engines.chat_templates import BUILT_IN, built_in, with_fixed_date


class ChatTemplate:
    """The template that the user gave, or else the tokenizer's. A `Codec` makes one and calls it.

    Attributes:
        format: The built-in format, if the template is one.
    """

    def __init__(
        self, tokenizer: Any, template: str | None, arguments: Mapping[str, Any], *, seq2seq: bool
    ) -> None:
        self._tokenizer = tokenizer
        self._template = template
        self._arguments = dict(arguments)
        self._seq2seq = seq2seq
        self.format = built_in(template)

    def render(self, messages: Sequence[Message], *, continue_last: bool = False) -> str:
        """The messages as text, up to where the assistant's reply starts or goes on."""
        if not (self._template or getattr(self._tokenizer, "chat_template", None)):
            if self._seq2seq:
                return "\n\n".join(message.content for message in messages)
            raise FatalEngineError(
                "this model has no chat template. Give one with --edueval-model-arg "
                "chat_template=FILE, or name a built-in format: "
                f"{', '.join(BUILT_IN)}. The first is for base models."
            )
        arguments = {"add_generation_prompt": True, **self._arguments, "tokenize": False}
        if continue_last:
            arguments |= {"add_generation_prompt": False, "continue_final_message": True}
        try:
            template = with_fixed_date(self._tokenizer.get_chat_template(self._template))
            render = self._tokenizer.apply_chat_template
            turns = [message.to_wire() for message in messages]
            return str(render(turns, chat_template=template, **arguments))
        except Exception as error:  # a template may raise anything
            raise EngineError(f"the chat template failed: {explain(error)}") from error
