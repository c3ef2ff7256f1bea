"""What a failed request means. Servers agree on statuses, but each has its own words."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

_TOO_LONG = re.compile(
    r"context[ _-](length|size|window|limit)|(prompt|input) is too long|max(imum)?[ _]model[ _]len"
    r"|max_new_tokens.? must be",
    re.I,
)
_NO_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|no such) model|\bmodel\b.{0,120}\bnot (exist|found)", re.I
)
_BAD_KEY = re.compile(r"invalid_api_key|(invalid|incorrect) api.key|api.key (is )?not valid", re.I)
_NO_CREDIT = re.compile(r"insufficient_quota|billing_error|credit balance", re.I)
_REJECTION = re.compile(
    r"unsupported|not support|not permitted|not allowed|deprecated|unrecognized|unknown|unexpected",
    re.I,
)
# An error that quotes the whole request does not blame each field of it.
_QUOTED_FIELD = re.compile(r"""[{,]\s*["']\w+["']\s*:""")
_EXCERPT = 400


@dataclass(frozen=True)
class Failure:
    status: int | None
    """None if no response came."""
    message: str
    labels: str = ""
    """The error's type, its code, and the parameter that it blames."""
    retry_after: float | None = None
    passing: bool = False
    """The same request may well succeed later."""
    timed_out: bool = False

    def __str__(self) -> str:
        message = " ".join(self.message.split()).rstrip(".")
        message = message if len(message) <= _EXCERPT else f"{message[:_EXCERPT]}..."
        return f"HTTP {self.status}: {message}".rstrip(": ") if self.status else message

    @property
    def overload(self) -> bool:
        return self.status in (429, 503, 529)

    @property
    def bad_request(self) -> bool:
        return self.status in (400, 422)

    @property
    def too_long(self) -> bool:
        return self.status == 413 or (self.status in (400, 422, 500) and self._says(_TOO_LONG))

    @property
    def bad_key(self) -> bool:
        return self.status == 401 or (self.bad_request and self._says(_BAD_KEY))

    @property
    def no_model(self) -> bool:
        return self.status in (400, 404, 422) and self._says(_NO_MODEL)

    @property
    def no_credit(self) -> bool:
        return self.status == 402 or (self.status in (400, 429) and self._says(_NO_CREDIT))

    def names(self, parameter: str) -> bool:
        return self.bad_request and self._says(re.compile(rf"\b{re.escape(parameter)}\b"))

    def rejects(self, parameter: str) -> bool:
        """It objects to the parameter as such, rather than to a number that is out of range."""
        return self.names(parameter) and self._says(_REJECTION)

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(f"{self.labels} {_QUOTED_FIELD.sub('', self.message)}"))


def read_error(body: Any) -> tuple[str, str]:
    """An error body's message and labels."""
    if isinstance(body, Mapping) and body.get("error"):
        body = body["error"]
    if not isinstance(body, Mapping):
        return str(body or ""), ""
    labels = " ".join(str(body[key]) for key in ("type", "code", "param") if body.get(key))
    return str(body.get("message") or body.get("detail") or body), labels


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds, from `Retry-After` (RFC 9110: a number or a date) or its millisecond variant."""
    for name, unit in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        try:
            if math.isfinite(seconds := float(headers.get(name, "")) * unit):
                return max(0.0, seconds)
        except ValueError:
            continue
    try:
        date = parsedate_to_datetime(headers.get("retry-after", ""))
    except ValueError:
        return None
    return max(0.0, date.timestamp() - time.time())
