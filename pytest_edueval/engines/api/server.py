"""A server as the engines use it: bounded, retried, and given up on when nothing can succeed."""

import asyncio
import random
from collections.abc import Mapping
from contextlib import suppress

from pytest_edueval.core.errors import EngineError, FatalEngineError, PromptTooLong
from pytest_edueval.engines.api.client import Client, Json
from pytest_edueval.engines.api.credentials import Access, Vendor
from pytest_edueval.engines.api.failures import Failure
from pytest_edueval.engines.api.settings import ApiSettings
from pytest_edueval.engines.api.throttle import Throttle

FIRST_DELAY, _LONGEST_DELAY, _LONGEST_PAUSE = 0.5, 30.0, 600.0
# The first request gets this long a lead, so that a refusal usually costs one request.
_HEAD_START = 0.25
# A server is down once this many requests have run out of retries with no success meanwhile.
_HOPELESS = 8
_FIRST_CONTACT_RETRIES = 2


class Refused(EngineError):
    """The server objects to something in this request, which another form of it may avoid."""

    def __init__(self, who: str, failure: Failure) -> None:
        super().__init__(f"{who} refused the request: {failure}.")
        self.failure = failure


class Server:
    def __init__(
        self, who: str, vendor: Vendor, access: Access, settings: ApiSettings, slots: int
    ) -> None:
        self._who = f"{who} at {access.shown}"
        self._access = access
        self._retries = settings.max_retries
        self._client = Client(vendor, access, settings.timeout)
        self._throttle = Throttle(slots)
        self._opening: asyncio.Future[Failure | None] | None = None
        self._contact = asyncio.Event()
        self._jitter = random.Random()  # not the global one, which a training loop owns
        self._working: set[str] = set()
        self._fatal: dict[str, str] = {}
        self._heard = False
        self._successes = self._hopeless = 0

    async def wait_until_ready(self) -> None:
        """Call this before composing a request, which then knows how the first one fared."""
        if first := self._opening is None:
            self._opening = asyncio.ensure_future(asyncio.to_thread(self._client.open))
        assert self._opening
        if failure := await asyncio.shield(self._opening):
            raise FatalEngineError(f"cannot set up the client for {self._who}: {failure}.")
        if not first and not self._contact.is_set():
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._contact.wait(), _HEAD_START)

    async def post(self, path: str, body: Json, headers: Mapping[str, str]) -> Json:
        successes, retries = self._successes, 0
        while isinstance(answer := await self._try(path, body, headers, retries), Failure):
            if answer.too_long:
                raise PromptTooLong(f"the prompt is too long for {self._who}: {answer}.")
            if reason := self._why_fatal(path, answer, retries):
                raise FatalEngineError(self._fatal.setdefault(path, f"{self._who} {reason}"))
            if answer.bad_request:
                raise Refused(self._who, answer)
            if not answer.passing or retries == self._retries:
                self._hopeless += answer.passing and successes == self._successes
                tries = f" {retries + 1} times" if retries else ""
                raise EngineError(f"{self._who} failed{tries}: {answer}.")
            await asyncio.sleep(self._delay(answer, retries))
            retries += 1
        return answer

    async def close(self) -> None:
        if self._opening:
            await self._opening
            await self._client.close()

    async def _try(
        self, path: str, body: Json, headers: Mapping[str, str], retries: int
    ) -> Json | Failure:
        async with self._throttle.slot(retry=retries > 0) as round_:
            if path in self._fatal:
                raise FatalEngineError(self._fatal[path])
            answer = await self._client.post(path, body, headers)
            self._contact.set()
            if not isinstance(answer, Failure):
                self._working.add(path)
                self._successes, self._hopeless, self._heard = self._successes + 1, 0, True
                self._throttle.succeeded()
                return answer
            self._heard |= answer.status not in (None, 200)
            if answer.overload:
                pause = answer.retry_after or 0.0
                self._throttle.overloaded(round_, pause if pause <= _LONGEST_PAUSE else 0.0)
            return answer

    def _why_fatal(self, path: str, failure: Failure, retries: int) -> str | None:
        resume = "The same command resumes the run."
        if failure.bad_key:
            state = "Check the key in {}." if self._access.key else "Put its key in {}."
            return f"does not accept the key: {failure}. {state.format(self._access.variable)}"
        if failure.no_credit:
            return f"has no credit left: {failure}. {resume}"
        if failure.no_model:
            return f"has no such model: {failure}."
        if failure.status in (403, 404, 405, 501) and path not in self._working:
            return f"does not serve {path}: {failure}. {_advice(path)}"
        if not failure.passing:
            return None
        if (failure.retry_after or 0) > _LONGEST_PAUSE:
            return f"asks for a pause of {failure.retry_after:,.0f} s: {failure}. {resume}"
        spent = retries == self._retries
        if not self._heard and not failure.timed_out:
            given_up = spent or retries >= _FIRST_CONTACT_RETRIES
            return f"does not answer: {failure}. Check base_url." if given_up else None
        if spent and self._hopeless + 1 >= _HOPELESS:
            return f"fails every request: {failure}. {resume}"
        return None

    def _delay(self, failure: Failure, retries: int) -> float:
        longest = min(_LONGEST_DELAY, FIRST_DELAY * 2.0 ** min(retries, 16))
        if failure.retry_after is not None:
            # A wait that the server rounded down to 0 must not use up every retry at once.
            return max(failure.retry_after, longest / 8)
        return longest * self._jitter.uniform(0.75, 1)


def _advice(path: str) -> str:
    if path != "/completions":
        return "Check the model's name, the key's permissions, and the path in base_url."
    return (
        "Check the model's name and the path in base_url. If the model only chats, use a chat "
        "protocol, such as --edueval-set mmlu.protocol=chat, or --edueval-model-arg endpoint=chat."
    )
