"""From messages to the text of a prompt, through a chat template."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from pytest_edueval.core.errors import EngineError, FatalEngineError, explain
from pytest_edueval.core.messages import Message, ToolCall
from pytest_edueval.engines.chat_templates import BUILT_IN, built_in, with_fixed_date
from pytest_edueval.engines.tokens.jobs import Ids

Tools = Sequence[Mapping[str, Any]]
Turn = dict[str, Any]


class ChatTemplate:
    """The template that the user gave, or else the tokenizer's. A `Codec` makes one and calls it.

    Attributes:
        format: The built-in format, if the template is one.
        source: The text of the template, or of all that the tokenizer has. It may be empty.
    """

    def __init__(
        self, tokenizer: Any, template: str | None, arguments: Mapping[str, Any], *, seq2seq: bool
    ) -> None:
        self._tokenizer = tokenizer
        self._template = template
        self._arguments = dict(arguments)
        self._seq2seq = seq2seq
        self.format = built_in(template)
        self.source = str(template or getattr(tokenizer, "chat_template", None) or "")

    def render(
        self, messages: Sequence[Message], *, tools: Tools = (), continue_last: bool = False
    ) -> str:
        """The messages as text, up to where the assistant's reply starts or goes on."""
        if not self.source:
            if self._seq2seq:
                return "\n\n".join(message.content for message in messages)
            raise FatalEngineError(
                "this model has no chat template. Give one with --edueval-model-arg "
                "chat_template=FILE, or name a built-in format: "
                f"{', '.join(BUILT_IN)}. The first is for base models."
            )
        options: dict[str, Any] = {}
        if tools:
            options["tools"] = [dict(tool) for tool in tools]
        if continue_last:
            options |= {"add_generation_prompt": False, "continue_final_message": True}
        text = self._apply(_turns(messages), **options)
        self._require_shown(text, messages, tools)
        return text

    def infer_turn_end(
        self, encode: Callable[[str], Ids], special: Collection[int]
    ) -> frozenset[int]:
        """The special token with which the template ends a reply, which a checkpoint may not list.

        Some templates end the reasoning with the same token. Then it is the next that counts.
        """
        thought, answer = "Let me see.", "Quite so."
        ask, reply = {"role": "user", "content": "Ready?"}, {"role": "assistant", "content": answer}
        reasoned = reply | dict.fromkeys(("thinking", "reasoning", "reasoning_content"), thought)
        try:
            after = encode(self._apply([ask, reply, ask]).partition(answer)[2])
        except EngineError:
            return frozenset()
        try:
            last_turn = self._apply([ask, reasoned], add_generation_prompt=False)
        except EngineError:
            last_turn = ""
        within, _, after_last = last_turn.partition(thought)[2].partition(answer)
        in_turn = set(encode(within))
        if in_turn.intersection(after[:1]):
            after = [token for token in encode(after_last) if token not in in_turn]
        return frozenset(token for token in after[:1] if token in special)

    def _apply(self, turns: list[Turn], **options: Any) -> str:
        arguments = {"add_generation_prompt": True, **self._arguments, **options, "tokenize": False}
        try:
            chosen = self._tokenizer.get_chat_template(self._template, options.get("tools"))
            template = with_fixed_date(chosen)
            return str(
                self._tokenizer.apply_chat_template(turns, chat_template=template, **arguments)
            )
        except Exception as error:  # a template may raise anything
            raise EngineError(f"the chat template failed: {explain(error)}") from error

    def _require_shown(self, text: str, messages: Sequence[Message], tools: Tools) -> None:
        """A template that knows nothing of tools leaves them and their calls out, in silence."""
        names = [tool.get("function", tool).get("name", "") for tool in tools]
        names += [call.name for message in messages for call in message.tool_calls]
        if missing := [name for name in names if name not in text]:
            raise EngineError(f"the chat template leaves out the tool {missing[0]!r}.")
        if self.format and any(message.role == "tool" for message in messages):
            raise EngineError("a built-in chat format has no place for the result of a tool.")


def _turns(messages: Sequence[Message]) -> list[Turn]:
    """Messages as templates read them: arguments are objects, and a result names its tool."""
    names: dict[str | None, str] = {}
    turns = []
    for message in messages:
        turn = message.to_wire()
        if message.tool_calls:
            turn["tool_calls"] = [_call_for_template(call) for call in message.tool_calls]
            names.update((call.id, call.name) for call in message.tool_calls)
        if message.tool_call_id in names:
            turn["name"] = names[message.tool_call_id]
        turns.append(turn)
    return turns


def _call_for_template(call: ToolCall) -> dict[str, Any]:
    # Most templates fail on arguments that are not an object.
    arguments = dict(call.arguments) if call.unparsed is None else {"unparsed": call.unparsed}
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}
