"""What a failed request means. Servers agree on statuses, but each has its own words."""

import json
import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any

Json = dict[str, Any]

_TOO_LONG = re.compile(
    r"context[ _-](length|size|window|limit)|(prompt|input) is too long|max(imum)?[ _]model[ _]len"
    r"|max_new_tokens.? must be",
    re.I,
)
_CACHE_FULL = re.compile(r"context size has been exceeded", re.I)
_OUT_OF_TOKENS = re.compile(r"could not finish the message because max_tokens", re.I)
_NO_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|no such) model|\bmodel\b.{0,120}\bnot (exist|found)", re.I
)
_BAD_KEY = re.compile(r"invalid_api_key|(invalid|incorrect) api.key|api.key (is )?not valid", re.I)
_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_(error|not_active|hard_limit)|credit.balance"
    r"|spend_limit_(reached|exceeded)|specified (workspace )?API usage limits",
    re.I,
)
_FILTERED = re.compile(r"content.(filter|policy|management)|was flagged|moderation", re.I)
_REJECTION = re.compile(
    r"unsupported|not support|not permitted|not allowed|deprecated|unrecognized|unknown|unexpected",
    re.I,
)
# Finish reasons: of a filter at OpenAI, Anthropic or Gemini, and of a reply that broke off.
_WITHHELD = re.compile(r"content_filter|refusal|safety|recitation|prohibited|blocklist", re.I)
_BROKEN_OFF = ("abort", "error", "insufficient_system_resource")
# An error that quotes the whole request does not blame each field of it.
_QUOTED_FIELD = re.compile(r"""[{,]\s*["']\w+["']\s*:""")
_EXCERPT = 400


@dataclass(frozen=True)
class Failure:
    """Why a request got no usable answer."""

    status: int | None
    """None if no response came."""
    message: str
    labels: str = ""
    """The error's type, its code, and the parameter that it blames."""
    retry_after: float | None = None
    retryable: bool = False
    timed_out: bool = False
    garbled: bool = False
    """The status said that all was well, and the body was no JSON object."""
    withheld: bool = False
    """The request succeeded, and the provider kept back all or part of the reply."""

    def __str__(self) -> str:
        message = " ".join(self.message.split()).rstrip(".")
        message = message if len(message) <= _EXCERPT else f"{message[:_EXCERPT]}..."
        # A terminal would obey an escape code.
        message = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in message)
        if self.status is None or self.withheld:
            return message
        return f"HTTP {self.status}: {message}".rstrip(": ")

    def without(self, hide: Callable[[str], str]) -> "Failure":
        """The same failure, with `hide` applied to what the server wrote."""
        return replace(self, message=hide(self.message), labels=hide(self.labels))

    @property
    def overload(self) -> bool:
        """Fewer requests at once may fare better."""
        return self.status in (429, 503, 529) or self.timed_out

    @property
    def cache_full(self) -> bool:
        """llama.cpp's slots share one key-value cache, and the running requests overflowed it."""
        return self.status == 500 and self._says(_CACHE_FULL)

    @property
    def bad_request(self) -> bool:
        """The server objects to what was sent."""
        return self.status in (400, 422)

    @property
    def too_long(self) -> bool:
        """This prompt does not fit the model's window."""
        worded = self.status in (400, 422, 500) and self._says(_TOO_LONG) and not self.cache_full
        return self.status == 413 or worded

    @property
    def out_of_tokens(self) -> bool:
        """Reasoning used up `max_tokens`, which OpenAI can report as a bad request."""
        return self.bad_request and self._says(_OUT_OF_TOKENS)

    @property
    def filtered(self) -> bool:
        """The provider's filter stopped the prompt or the reply."""
        return self.withheld or (self.status in (400, 403, 422) and self._says(_FILTERED))

    @property
    def bad_key(self) -> bool:
        """The key is wrong or missing."""
        return self.status == 401 or (self.bad_request and self._says(_BAD_KEY))

    @property
    def no_model(self) -> bool:
        """The server has no model of that name."""
        return self.status in (400, 404, 422) and self._says(_NO_MODEL)

    @property
    def no_credit(self) -> bool:
        """The account's credit or its spend limit is used up."""
        return self.status == 402 or (self.status in (400, 403, 429) and self._says(_NO_CREDIT))

    def names(self, parameter: str) -> bool:
        """It is a bad request, and mentions the parameter."""
        return self.bad_request and self._says(re.compile(rf"\b{re.escape(parameter)}\b"))

    def rejects(self, parameter: str) -> bool:
        """It objects to the parameter as such, rather than to a number that is out of range."""
        return self.names(parameter) and self._says(_REJECTION)

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(f"{self.labels} {_QUOTED_FIELD.sub('', self.message)}"))


