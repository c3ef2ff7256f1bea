"""Explaining a path that does not exist."""

from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path


def nearest_path(path: Path) -> Path | None:
    """An existing path that differs from this one by misspellings only."""
    found = Path(path.anchor)
    with suppress(OSError):
        for part in path.relative_to(path.anchor).parts:
            if not (found / part).exists():
                close = get_close_matches(part, [entry.name for entry in found.iterdir()], n=1)
                if not close:
                    return None
                part = close[0]
            found /= part
        return found
    return None


def missing_path(path: Path) -> str:
    near = nearest_path(path)
    return f"{path} does not exist." + (f" Did you mean {near}?" if near else "")
