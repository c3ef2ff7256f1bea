"""A server as the engines use it: bounded, retried, and given up on when nothing can succeed."""

import asyncio
import random
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from pytest_edueval.core.errors import EngineError, FatalEngineError, PromptTooLong
from pytest_edueval.engines.api.client import Client, Response
from pytest_edueval.engines.api.credentials import Access, Vendor
from pytest_edueval.engines.api.failures import Failure, Json
from pytest_edueval.engines.api.settings import ApiSettings
from pytest_edueval.engines.api.throttle import Throttle

FIRST_DELAY, _LONGEST_PAUSE = 0.5, 600.0
# The first request gets this long a lead, so that a refusal usually costs one request.
_HEAD_START = 0.25
# A server is down once this many requests have run out of retries with no success meanwhile.
_HOPELESS = 8
# A quota is taken to be spent after this many pauses in a row, which last about six minutes.
_QUOTA_PAUSES = 11
_FIRST_CONTACT_RETRIES = 2
_CACHE_FULL_RETRIES = 3
# The server may finish a request that we gave up on, and charge for it.
_TIMEOUT_RETRIES = 2
_EVERY_PATH = "*"
_RESUME = "The same command resumes the run."


class Refused(EngineError):
    """The server objects to something in this request, so sending it again would not help."""

    def __init__(self, who: str, failure: Failure) -> None:
        super().__init__(f"{who} refused the request: {failure}.")
        self.failure = failure


@dataclass
class _Tries:
    """How one request has fared so far."""

    successes_before: int
    """How many requests had succeeded when it was made."""
    sent: int = 0
    failures: int = 0
    timeouts: int = 0


