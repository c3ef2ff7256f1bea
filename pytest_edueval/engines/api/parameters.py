"""Which parameters a request carries, given what the user omits and what a server has rejected.

Nothing follows from a model's name. A request changes only in ways that keep its meaning.
"""

import re
from collections import defaultdict
from collections.abc import Collection

from pytest_edueval.core.errors import UsageError
from pytest_edueval.engines.api.client import Json
from pytest_edueval.engines.api.failures import Failure

CHAT = "/chat/completions"
_LIMIT, _NEW_LIMIT = "max_tokens", "max_completion_tokens"
# The fields that carry a benchmark's setting, with that setting's name.
_SETTINGS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "repetition_penalty": "repetition_penalty",
    "seed": "seed",
    "stop": "stop",
    "stop_sequences": "stop",
    _LIMIT: _LIMIT,
    _NEW_LIMIT: _LIMIT,
}
_RESERVED = ("model", "messages", "prompt", "stream", "n", "echo", "logprobs", "top_logprobs")
_OUT_OF_RANGE = re.compile(r"too (large|high|small)|range|at most|less than|exceed|<=", re.I)


def check_extra_body(extra: Json) -> None:
    for field in extra:
        if field == "seed":
            raise UsageError("extra_body cannot set seed. Use --edueval-seed.")
        if setting := _SETTINGS.get(field):
            raise UsageError(
                f"extra_body cannot set {field}, or the saved run would say otherwise. "
                f"Use --edueval-set '*.{setting}=VALUE'."
            )
        if field in _RESERVED:
            raise UsageError(f"extra_body cannot set {field}, which the engine sets itself.")


class Parameters:
    def __init__(self, omit: Collection[str]) -> None:
        self._omit = omit
        self._rejected: dict[str, set[str]] = defaultdict(set)

    def adapt(self, path: str, body: Json) -> Json:
        rejected = self._rejected[path]
        return {
            _NEW_LIMIT if field == _LIMIT and field in rejected else field: value
            for field, value in body.items()
            if _SETTINGS.get(field) not in self._omit
            if not (field in rejected and _dispensable(field, value))
        }

    def learn(self, path: str, body: Json, failure: Failure) -> Json | None:
        """The same request without what the server objects to, if there is such a thing."""
        for field in filter(failure.names, body):
            # A limit that is too high stays so, and a server may ignore its other name.
            renames = (path, field) == (CHAT, _LIMIT) and not _OUT_OF_RANGE.search(failure.message)
            if renames or _dispensable(field, body[field]):
                self._rejected[path].add(field)
                return self.adapt(path, body)
        return None


def rejected_setting(body: Json, failure: Failure) -> str | None:
    """The benchmark's setting that the server does not take."""
    return next((_SETTINGS[f] for f in body if f in _SETTINGS and failure.rejects(f)), None)


def blames_every_request(body: Json, failure: Failure) -> bool:
    """Whether the fault lies in a field that other items' requests have too."""
    return any(failure.names(field) for field in body if field not in _RESERVED)


def _dispensable(field: str, value: object) -> bool:
    """Stop strings are applied to the reply as well, and 1 leaves a distribution as it is."""
    if _SETTINGS.get(field) == "stop":
        return True
    return field in ("temperature", "top_p", "repetition_penalty") and value == 1
