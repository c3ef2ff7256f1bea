"""Which parameters a request carries, given what the user omits and what a server has rejected.

Nothing follows from a model's name. A request changes only in ways that keep its meaning.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from pytest_edueval.core.errors import FatalEngineError, UsageError
from pytest_edueval.core.requests import Sampling
from pytest_edueval.engines.api.failures import Failure, Json

CHAT = "/chat/completions"
_LIMIT, _NEW_LIMIT = "max_tokens", "max_completion_tokens"
# The fields that carry a benchmark's setting, with that setting's name.
_SETTINGS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "top_k": "top_k",
    "min_p": "min_p",
    "repetition_penalty": "repetition_penalty",
    "seed": "seed",
    "stop": "stop",
    "stop_sequences": "stop",
    _LIMIT: _LIMIT,
    _NEW_LIMIT: _LIMIT,
}
_RESERVED = ("model", "messages", "prompt", "stream", "n", "echo", "logprobs", "top_logprobs")
# Few requests have these, so `extra_body` may give them to all the others.
_OCCASIONAL = ("top_k", "min_p", "tools")
_OUT_OF_RANGE = re.compile(r"too (large|high|small)|range|at most|less than|exceed|<=", re.I)


class _Unshown(dict[str, Any]):
    """`extra_body` may hold a key, and `--showlocals` prints every frame's variables."""

    def __repr__(self) -> str:
        return "<a request's body>"


def check_extra_body(extra: Json) -> None:
    """Raise `UsageError` if `extra_body` has a field that is the benchmark's or the engine's."""
    for field in extra:
        if field in _OCCASIONAL:
            continue
        if field == "seed":
            raise UsageError("extra_body cannot set seed. Use --edueval-seed.")
        if setting := _SETTINGS.get(field):
            raise UsageError(
                f"extra_body cannot set {field}, or the saved run would say otherwise. "
                f"Use --edueval-set '*.{setting}=VALUE'."
            )
        if field in _RESERVED:
            raise UsageError(f"extra_body cannot set {field}, which the engine sets itself.")


def with_extra_body(body: Json, extra: Json) -> Json:
    """A request's body with the user's additions. Tables that both have are merged."""
    extra = _Unshown(extra)
    for field in _OCCASIONAL:
        if field in body and field in extra and body[field] != extra[field]:
            raise FatalEngineError(
                f"the benchmark sets {field}, and extra_body sets it to something else. "
                "Take it out of extra_body."
            )
    both = {k: v for k, v in extra.items() if isinstance(v, dict) and isinstance(body.get(k), dict)}
    return _Unshown(body | extra | {key: body[key] | value for key, value in both.items()})


def explicit_fields(sampling: Sampling) -> Json:
    """How to draw tokens. What the checkpoint is to decide is left to the server, which has it."""
    fields: Json = {
        "temperature": sampling.temperature,
        "repetition_penalty": sampling.repetition_penalty,
    }
    if sampling.temperature:
        fields |= {"top_p": sampling.top_p, "top_k": sampling.top_k, "min_p": sampling.min_p}
    left_out = sampling.from_checkpoint
    return {
        key: value for key, value in fields.items() if value is not None and key not in left_out
    }


class Parameters:
    """The fields that one server has rejected. An engine passes each body through `adapt`."""

    def __init__(self, omit: Collection[str]) -> None:
        self._omit = omit
        self._rejected: dict[str, set[str]] = defaultdict(set)

    def adapt(self, path: str, body: Json) -> Json:
        """The body without what is omitted, and in the form that the server is known to take."""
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
    return any(failure.names(field) for field in body if field not in (*_RESERVED, "tools"))


def _dispensable(field: str, value: object) -> bool:
    """Stop strings are applied to the reply as well, and 1 leaves a distribution as it is."""
    if _SETTINGS.get(field) == "stop":
        return True
    return field in ("temperature", "top_p", "repetition_penalty") and value == 1
