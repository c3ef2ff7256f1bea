"""Progress through a run: a bar in a terminal, and a line now and then in a log."""

import time
from collections import Counter
from collections.abc import Callable
from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table

from pytest_edueval.core.records import Outcome
from pytest_edueval.report.text import counted, duration_text


class Tally:
    """The run so far, in one line. The terminal calls `add` for each item that ends.

    If the items are `biased`, the share of them that are right says nothing of the benchmark, and
    is not shown.
    """

    def __init__(self, total: int, *, biased: bool = False) -> None:
        self.total = total
        self.done = 0
        self._biased = biased
        self._outcomes: Counter[Outcome | None] = Counter()
        self._first: tuple[float, int] | None = None
        self._end: float | None = None

    def add(self, outcome: Outcome | None, solved: int = 0) -> None:
        """None is a skipped item. `solved` also counts the items that wait for their tests."""
        self.done += 1
        self._outcomes[outcome] += 1
        # The pace is measured from the first result, so that loading a model does not count.
        now, solved = time.monotonic(), min(max(solved, self.done), self.total)
        start, at_start = self._first = self._first or (now, solved)
        if now - start > 1 and solved > at_start:
            self._end = now + (now - start) / (solved - at_start) * (self.total - solved)

    def __str__(self) -> str:
        counts, parts = self._outcomes, [f"{self.done:,}/{self.total:,} items"]
        judged = self.done - counts[None] - counts[Outcome.SCORED] - counts[Outcome.ERROR]
        if judged and not self._biased:
            parts.append(f"accuracy {counts[Outcome.RIGHT] / judged:.1%}")
        if errors := counts[Outcome.ERROR]:
            parts.append(counted(errors, "error"))
        if self._first is None:
            parts.append("waiting for the model")
        elif self._end and (left := self._end - time.monotonic()) >= 1:
            parts.append(f"{duration_text(left)} left")
        return ", ".join(parts)


class Bar:
    """Redrawn from a thread of its own, so it moves while a test waits for the model."""

    def __init__(self, tally: Tally, stream: TextIO, *, colour: bool) -> None:
        self._tally = tally
        self._spinner = Spinner("dots")
        self._console = Console(file=stream, force_terminal=True, no_color=not colour)
        self._live: Live | None = None

    @property
    def visible(self) -> bool:
        return self._live is not None

    def show(self) -> None:
        self._live = Live(
            get_renderable=self._render,
            console=self._console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start(refresh=True)

    def hide(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None

    def _render(self) -> Table:
        row, tally = Table.grid(padding=(0, 1)), self._tally
        width = max(10, min(40, self._console.width - 56))
        row.add_row(self._spinner, ProgressBar(tally.total, tally.done, width), str(tally))
        return row


class LogLines:
    """Progress where there is no terminal: `tick` writes a line if one is due."""

    def __init__(self, tally: Tally, write: Callable[[str], None], every: float = 30) -> None:
        self._tally = tally
        self._write = write
        self._every = every
        self._due = time.monotonic() + every

    def tick(self) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + self._every
            self._write(f"edueval: {self._tally}")
