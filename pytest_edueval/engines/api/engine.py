"""What the engines for served models have in common."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ValidationError

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import EngineError, FatalEngineError, UsageError, require_extra
from pytest_edueval.core.hashing import fingerprint, plain
from pytest_edueval.core.messages import ToolCall
from pytest_edueval.core.replies import split_reply
from pytest_edueval.core.requests import (
    GenerateRequest,
    Message,
    Prompt,
    Reply,
    Request,
    RoomRequest,
)
from pytest_edueval.core.validation import first_problem
from pytest_edueval.engines.api.credentials import Access, Vendor, check_key, find_access
from pytest_edueval.engines.api.failures import Json
from pytest_edueval.engines.api.parameters import (
    Parameters,
    blames_every_request,
    check_extra_body,
    rejected_setting,
    with_extra_body,
)
from pytest_edueval.engines.api.reasoning import Completion, ReplyReader
from pytest_edueval.engines.api.refusals import IN_A_ROW, Refusals
from pytest_edueval.engines.api.server import Refused, Server
from pytest_edueval.engines.api.settings import DELIVERY_SETTINGS, ApiSettings
from pytest_edueval.engines.api.window import Fitted, Window
from pytest_edueval.engines.tool_calls import parse_call, with_stable_ids

Shape = TypeVar("Shape", bound=BaseModel)

# Anthropic's SDK reckons with 128,000 tokens an hour, and waits ten minutes without streaming.
_TOKENS_A_SECOND, _USUAL_TIMEOUT = 128_000 / 3600, 600
_EMPTY = "the server's reply was empty"
_LOST_PROMPT = (
    "the server read far fewer tokens than the prompt has. If it drops the start of a long prompt, "
    "as Ollama does, raise its context length"
)
_COUNT_REFUSALS = "To count that as no_answer, give the model the setting refusals=no_answer."
_NO_SCORE = "Such a request has no log-probabilities. Choose a protocol that generates a reply."


class ApiEngine(Engine):
    """A model behind an HTTP API. A subclass speaks one vendor's protocol.

    `from_spec` makes it, which touches no network. The first request opens the connections, and
    `close` ends them.
    """

    vendor: ClassVar[Vendor]
    has_template: ClassVar[bool]
    """A server may apply a chat template, and send the reasoning that it opens as plain text."""

    def __init__(self, model: str, base: Path, settings: ApiSettings) -> None:
        check_extra_body(settings.extra_body or {})
        self._model = model
        self._settings = settings
        self._window = Window(settings.tokenizer, settings.context_length, base)
        self._parameters = Parameters(settings.omit)
        self._reader = ReplyReader(has_template=self.has_template)
        self._refusals = Refusals()
        self._server: Server | None = None
        self._most_tokens = 0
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
        check_key(self._access, required=self._is_vendors or bool(self._settings.api_key_env))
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

    def is_outdated(self, request: Request[Any], answer: Any) -> bool:
        """0.1 stored a withheld reply as an empty one, and knew only `<think>` as reasoning."""
        if not (isinstance(request, GenerateRequest) and isinstance(answer, Reply)):
            return False
        if request.sampling.raw or answer.notes or answer.tool_calls:
            return False
        is_empty = not (answer.text or answer.cut_off)
        return is_empty or split_reply(answer.text).text != answer.text

    def run_notes(self) -> Sequence[str]:
        notes = self._reader.run_notes()
        if self._server and self._server.was_crowded:
            notes.append(
                f"the key-value cache of {self.spec} overflowed, so it got fewer requests at once. "
                "A larger --ctx-size would make it faster"
            )
        if self._most_tokens > _TOKENS_A_SECOND * max(self._settings.timeout, _USUAL_TIMEOUT):
            notes.append(
                f"a reply of max_tokens from {self.spec} may take longer than timeout="
                f"{self._settings.timeout:g} s, and would then be an error. Raise timeout"
            )
        return notes

    async def room(self, request: RoomRequest) -> int | None:
        return await self._window.room(self._as_sent(request.prompt))

    async def generate(self, request: GenerateRequest) -> Reply:
        prompt = as_chat(request.prompt) if request.tools else self._as_sent(request.prompt)
        if prompt is not request.prompt:
            request = replace(request, prompt=prompt)
        with self._counting_refusals(if_filtered=_COUNT_REFUSALS):
            try:
                return await self._reply(request)
            except Refused as refused:
                if not (refused.failure.filtered and self._settings.refusals == "no_answer"):
                    raise
                note = f"the provider's refusal counts as no_answer: {refused.failure}"
                return Reply("", refusal=str(refused.failure), notes=(note,))

    async def close(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.close()

    def _as_sent(self, prompt: Prompt) -> Prompt:
        """The prompt in the form that this API takes."""
        raise NotImplementedError

    async def _complete(self, request: GenerateRequest, fitted: Fitted) -> Completion:
        """Send a request, whose prompt is `_as_sent`."""
        raise NotImplementedError

    def _headers(self, body: Json) -> Mapping[str, str]:
        """Headers that depend on the request."""
        return {}

    async def _reply(self, request: GenerateRequest) -> Reply:
        prompt, asked = request.prompt, request.sampling
        fitted = await self._window.fit(request)
        self._most_tokens = max(self._most_tokens, fitted.max_tokens)
        # A stop string could cut a call in two.
        stop = asked.stop if self._reader.may_send_stops(prompt) and not request.tools else ()
        completion = await self._complete_with(request, fitted, stop)
        split, notes = self._reader.read(completion, prompt, asked)
        has_ended = split.text or split.stopped or completion.out_of_tokens or completion.tool_calls
        if stop and not has_ended and (completion.reasoning or not asked.raw):
            # The server may have stopped within reasoning, which ends it without an answer.
            completion = await self._complete_with(request, fitted, ())
            split, notes = self._reader.read(completion, prompt, asked)
        cut_off = completion.out_of_tokens and not split.stopped
        if not (split.text or cut_off or completion.tool_calls):
            notes += (_EMPTY,)
        if completion.odd_ending:
            notes += (f"the server ended the reply for the reason {completion.odd_ending!r:.40}",)
        if fitted.was_cut_by_server(completion.prompt_tokens):
            notes += (_LOST_PROMPT,)
        hide = self._access.secrets.hide_in_reply
        return Reply(
            hide(split.text),
            reasoning=hide(split.reasoning),
            cut_off=cut_off,
            capped_at=fitted.max_tokens if fitted.max_tokens < asked.max_tokens else None,
            prompt_tokens=completion.prompt_tokens,
            output_tokens=completion.output_tokens,
            tool_calls=with_stable_ids(completion.tool_calls, request),
            truncated=fitted.kept_tokens is not None,
            notes=notes,
            seconds=completion.seconds,
        )

    async def _complete_with(
        self, request: GenerateRequest, fitted: Fitted, stop: tuple[str, ...]
    ) -> Completion:
        if (fitted.max_tokens, stop) != (request.sampling.max_tokens, request.sampling.stop):
            sampling = replace(request.sampling, max_tokens=fitted.max_tokens, stop=stop)
            request = replace(request, sampling=sampling)
        try:
            return await self._complete(request, fitted)
        except Refused as refused:
            if not refused.failure.out_of_tokens:
                raise
            return Completion(out_of_tokens=True, output_tokens=fitted.max_tokens)

    @contextmanager
    def _counting_refusals(self, *, if_filtered: str = _NO_SCORE) -> Iterator[None]:
        """Around each request. It stops the run when many in a row are refused alike.

        Args:
            if_filtered: The remedy for a request that the provider's filter stopped.
        """
        number = self._refusals.next_number()
        try:
            yield
        except Refused as refused:
            failure = refused.failure
            remedy = f" {if_filtered}" if failure.filtered else ""
            if self._server and self._refusals.add(number, failure) >= IN_A_ROW:
                reason = f"refused {IN_A_ROW} requests in a row: {failure}.{remedy}"
                raise self._server.give_up(reason) from None
            raise EngineError(f"{refused}{remedy}") from None

    def _tool_call(self, name: str, arguments: Any, id_: str | None, resend: Json) -> ToolCall:
        """A call as the server gave it. `resend` is what it wants back in the next turn."""
        resend = {key: value for key, value in resend.items() if value}
        hide = self._access.secrets.hide_in_json
        call = parse_call(hide(name), hide(arguments), id_ or "")
        return replace(call, provider_data=json.dumps(hide(resend))) if resend else call

    def _cannot_honour(self, parameter: str, why: str, *, otherwise: str = "") -> FatalEngineError:
        omit = ",".join([*self._settings.omit, parameter])
        return FatalEngineError(
            f"{self.spec} cannot honour {parameter}: {why}. {otherwise}To run without it, pass "
            f"--edueval-model-arg omit={omit} (for a judge, --edueval-judge-arg)."
        )

    async def _post(self, path: str, body: Json, shape: type[Shape]) -> tuple[Shape, float]:
        """Send a request, in another form if the server rejects one that means the same.

        Returns the answer, and the seconds that it took, without our own queue and retries.
        """
        if self._server is None:
            self.check()
            self._server = Server(self.spec, self.vendor, self._access, self._settings, self._slots)
        server = self._server
        await server.wait_until_ready()
        body = self._parameters.adapt(path, {"model": self._model, **body})
        while True:
            sent = with_extra_body(body, self._settings.extra_body or {})
            try:
                response = await server.post(path, sent, self._headers(sent))
                return shape.model_validate(response.body), response.seconds
            except Refused as refused:
                body = self._rephrase(path, body, refused)
            except ValidationError as error:
                problem = first_problem(error)
                break
        # Raised out here, since the traceback of the handled error holds what the server echoed.
        raise EngineError(f"the reply of {self.spec} breaks the protocol ({problem}).")

    def _rephrase(self, path: str, body: Json, refused: Refused) -> Json:
        failure = refused.failure
        if failure.filtered or failure.out_of_tokens:
            raise refused
        if other := self._parameters.learn(path, body, failure):
            return other
        if parameter := rejected_setting(body, failure):
            raise self._cannot_honour(parameter, str(failure)) from None
        if blames_every_request(body | (self._settings.extra_body or {}), failure):
            raise FatalEngineError(str(refused)) from None
        raise refused

    def _shaping_settings(self) -> list[Any]:
        # A refusal is never cached, so how it counts has no bearing on what is.
        left_out = DELIVERY_SETTINGS | {"base_url", "tokenizer", "refusals"}
        settings = {k: v for k, v in self._settings.settings().items() if k not in left_out}
        # 0.1 dropped the calls that these tools led to.
        kept_calls = ["calls"] if "tools" in (self._settings.extra_body or {}) else []
        return [settings, self._window.fingerprint(), *kept_calls]

    @property
    def _is_vendors(self) -> bool:
        """The address is that of the vendor's own API."""
        return self._access.address == self.vendor.url

    @cached_property
    def _access(self) -> Access:
        own = self._settings
        return find_access(self.vendor, own.base_url, own.api_key_env, own.extra_body)


def as_chat(prompt: Prompt) -> tuple[Message, ...]:
    """The prompt as messages. Plain text is a user's message."""
    return (Message("user", prompt),) if isinstance(prompt, str) else prompt


def provider_data(call: ToolCall) -> Json:
    """What the provider sent along with a call, to be sent back with it."""
    data: Json = json.loads(call.provider_data or "{}")
    return data