def read_response(status: int, headers: Mapping[str, str], content: bytes) -> Json | Failure:
    """The body of a response, or the failure that its status or its body reports."""
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = content.decode(errors="replace")
    if isinstance(body, list) and len(body) == 1:  # as Gemini sends its errors
        [body] = body
    if status >= 300:
        return _read_error(status, headers, body)
    if not isinstance(body, dict):
        message = f"the reply is not a JSON object: {body}"
        return Failure(status, message, retryable=True, garbled=True)
    choices = body.get("choices")
    choice = _table(choices[0] if choices and isinstance(choices, list) else None)
    if error := body.get("error") or choice.get("error"):
        # A gateway sends its status before it knows how the request went. The code is the real one.
        code = str(_table(error).get("code"))
        return _read_error(int(code) if re.fullmatch(r"[45]\d\d", code) else status, headers, error)
    return _read_ending(body, choice) or body


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds, from `Retry-After` (RFC 9110: a number or a date) or its millisecond variant."""
    for name, unit in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        with suppress(ValueError):
            seconds = float(headers.get(name, "")) * unit
            if math.isfinite(seconds):
                return max(0.0, seconds)
    try:
        date = parsedate_to_datetime(headers.get("retry-after", ""))
    except ValueError:
        return None
    return max(0.0, date.timestamp() - time.time())


def _read_error(status: int, headers: Mapping[str, str], body: Any) -> Failure:
    error = _table(body).get("error") or body
    fields = _table(error)
    message = str(fields.get("message") or fields.get("detail") or error or "")
    labels = [fields.get(key) for key in ("type", "code", "param")]
    labels.append(_table(fields.get("details")).get("error_code"))
    wait = retry_after(headers)
    retryable = status in (408, 409, 429) or status < 300 or (status >= 500 and status != 501)
    return Failure(
        status,
        message,
        " ".join(str(label) for label in labels if label),
        retry_after=_retry_delay(fields.get("details")) if wait is None else wait,
        retryable={"true": True, "false": False}.get(headers.get("x-should-retry", ""), retryable),
    )


def _retry_delay(details: Any) -> float | None:
    """The seconds in a `google.rpc.RetryInfo`, which are written like "37.5s"."""
    for detail in details if isinstance(details, list) else ():
        if found := re.fullmatch(r"(\d+(?:\.\d+)?)s", str(_table(detail).get("retryDelay"))):
            return float(found[1])
    return None


def _read_ending(body: Json, choice: Json) -> Failure | None:
    """The failure of a reply that the model did not end itself, in either vendor's protocol."""
    reason = str(choice.get("finish_reason") or body.get("stop_reason"))
    if reason in _BROKEN_OFF:
        return Failure(200, f"the server broke off its reply ({reason})", retryable=True)
    if _WITHHELD.search(reason):
        category = _table(body.get("stop_details")).get("category")
        cause = f"{reason}: {category}" if category else reason
        return Failure(200, f"the reply was withheld ({cause})", withheld=True)
    message = _table(choice.get("message"))
    if message.get("refusal") and not (message.get("content") or message.get("tool_calls")):
        return Failure(200, f"the reply is a refusal ({message['refusal']})", withheld=True)
    return None


def _table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
