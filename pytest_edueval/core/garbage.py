"""Keeping the garbage collector from walking what lives until the end, over and over."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Python 3.12 starts with some 400 objects frozen. A program's own freeze takes in thousands.
_FROZEN_AT_START = 2000
_freezers: list["CollectorPause"] = []


class CollectorPause:
    """Off while tests are made. They are then frozen, since they all live until the end."""

    def __init__(self) -> None:
        self._paused = gc.isenabled()
        gc.disable()

    def resume(self) -> None:
        if not self._paused:
            return
        # Unfreezing is all or nothing, so objects that the program froze rule it out.
        if gc.get_freeze_count() < _FROZEN_AT_START:
            gc.freeze()
            _freezers.append(self)
        self._paused = False
        gc.enable()

    def undo(self) -> None:
        self.resume()
        if self in _freezers:
            _freezers.remove(self)
            gc.unfreeze()


@contextmanager
def heavy_import(module: str) -> Iterator[None]:
    """The first import of `module` makes very many objects. They join a run's frozen tests."""
    if module in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
        if _freezers:
            gc.freeze()
    finally:
        gc.enable()
