"""The parts of a chat or text completion that are read, in the variants that servers send."""

from pydantic import BaseModel, Field


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Part(BaseModel):
    type: str = "text"
    text: str = ""


class ChatMessage(BaseModel):
    content: str | list[Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class Token(BaseModel):
    token: str
    logprob: float | None = None


class Step(Token):
    top_logprobs: list[Token] | None = None


class Logprobs(BaseModel):
    """A chat lists `content`. A text completion has the other three, except in llama.cpp."""

    content: list[Step] | None = None
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None


class Choice(BaseModel):
    finish_reason: str | None = None
    logprobs: Logprobs | None = None

    @property
    def said(self) -> str:
        raise NotImplementedError

    @property
    def thought(self) -> str:
        return ""


class TextChoice(Choice):
    text: str | None

    @property
    def said(self) -> str:
        return self.text or ""


class ChatChoice(Choice):
    message: ChatMessage

    @property
    def said(self) -> str:
        content = self.message.content
        if isinstance(content, list):
            return "".join(part.text for part in content if part.type == "text")
        return content or self.message.refusal or ""

    @property
    def thought(self) -> str:
        return self.message.reasoning_content or self.message.reasoning or ""


class TextCompletion(BaseModel):
    choices: list[TextChoice] = Field(min_length=1)
    usage: Usage | None = None


class ChatCompletion(BaseModel):
    choices: list[ChatChoice] = Field(min_length=1)
    usage: Usage | None = None
