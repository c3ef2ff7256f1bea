"""One HTTP request through a vendor's SDK. No exception of the SDK's gets past this module.

Their tracebacks hold the key in local variables, and their messages hold what a server echoed.
"""

import asyncio
import json
import logging
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from pytest_edueval.core.errors import explain
from pytest_edueval.engines.api.credentials import Access, Vendor
from pytest_edueval.engines.api.failures import Failure, read_error, retry_after

Json = dict[str, Any]
_CONNECT_SECONDS = 10.0
# An SDK insists on a key, and a server that has none accepts any.
_NO_KEY = "EMPTY"


class Client:
    def __init__(self, vendor: Vendor, access: Access, timeout: float) -> None:
        self._vendor = vendor
        self._access = access
        self._timeout = timeout
        self._sdk: Any = None
        self._client: Any = None
        self._loggers: list[logging.Logger] = []

    def open(self) -> Failure | None:
        """Import the SDK, which takes long enough to belong on a thread."""
        try:
            self._sdk = sdk = import_module(self._vendor.sdk)
            self._client = getattr(sdk, self._vendor.client)(
                api_key=self._access.key or _NO_KEY,
                base_url=self._access.url,
                default_query=self._access.query,
                max_retries=0,
                timeout=sdk.Timeout(None, connect=_CONNECT_SECONDS),
            )
        except Exception as error:  # a broken installation, proxy setting or certificate store
            return Failure(None, self._access.secrets.hide(explain(error)))
        self._loggers = [
            logging.getLogger(name)
            for name in list(logging.root.manager.loggerDict)
            if name.startswith((self._vendor.sdk, "httpx", "httpcore"))
        ]
        for logger in self._loggers:
            logger.addFilter(self._access.secrets)
        return None

    async def post(self, path: str, body: Json, headers: Mapping[str, str]) -> Json | Failure:
        hide = self._access.secrets.hide
        try:
            # The typed methods cost several times the CPU, and lack other servers' fields.
            sent = self._client.post(path, cast_to=bytes, body=body, options={"headers": headers})
            content = await asyncio.wait_for(sent, self._timeout)
        except asyncio.TimeoutError:
            message = f"no reply within timeout={self._timeout:g} s"
            return Failure(None, message, passing=True, timed_out=True)
        except self._sdk.APIStatusError as error:
            status, (message, labels) = error.status_code, read_error(error.body)
            passing = status in (408, 409, 429) or (status >= 500 and status != 501)
            wait = retry_after(error.response.headers)
            return Failure(status, hide(message), hide(labels), wait, passing)
        except self._sdk.APIConnectionError as error:
            cause = hide(explain(error.__cause__ or error))
            return Failure(None, f"the connection failed ({cause})", passing=True)
        except Exception as error:  # such as text that UTF-8 cannot encode
            return Failure(None, hide(explain(error)))
        return self._read(content)

    async def close(self) -> None:
        if self._client:
            await self._client.close()
        for logger in self._loggers:
            logger.removeFilter(self._access.secrets)

    def _read(self, content: bytes) -> Json | Failure:
        hide = self._access.secrets.hide
        try:
            answer = json.loads(content)
        except (ValueError, RecursionError):
            answer = None
        if not isinstance(answer, dict):
            text = hide(content.decode(errors="replace"))
            return Failure(200, f"the reply is not a JSON object: {text}", passing=True)
        if answer.get("error"):
            # A gateway sends its status before it knows how the request went.
            message, labels = read_error(answer)
            return Failure(200, hide(message), hide(labels), passing=True)
        return answer
