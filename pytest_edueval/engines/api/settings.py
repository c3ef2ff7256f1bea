"""The settings of the `openai` and `anthropic` engines."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from pytest_edueval.core.settings import PathOrName, Settings

_Positive = Annotated[int, Field(ge=1)]
_Word = Annotated[str, Field(min_length=1)]
_Omissible = Literal[
    "temperature", "top_p", "top_k", "min_p", "repetition_penalty", "seed", "stop", "max_tokens"
]
_Omissions = Annotated[
    tuple[_Omissible, ...],
    BeforeValidator(lambda names: names.split(",") if isinstance(names, str) else names),
]


class ApiSettings(Settings):
    """What `--edueval-model-arg` can set for any served model."""

    # How the server is reached. None of these is part of an answer.
    api_key_env: _Word | None = None
    concurrency: Annotated[int, Field(ge=1, le=4096)] = 32
    timeout: Annotated[float, Field(gt=0)] = 600.0
    max_retries: Annotated[int, Field(ge=0)] = 6

    # What is asked, and of whom.
    base_url: _Word | None = None
    revision: _Word | None = None
    reasoning_effort: _Word | None = None
    extra_body: dict[str, Any] | None = None
    omit: _Omissions = ()
    tokenizer: PathOrName | None = None
    context_length: _Positive | None = None

    # What an item is whose prompt or reply the provider's filter stopped.
    refusals: Literal["error", "no_answer"] = "error"


class OpenAiSettings(ApiSettings):
    """The settings of `openai:NAME`."""

    name: ClassVar[str] = "openai"

    endpoint: Literal["auto", "chat"] = "auto"
    top_logprobs: _Positive = 20
    repetition_penalty_field: _Word | None = None


class AnthropicSettings(ApiSettings):
    """The settings of `anthropic:NAME`."""

    name: ClassVar[str] = "anthropic"


DELIVERY_SETTINGS = frozenset({"api_key_env", "concurrency", "timeout", "max_retries"})
