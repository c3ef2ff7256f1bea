"""The messages between xdist's controller and its workers. Every xdist run imports this."""

from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypedDict

KEY = "edueval"
"""Under this, a worker finds its `WorkerInput` in xdist's `workerinput`."""


class WorkerInput(TypedDict):
    """What a worker is told as it starts."""

    channel: Any
    """A side channel, for `Command` one way and `Signal` the other."""
    gpus: int
    shares_gpus: bool
    own_process: bool
    local: bool
    orphans: int | None
    """The process group of the crashed worker that this one replaces."""


class Command(NamedTuple):
    """From the controller. execnet carries it as a plain tuple."""

    kind: Literal["lease", "stop", "done", "interrupt", "closed"]
    positions: tuple[int, ...] = ()
    """The tests of a lease, which xdist is about to send."""
    reason: str = ""
    """Why to stop."""


class Signal(NamedTuple):
    """From a worker. execnet carries it as a plain tuple."""

    kind: Literal["joined", "refused", "alive"]
    content: str = ""
    """JSON, since execnet refuses a lone surrogate: a `WorkerRun`, or the reason for refusing."""


class Link:
    """The controller's end of one worker's side channel. It is made before the worker starts."""

    def __init__(self, channel: Any, *, local: bool) -> None:
        self.channel = channel
        self.local = local
        self.first_signal: Signal | None = None
        """It arrives before xdist hears that the worker has collected, if it has benchmarks."""
        self.silent_seconds = 0
        self.process_group: int | None = None
        channel.setcallback(self._receive)

    def send(self, command: Command) -> None:
        """Send a command, unless the worker is down, as xdist is then about to say."""
        with suppress(OSError):
            self.channel.send(tuple(command))

    def _receive(self, message: tuple[Any, ...]) -> None:
        self.first_signal = self.first_signal or Signal(*message)
        self.silent_seconds = 0
