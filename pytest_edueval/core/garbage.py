"""Keeping the garbage collector from walking what lives until the end, over and over."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class CollectorPause:
    """Off while tests are made. They are then frozen, since they all live until the end."""

    def __init__(self) -> None:
        self._paused = gc.isenabled()
        self._frozen = False
        gc.disable()

    def resume(self) -> None:
        if not self._paused:
            return
        # Unfreezing is all or nothing, so objects that the program froze rule it out.
        if not gc.get_freeze_count():
            gc.freeze()
            self._frozen = True
        self._paused = False
        gc.enable()

    def undo(self) -> None:
        self.resume()
        if self._frozen:
            gc.unfreeze()


@contextmanager
def heavy_import(module: str) -> Iterator[None]:
    """The first import of `module` makes very many objects. They join any that are frozen."""
    if module in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
        if gc.get_freeze_count():
            gc.freeze()
    finally:
        gc.enable()
