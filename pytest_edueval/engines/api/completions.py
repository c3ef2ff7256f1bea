"""The parts of a chat or text completion that are read, in the variants that servers send."""

from typing import Any, NamedTuple

from pydantic import AliasChoices, BaseModel, Field


class Usage(BaseModel):
    """The tokens that a request took."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Part(BaseModel):
    """A part of a message whose content is a list."""

    type: str = "text"
    text: str = ""


class Function(BaseModel):
    """What a call asks for. Its arguments should be JSON text, but some servers parse them."""

    name: str
    arguments: Any = Field(None, validation_alias=AliasChoices("arguments", "input"))


class Call(BaseModel):
    """A call of a function, or of a custom tool."""

    id: str | None = None
    function: Function = Field(validation_alias=AliasChoices("function", "custom"))
    extra_content: Any = None
    """Gemini's signature of the reasoning behind the call."""


class ChatMessage(BaseModel):
    """What the assistant wrote."""

    content: str | list[Part] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: Any = None
    """OpenRouter's signed reasoning."""
    tool_calls: list[Call] | None = None
    function_call: Function | None = None
    """The one call that the older protocol allowed."""

    @property
    def text(self) -> str:
        """The content, without any part that is not text."""
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""

    @property
    def calls(self) -> list[Call]:
        """The tool calls, in either form."""
        if self.function_call and not self.tool_calls:
            return [Call(function=self.function_call)]
        return self.tool_calls or []


class Token(BaseModel):
    """A token and its log-probability."""

    token: str
    logprob: float | None = None


class Step(Token):
    """A generated token, and the likeliest ones in its place."""

    top_logprobs: list[Token] | None = None


class Logprobs(BaseModel):
    """A chat lists `content`. A text completion has the other three, except in llama.cpp."""

    content: list[Step] | None = None
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None


class _Choice(BaseModel):
    finish_reason: str | None = None
    logprobs: Logprobs | None = None


class TextChoice(_Choice):
    """The continuation of a text."""

    text: str | None

    @property
    def message(self) -> ChatMessage:
        """The text, in the form that a chat's reply has."""
        return ChatMessage(content=self.text)


class ChatChoice(_Choice):
    """The reply in a chat."""

    message: ChatMessage


class TextCompletion(BaseModel):
    """The answer of `/completions`."""

    choices: list[TextChoice] = Field(min_length=1)
    usage: Usage | None = None


class ChatCompletion(BaseModel):
    """The answer of `/chat/completions`."""

    choices: list[ChatChoice] = Field(min_length=1)
    usage: Usage | None = None


class Answer(NamedTuple):
    """What is used of either completion, and the seconds that it took."""

    choice: TextChoice | ChatChoice
    usage: Usage
    seconds: float
