"""A server's address and key, and keeping the key out of everything that is shown or saved."""

import base64
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from pytest_edueval.core.errors import UsageError

HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(r"(key|token|secret|password|authorization|sig|code)$", re.I)
# Some gateways take a token as a part of the path. No ordinary part is this long.
_TOKEN_LENGTH = 20


@dataclass(frozen=True)
class Vendor:
    """A vendor's SDK, its own address, and the variables that it reads."""

    sdk: str
    """The module, which is also the name of the engine and of its extra."""
    client: str
    url: str
    url_env: str
    key_env: str


class Secrets:
    """Strings that must not get out. Its repr shows none, so neither does `--showlocals`."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for each in secrets for form in (each, quote(each, safe=""), unquote(each))}
        self._all = sorted((form for form in forms if len(form) > 3), key=len, reverse=True)
        # Local servers are given keys such as "ollama", and a model may say that word.
        self._unlike_words = [s for s in self._all if len(s) >= (16 if s.isalpha() else 8)]

    def hide(self, message: str) -> str:
        """An error's message without any secret."""
        return _replace(message, self._all)

    def hide_in_reply(self, text: str) -> str:
        """A model's text without the secrets that could not be ordinary words."""
        return _replace(text, self._unlike_words)

    def hide_in_json(self, value: Any) -> Any:
        """The same for each string in a model's JSON."""
        return _map_strings(value, self.hide_in_reply)

    def hide_in_settings(self, value: Any) -> Any:
        """Settings as they may be saved."""
        return _map_strings(value, lambda s: HIDDEN if s in self._all else self.hide_in_reply(s))


@dataclass(frozen=True)
class Access:
    """How to reach a server. Its repr shows nothing, since any part may hold a secret."""

    url: str = field(repr=False)
    login: str = field(repr=False)
    """The user and password of the given address, encoded for basic authentication."""
    query: Mapping[str, str] = field(repr=False)
    key: str | None = field(repr=False)
    key_env: str = field(repr=False)
    address: str = field(repr=False)
    """Which server this is, whoever asks it. Its path may hold a token, so it is only hashed."""
    secrets: Secrets = field(repr=False)

    @property
    def shown(self) -> str:
        """The address as errors and saved runs give it."""
        return self.secrets.hide_in_reply(self.address)

    @property
    def variable(self) -> str:
        """The key's variable, unless that looks like a key given in its place."""
        usual = re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_env)
        return self.key_env if usual else "the variable that api_key_env names"


def find_access(vendor: Vendor, base_url: str | None, key_env: str | None, body: Any) -> Access:
    """`body` is what the user adds to each request, where gateways take other services' keys."""
    __tracebackhide__ = True
    key_env = key_env or vendor.key_env
    key = os.environ.get(key_env, "").strip() or None
    try:
        parts = urlsplit((base_url or os.environ.get(vendor.url_env) or vendor.url).strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise UsageError(
            f"{'base_url' if base_url else vendor.url_env} is not a web address. "
            f"Write it like {vendor.url} or http://localhost:8000{urlsplit(vendor.url).path}."
        )
    query = dict(parse_qsl(parts.query))
    login, _, host = parts.netloc.rpartition("@")
    pair = unquote(login if ":" in login else f"{login}:")
    basic = base64.b64encode(pair.encode()).decode() if login else ""
    secrets = [
        key or "",
        parts.password or login,
        basic,
        *(part for part in parts.path.split("/") if len(part) >= _TOKEN_LENGTH),
        *_named_secrets([query, body]),
    ]
    open_query = "&".join(f"{k}={v}" for k, v in query.items() if not _SECRET_NAME.search(k))
    address = parts._replace(netloc=host, path=parts.path.rstrip("/"), query=open_query).geturl()
    url = parts._replace(netloc=host, query="", fragment="").geturl()
    return Access(url, basic, query, key, key_env, address, Secrets(secrets))


def check_key(access: Access, *, required: bool) -> None:
    """Raise `UsageError` if a required key is missing, or if no header could hold the key."""
    if access.key is None and required:
        raise UsageError(
            f"there is no API key: {access.variable} is not set. Keys are read from the "
            "environment only; api_key_env=NAME names another variable."
        )
    if access.key and not (access.key.isascii() and access.key.isprintable()):
        raise UsageError(f"{access.variable} holds a line break or a character that no key has.")


def _named_secrets(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _named_secrets(each, str(key))
    elif isinstance(value, list):
        for each in value:
            yield from _named_secrets(each, name)
    elif isinstance(value, str) and _SECRET_NAME.search(name):
        yield value


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _map_strings(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_map_strings(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def _replace(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return text
