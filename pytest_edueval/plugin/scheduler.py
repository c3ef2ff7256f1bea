"""xdist's scheduler protocol, for any plan: ordinary tests first, then rounds of leased items."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pytest_edueval.plugin.wire import Command, Link
from pytest_edueval.running.leases import Holder, Leases


class LeaseScheduling:
    """`Controller` makes it, and calls `enrol` and `item_finished`. xdist calls all the rest.

    A lease is announced over the worker's link before its tests are sent, so that the worker
    solves ahead exactly what it will test.
    """

    def __init__(
        self,
        ids: Sequence[str],
        ordinary: Iterable[list[int]],
        tasks: Mapping[int, Hashable],
        links: Mapping[Any, Link],
        workers: int,
        next_round: Callable[[], list[int]],
        on_crashing_item: Callable[[int, Any], None],
    ) -> None:
        """Tests are known by position. Each list of `ordinary` ones stays on one worker."""
        self.leases = Leases(tasks.__getitem__)
        self.stopped = False
        """Once it is set, nothing more is given out, and xdist shuts the workers down."""
        self._ids = ids
        self._ordinary = deque(ordinary)
        self._links = links
        self._workers = workers
        self._next_round = next_round
        self._on_crashing_item = on_crashing_item
        self._end_of_round = len(ids)
        self._tests: dict[Any, list[int]] = {}
        """The ordinary tests that each worker holds."""
        self._paused: set[Any] = set()
        self._collections = 0
        self._ended = False

    @property
    def nodes(self) -> list[Any]:
        return list(self._tests)

    @property
    def collection_is_completed(self) -> bool:
        return self._collections >= self._workers

    @property
    def tests_finished(self) -> bool:
        return self.stopped or (self._ended and not self.has_pending)

    @property
    def has_pending(self) -> bool:
        return bool(self._ordinary or self.leases.unfinished or any(self._tests.values()))

    def add_node(self, node: Any) -> None:
        self._tests[node] = []

    def enrol(self, node: Any, concurrency: int) -> None:
        """Let a worker that has been admitted hold items."""
        self.leases.holders[node] = Holder(concurrency)

    def add_node_collection(self, node: Any, collection: Sequence[str], *groups: Any) -> None:
        self._collections += 1

    def schedule(self) -> None:
        if not (self._ended or self.stopped or self.leases.unfinished):
            positions = self._next_round()
            self.leases.add(positions)
            self._ended = not positions
        for node in list(self.leases.holders):
            self._supply(node)

    def item_finished(self, node: Any, position: int, concurrency: int | None = None) -> None:
        """Its result is in, so it must not run again even if its worker dies this instant."""
        holder = self.leases.holders.get(node)
        if holder and position in holder.held:
            holder.concurrency = concurrency or holder.concurrency
            self.leases.finish(node, position)

    def mark_test_complete(self, node: Any, item_index: int, duration: float = 0) -> None:
        if item_index in self._tests[node]:
            self._tests[node].remove(item_index)
        self.item_finished(node, item_index)
        if self.leases.unfinished:
            self._supply(node)
        else:
            self.schedule()

    def mark_test_pending(self, item: str) -> None:
        self._ordinary.appendleft([self._ids.index(item)])
        self.schedule()

    def remove_pending_tests_from_node(self, node: Any, indices: Sequence[int]) -> None:
        raise NotImplementedError("nothing is stolen: its inference may have begun")

    def remove_node(self, node: Any) -> str | None:
        """Returns the ordinary test that it died in, for xdist to report."""
        tests = self._tests.pop(node)
        if node not in self.leases.holders:
            return None
        if tests[1:]:
            self._ordinary.appendleft(tests[1:])
        if tests:
            self.leases.holders[node].one_at_a_time = False
        if (culprit := self.leases.lose(node)) is not None:
            self._on_crashing_item(culprit, node)
        if self.collection_is_completed:
            self.schedule()
        return self._ids[tests[0]] if tests else None

    def _supply(self, node: Any) -> None:
        if node.shutting_down or self.stopped:
            return
        holder, tests = self.leases.holders[node], self._tests[node]
        given: list[int] = []
        # Never beside items that are being solved ahead, whose crash would be blamed on them.
        while self._ordinary and len(tests) < 2 and not holder.held:
            tests += (unit := self._ordinary.popleft())
            given += unit
        if len(tests) < 2 and not self._ordinary and (items := self.leases.lease(node)):
            if not holder.one_at_a_time:
                self._links[node].send(Command("lease", tuple(items)))
            given += items
        if given:
            self._paused.discard(node)
        # A worker runs a test only once it knows the next, so the last needs one to follow it.
        held = len(tests) + len(holder.held)
        if (held == 1 or (held and not self.leases.waiting)) and node not in self._paused:
            self._paused.add(node)
            given.append(self._end_of_round)
        if given:
            self._send(node, given)

    @staticmethod
    def _send(node: Any, positions: list[int]) -> None:
        with suppress(OSError):  # it has died, and xdist is about to hand its tests back
            node.send_runtest_some(positions)
