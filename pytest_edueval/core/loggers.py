"""Letting other threads create loggers while pytest looks through them."""

import logging
from typing import Any


class _LoggerRegistry(dict[str, Any]):
    """Python's table of loggers by name, whose values can be walked while it grows."""

    def values(self) -> Any:
        return self.copy().values()


def allow_loggers_on_other_threads() -> None:
    """Call it before starting a thread that may import libraries.

    Around each phase of a test, pytest's logging plugin walks all loggers without taking
    logging's lock. A logger that another thread creates meanwhile makes that test fail. Engines
    import their libraries on other threads, and torch and transformers go on importing modules
    after a model has loaded, so pausing the tests while an engine starts would not be enough.
    """
    manager = logging.root.manager
    if not isinstance(manager.loggerDict, _LoggerRegistry):
        manager.loggerDict = _LoggerRegistry(manager.loggerDict)
