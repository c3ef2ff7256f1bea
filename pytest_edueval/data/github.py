"""Downloading a file from a GitHub repository, at a commit, checked against its hash."""

import hashlib
import os
import time
from pathlib import Path
from urllib.parse import quote

from pytest_edueval.core.errors import DataUnavailable

_SERVER = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30
_PAUSES = (0.5, 2.0)
_MOST_BYTES = 100_000_000


def github_file(repository: str, commit: str, name: str, sha256: str, target: Path) -> None:
    """`EDUEVAL_GITHUB_URL` names a mirror to use instead."""
    server = (os.environ.get("EDUEVAL_GITHUB_URL") or _SERVER).rstrip("/")
    content = _get(f"{server}/{repository}/{commit}/{quote(name)}", f"{name} of {repository}")
    if hashlib.sha256(content).hexdigest() != sha256:
        raise DataUnavailable(
            f"{name} of {repository} arrived damaged: its SHA-256 is not that of commit "
            f"{commit[:7]}. A proxy may have changed it."
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content)


def _get(url: str, what: str) -> bytes:
    from http.client import HTTPException
    from urllib.error import HTTPError, URLError
    from urllib.request import urlopen

    pauses = list(_PAUSES)
    while True:
        try:
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                return bytes(response.read(_MOST_BYTES))
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, HTTPError):
                error.close()
                is_transient = error.code == 429 or error.code >= 500
                cause = f"HTTP {error.code}"
            else:
                # A server that cannot be reached is not waited for again.
                is_transient = isinstance(error, ConnectionError | HTTPException)
                cause = str(error.reason if isinstance(error, URLError) else error)
            if not (is_transient and pauses):
                raise DataUnavailable(f"cannot download {what} from GitHub ({cause}).") from error
        time.sleep(pauses.pop(0))
