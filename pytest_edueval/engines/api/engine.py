"""What the engines for served models have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ValidationError

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import (
    EngineError,
    FatalEngineError,
    PromptTooLong,
    UsageError,
    require_extra,
)
from pytest_edueval.core.hashing import fingerprint, plain
from pytest_edueval.core.replies import Split, opens_reasoning, split_reply
from pytest_edueval.core.requests import GenerateRequest, Prompt, Reply, RoomRequest, Sampling
from pytest_edueval.engines.api.client import Json
from pytest_edueval.engines.api.credentials import Access, Vendor, check_key, find_access
from pytest_edueval.engines.api.parameters import (
    Parameters,
    blames_every_request,
    check_extra_body,
    rejected_setting,
)
from pytest_edueval.engines.api.server import Refused, Server
from pytest_edueval.engines.api.settings import DELIVERY_SETTINGS, ApiSettings
from pytest_edueval.engines.api.window import Window

Shape = TypeVar("Shape", bound=BaseModel)


@dataclass(frozen=True)
class Said:
    """A reply as the server gave it."""

    text: str
    reasoning: str
    out_of_tokens: bool
    prompt_tokens: int
    output_tokens: int


class ApiEngine(Engine):
    vendor: ClassVar[Vendor]

    def __init__(self, model: str, base: Path, settings: ApiSettings) -> None:
        check_extra_body(settings.extra_body or {})
        self._model = model
        self._settings = settings
        self._window = Window(settings.tokenizer, settings.context_length, base)
        self._parameters = Parameters(settings.omit)
        self._server: Server | None = None
        self._reasons = False
        self.share(1, 0)

    @property
    def spec(self) -> str:
        return f"{self.vendor.sdk}:{self._model}"

    def share(self, workers: int, gpus: int) -> None:
        total = self._settings.concurrency
        if workers > total:
            raise UsageError(
                f"concurrency={total} is the total for all workers, which leaves none for some "
                f"of these {workers}. One process can fill it, so -n is seldom needed."
            )
        self._slots = total // workers
        # An item that waits for a retry or a judge should not leave a slot empty.
        self.concurrency = 2 * self._slots

    def check(self) -> None:
        require_extra(self.vendor.sdk, self.vendor.sdk)
        official = self._access.address == self.vendor.url
        check_key(self._access, required=official or bool(self._settings.api_key_env))
        self._window.check()

    def service(self) -> str:
        return fingerprint(self.spec, self._access.address, self._shaping_settings())

    def fingerprint(self) -> str | None:
        """Named weights are the same wherever they are served, so the address has no part."""
        if self._settings.revision is None:
            return None
        return fingerprint(self.spec, self._shaping_settings())

    def public_settings(self) -> dict[str, Any]:
        given = plain(self._settings.given_settings())
        kept = {key: value for key, value in given.items() if key not in DELIVERY_SETTINGS}
        return {**self._access.secrets.hide_in_settings(kept), "base_url": self._access.shown}

    async def room(self, request: RoomRequest) -> int | None:
        return await self._window.room(self._as_sent(request.prompt))

    async def generate(self, request: GenerateRequest) -> Reply:
        prompt, asked = self._as_sent(request.prompt), request.sampling
        sampling = replace(asked, max_tokens=await self._budget(prompt, asked.max_tokens))
        stop = () if self._reasons else asked.stop
        said = await self._complete(prompt, replace(sampling, stop=stop))
        split = _split(said, prompt, asked)
        if stop and not (split.text or split.stopped or said.out_of_tokens):
            # A server applies stop strings within reasoning too, which ends it without an answer.
            said = await self._complete(prompt, replace(sampling, stop=()))
            split = _split(said, prompt, asked)
        self._reasons |= bool(split.reasoning)
        hide = self._access.secrets.hide_in_reply
        return Reply(
            hide(split.text),
            reasoning=hide(split.reasoning),
            cut_off=said.out_of_tokens and not split.stopped,
            capped_at=sampling.max_tokens if sampling.max_tokens < asked.max_tokens else None,
            prompt_tokens=said.prompt_tokens,
            output_tokens=said.output_tokens,
        )

    async def close(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.close()

    def _as_sent(self, prompt: Prompt) -> Prompt:
        """The prompt in the form that this API takes."""
        raise NotImplementedError

    async def _complete(self, prompt: Prompt, sampling: Sampling) -> Said:
        raise NotImplementedError

    def _headers(self, body: Json) -> Mapping[str, str]:
        return {}

    def _cannot_honour(self, parameter: str, why: str, *, otherwise: str = "") -> FatalEngineError:
        omit = ",".join([*self._settings.omit, parameter])
        return FatalEngineError(
            f"{self.spec} cannot honour {parameter}: {why}. {otherwise}To run without it, pass "
            f"--edueval-model-arg omit={omit} (for a judge, --edueval-judge-arg)."
        )

    async def _post(self, path: str, body: Json, shape: type[Shape]) -> Shape:
        """Send a request, in another form if the server rejects one that means the same."""
        if self._server is None:
            self.check()
            self._server = Server(self.spec, self.vendor, self._access, self._settings, self._slots)
        server = self._server
        await server.wait_until_ready()
        body = self._parameters.adapt(path, {"model": self._model, **body})
        answer: Json | None = None
        while answer is None:
            sent = _merged(body, self._settings.extra_body or {})
            try:
                answer = await server.post(path, sent, self._headers(sent))
            except Refused as refused:
                body = self._rephrase(path, body, refused)
        try:
            return shape.model_validate(answer)
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise EngineError(f"the reply of {self.spec} breaks the protocol ({problem}).")

    def _rephrase(self, path: str, body: Json, refused: Refused) -> Json:
        if other := self._parameters.learn(path, body, refused.failure):
            return other
        if parameter := rejected_setting(body, refused.failure):
            raise self._cannot_honour(parameter, str(refused.failure)) from None
        if blames_every_request(body | (self._settings.extra_body or {}), refused.failure):
            raise FatalEngineError(str(refused)) from None
        raise refused

    async def _budget(self, prompt: Prompt, wanted: int) -> int:
        room = await self._window.room(prompt)
        if room is not None and room < 1:
            window = self._settings.context_length or 0
            raise PromptTooLong(
                f"the prompt needs {window - room + 1} tokens, and context_length is {window}."
            )
        return wanted if room is None else min(wanted, room)

    def _shaping_settings(self) -> list[Any]:
        left_out = DELIVERY_SETTINGS | {"base_url", "tokenizer"}
        settings = {k: v for k, v in self._settings.settings().items() if k not in left_out}
        return [settings, self._window.fingerprint()]

    @cached_property
    def _access(self) -> Access:
        own = self._settings
        return find_access(self.vendor, own.base_url, own.api_key_env, own.extra_body)


def _split(said: Said, prompt: Prompt, sampling: Sampling) -> Split:
    if said.reasoning:
        split = split_reply(said.text.lstrip(), sampling.stop)
        return split._replace(reasoning=f"{said.reasoning.strip()}\n{split.reasoning}".strip())
    thinking = isinstance(prompt, str) and opens_reasoning(prompt)
    return split_reply(said.text, sampling.stop, thinking=thinking)


class _Unshown(dict[str, Any]):
    """`extra_body` may hold a key, and `--showlocals` prints every frame's variables."""

    def __repr__(self) -> str:
        return "<a request's body>"


def _merged(body: Json, extra: Json) -> Json:
    both = {k: v for k, v in extra.items() if isinstance(v, dict) and isinstance(body.get(k), dict)}
    return _Unshown(body | extra | {key: body[key] | value for key, value in both.items()})
