"""Replacing a file in one step."""

import os
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a file, and its folder, so that a failure leaves any earlier file whole."""
    data = utf8(content) if isinstance(content, str) else content
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def utf8(text: str) -> bytes:
    """A lone surrogate has no UTF-8. It becomes the escape that JSON reads back as it."""
    return text.encode(errors="backslashreplace")