class Server:
    """One address, and all that has been learnt about its health.

    An engine makes one at its first request. For each request it awaits `wait_until_ready` and
    then `post`. `close` ends it.
    """

    def __init__(
        self, who: str, vendor: Vendor, access: Access, settings: ApiSettings, slots: int
    ) -> None:
        self._who = f"{who} at {access.shown}"
        self._access = access
        self._retries = settings.max_retries
        self._client = Client(vendor, access, settings.timeout)
        self._throttle = Throttle(slots)
        self._slots = slots
        self._has_other_workers = slots < settings.concurrency
        self._opening: asyncio.Future[Failure | None] | None = None
        self._contact = asyncio.Event()
        self._jitter = random.Random()  # not the global one, which a training loop owns
        self._working: set[str] = set()
        self._fatal: dict[str, str] = {}
        self._heard = False
        self._successes = self._hopeless = self._quota_pauses = 0

    @property
    def was_crowded(self) -> bool:
        """Its key-value cache overflowed, so it now gets fewer requests at once."""
        return self._throttle.ceiling < self._slots

    async def wait_until_ready(self) -> None:
        """Call this before composing a request, which then knows how the first one fared."""
        if self._contact.is_set():
            return
        is_first = self._opening is None
        if self._opening is None:
            self._opening = asyncio.ensure_future(self._client.open())
        if failure := await asyncio.shield(self._opening):
            raise FatalEngineError(f"cannot set up the client for {self._who}: {failure}.")
        if not is_first and not self._contact.is_set():
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._contact.wait(), _HEAD_START)

    async def post(self, path: str, body: Json, headers: Mapping[str, str]) -> Response:
        """Send a request until it succeeds, or raise the error that says why it cannot."""
        tries = _Tries(self._successes)
        while True:
            # After a timeout it waits its turn: the server may still be at work on abandoned
            # requests, and the same few should not spend all their tries behind those.
            goes_first = tries.sent > 0 and not tries.timeouts
            async with self._throttle.slot(retry=goes_first) as round_:
                if fatal := self._fatal.get(path) or self._fatal.get(_EVERY_PATH):
                    raise FatalEngineError(fatal)
                successes = self._successes
                answer = await self._client.post(path, body, headers)
                self._contact.set()
                tries.sent += 1
                if isinstance(answer, Response):
                    self._succeeded(path)
                    return answer
                if answer.cache_full and not self._throttle.is_alone(round_):
                    # This costs no retry: it can happen only until the requests go one by one.
                    self._throttle.overloaded(round_, lasting=True)
                    continue
                if answer.overload:
                    self._slow_down(answer, round_, self._successes - successes)
                self._raise_unless_retried(path, answer, tries)
            await asyncio.sleep(self._delay(answer, tries.failures - 1))

    def give_up(self, reason: str, path: str = _EVERY_PATH) -> FatalEngineError:
        """Send nothing more to a path. Returns the error that its requests now raise."""
        return FatalEngineError(self._fatal.setdefault(path, f"{self._who} {reason}"))

    async def close(self) -> None:
        """Close the connections."""
        if self._opening:
            await self._opening
            await self._client.close()

    def _succeeded(self, path: str) -> None:
        self._working.add(path)
        self._heard = True
        self._successes += 1
        self._hopeless = self._quota_pauses = 0
        self._throttle.succeeded()

    def _slow_down(self, failure: Failure, round_: int, answered_meanwhile: int) -> None:
        # A server that queues has just shown how many requests it can answer within the timeout.
        capacity = answered_meanwhile if failure.timed_out else None
        is_new_round = self._throttle.overloaded(round_, at_most=capacity)
        if failure.retry_after is not None:
            self._throttle.pause(0.0 if _is_endless(failure) else failure.retry_after)
        elif failure.status == 429 and is_new_round:
            # A second round with no success between is a quota, which holds for every request.
            if self._quota_pauses:
                self._throttle.pause(self._delay(failure, self._quota_pauses - 1))
            self._quota_pauses += 1

    def _raise_unless_retried(self, path: str, failure: Failure, tries: _Tries) -> None:
        self._heard |= failure.status is not None and not failure.garbled
        tries.failures += 1
        tries.timeouts += int(failure.timed_out)
        spent = tries.failures > self._retries or tries.timeouts > _TIMEOUT_RETRIES
        # Where there are other workers, their requests may be what fills the cache.
        fills_cache = failure.cache_full and not self._has_other_workers
        if failure.too_long or (fills_cache and (spent or tries.failures > _CACHE_FULL_RETRIES)):
            raise PromptTooLong(f"the prompt is too long for {self._who}: {failure}.")
        if spent and failure.retryable and tries.successes_before == self._successes:
            self._hopeless += 1
        if reason := self._why_fatal(path, failure, tries, spent):
            raise self.give_up(reason, path)
        if not failure.retryable:
            raise Refused(self._who, failure)
        if spent:
            times = f" {tries.sent} times" if tries.sent > 1 else ""
            raise EngineError(f"{self._who} failed{times}: {failure}.{_remedy(failure)}")

    def _why_fatal(self, path: str, failure: Failure, tries: _Tries, spent: bool) -> str | None:
        if failure.bad_key:
            state = "Check the key in {}." if self._access.key else "Put its key in {}."
            return f"does not accept the key: {failure}. {state.format(self._access.variable)}"
        if failure.no_credit:
            return f"has no credit left: {failure}. {_RESUME}"
        if failure.filtered:
            return None
        if failure.no_model:
            return f"has no such model: {failure}."
        if failure.status in (403, 404, 405, 501) and path not in self._working:
            return f"does not serve {path}: {failure}. {_advice(path)}"
        if not failure.retryable:
            return None
        if _is_endless(failure):
            return f"asks for a pause of {failure.retry_after:,.0f} s: {failure}. {_RESUME}"
        if not self._heard and not failure.timed_out:
            given_up = spent or tries.failures > _FIRST_CONTACT_RETRIES
            return f"does not answer: {failure}. Check base_url." if given_up else None
        if self._hopeless >= _HOPELESS or self._quota_pauses > max(_QUOTA_PAUSES, self._retries):
            return f"fails every request: {failure}.{_remedy(failure)} {_RESUME}"
        return None

    def _delay(self, failure: Failure, retries: int) -> float:
        # The six delays after a 429 add up to two minutes, which outlasts a quota per minute.
        growth, most = (3, 120) if failure.status == 429 else (2, 60)
        longest: float = FIRST_DELAY * min(most, growth**retries)
        if failure.retry_after is not None:
            # A wait that the server rounded down to 0 must not use up every retry at once.
            return max(failure.retry_after, longest / 8)
        return longest * self._jitter.uniform(0.75, 1)


def _is_endless(failure: Failure) -> bool:
    return (failure.retry_after or 0) > _LONGEST_PAUSE


def _remedy(failure: Failure) -> str:
    if failure.timed_out:
        return " Raise timeout, or lower concurrency or max_tokens."
    if failure.cache_full:
        return " Give the server a larger --ctx-size, or use fewer workers."
    return ""


def _advice(path: str) -> str:
    if path != "/completions":
        return "Check the model's name, the key's permissions, and the path in base_url."
    return (
        "Check the model's name and the path in base_url. If the model only chats, use a chat "
        "protocol, such as --edueval-set mmlu.protocol=chat, or --edueval-model-arg endpoint=chat."
    )
