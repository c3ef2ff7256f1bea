"""One HTTP request. No exception of a library's gets past this module.

Their tracebacks hold the key in local variables, and their messages hold what a server echoed.
"""

from __future__ import annotations

import asyncio
import json
import logging
import socket
import time
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

from pytest_edueval.core.errors import explain
from pytest_edueval.core.garbage import heavy_import
from pytest_edueval.engines.api.credentials import Access, Vendor
from pytest_edueval.engines.api.failures import Failure, Json, read_response

if TYPE_CHECKING:
    from aiohttp import AddrInfoType, ClientSession

_CONNECT_SECONDS = 10.0
_KEEPALIVE_SECONDS = 60
# An SDK insists on a key, and a server that has none accepts any.
_NO_KEY = "EMPTY"
_log = logging.getLogger(__name__)


class Response(NamedTuple):
    """A server's answer, and how long it took from sending the request."""

    body: Json
    seconds: float


class Client:
    """Sends requests with the headers that the vendor's SDK would send.

    aiohttp carries them, since an SDK's own `post` takes over ten times the CPU. A `Server` calls
    `open` once, then `post` any number of times, and then `close`.
    """

    def __init__(self, vendor: Vendor, access: Access, timeout: float) -> None:
        self._vendor = vendor
        self._access = access
        self._timeout = timeout
        self._query = f"?{urlencode(access.query)}" if access.query else ""
        self._session: ClientSession | None = None

    async def open(self) -> Failure | None:
        """Make the session. Returns what went wrong, if anything did."""
        try:
            # Importing takes long enough to belong on a thread.
            headers, certificates = await asyncio.to_thread(self._ask_sdk)
            import aiohttp

            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, ssl=certificates, socket_factory=_socket),
                headers=headers,
                proxy=_proxy_for(self._access.url),
                timeout=aiohttp.ClientTimeout(self._timeout, sock_connect=_CONNECT_SECONDS),
            )
        except Exception as error:  # a broken installation, proxy setting or certificate store
            return Failure(None, self._access.secrets.hide(explain(error)))
        return None

    async def post(self, path: str, body: Json, headers: Mapping[str, str]) -> Response | Failure:
        """Send one request, once."""
        from aiohttp import ClientError

        assert self._session
        hide = self._access.secrets.hide
        start = time.perf_counter()
        try:
            async with self._session.post(
                f"{self._access.url.rstrip('/')}{path}{self._query}",
                data=json.dumps(body, ensure_ascii=False, allow_nan=False).encode(),
                headers=headers,
            ) as response:
                content = await response.read()
        except ClientError as error:
            return Failure(None, f"the connection failed ({hide(explain(error))})", retryable=True)
        except asyncio.TimeoutError:
            message = f"no reply within timeout={self._timeout:g} s"
            return Failure(None, message, retryable=True, timed_out=True)
        except Exception as error:  # such as text that UTF-8 cannot encode
            return Failure(None, hide(explain(error)))
        seconds = time.perf_counter() - start
        if _log.isEnabledFor(logging.INFO):
            _log.info("HTTP Request: POST %s%s %d", self._access.shown, path, response.status)
        answer = read_response(response.status, response.headers, content)
        return answer.without(hide) if isinstance(answer, Failure) else Response(answer, seconds)

    async def close(self) -> None:
        """Close the connections."""
        if self._session:
            await self._session.close()

    def _ask_sdk(self) -> tuple[dict[str, str], Any]:
        """The headers that the SDK makes of the key and its variables, and whom it trusts."""
        with heavy_import(self._vendor.sdk):
            import aiohttp  # noqa: F401
            import httpx2

            make_client = getattr(import_module(self._vendor.sdk), self._vendor.client)
        certificates = httpx2.create_ssl_context()
        with make_client(
            api_key=self._access.key or _NO_KEY,
            base_url=self._access.url,
            http_client=httpx2.Client(verify=certificates, trust_env=False),
        ) as sdk:
            listed = {**sdk.auth_headers, **sdk.default_headers}
        headers = {name.lower(): value for name, value in listed.items() if isinstance(value, str)}
        if self._access.login:
            headers["authorization"] = f"Basic {self._access.login}"
        return headers, certificates


def _proxy_for(url: str) -> str | None:
    """The environment's proxy. aiohttp's `trust_env` would look for it on every request."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _socket(address: AddrInfoType) -> socket.socket:
    """A socket with keep-alive probes, since gateways drop one that is silent for minutes."""
    family, kind, protocol, _, _ = address
    made = socket.socket(family, kind, protocol)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    if hasattr(socket, "TCP_KEEPIDLE"):
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEPALIVE_SECONDS)
    return made
