"""The messages of a chat, and the tool calls that they may carry."""

import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request that a tool be run.

    Attributes:
        name: The tool's name.
        arguments: Its arguments, parsed from JSON.
        id: What the message with its result gives as `tool_call_id`.
        unparsed: The arguments as the model wrote them, if they are not a JSON object.
        provider_data: What the provider wants back with the call, such as signed reasoning.
    """

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict, hash=False)
    _: KW_ONLY
    id: str = ""
    unparsed: str | None = None
    provider_data: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.arguments, Mapping):
            raise TypeError(
                f"a ToolCall's arguments are a dictionary, not {self.arguments!r:.80}. "
                "Parse JSON text with json.loads."
            )


@dataclass(frozen=True, slots=True)
class Message:
    """One message of a chat.

    Attributes:
        role: Who speaks. A `tool` message holds the result of a call.
        content: The text.
        tool_calls: The calls that an assistant's message makes.
        tool_call_id: The `id` of the call that a `tool` message answers.
    """

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    _: KW_ONLY
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None

    def to_wire(self) -> dict[str, Any]:
        """The message as it is sent and saved: OpenAI's chat format, without unused fields."""
        wire: dict[str, Any] = {"role": self.role, "content": self.content}
        if self.tool_calls:
            wire["tool_calls"] = [call_to_wire(call) for call in self.tool_calls]
        if self.tool_call_id is not None:
            wire["tool_call_id"] = self.tool_call_id
        return wire


# A string reaches the model as it is. Messages go through the model's chat template.
Prompt = str | tuple[Message, ...]


def prompt_to_wire(prompt: Prompt) -> str | list[dict[str, Any]]:
    """A prompt as it is sent and saved."""
    return prompt if isinstance(prompt, str) else [message.to_wire() for message in prompt]


def call_to_wire(call: ToolCall) -> dict[str, Any]:
    """A tool call in OpenAI's format, in which the arguments are JSON text."""
    arguments = call.unparsed
    if arguments is None:
        arguments = json.dumps(dict(call.arguments), ensure_ascii=False)
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}
