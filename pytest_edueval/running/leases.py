"""Who works on which items. It knows nothing of xdist, and counts items by position."""

import math
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

# A worker reports in order, so it needs work beyond its slots while the oldest item is slow.
_DEPTH = 4


@dataclass
class Holder:
    """What one worker holds, and how fast it has been."""

    concurrency: int
    held: dict[int, None] = field(default_factory=dict)
    """In the order in which they will be reported."""
    task: Hashable = None
    one_at_a_time: bool = False
    """It solves nothing ahead, so a crash can be blamed."""
    finished: int = 0
    busy_seconds: float = 0.0
    busy_since: float = 0.0


class Leases:
    """An item is with one worker at a time, and moves only if that worker dies.

    The scheduler adds a `Holder` for each worker, and each round's items with `add`. It then calls
    `lease` and `finish` for a worker as that goes on, and `lose` if it dies.
    """

    def __init__(
        self, task_of: Callable[[int], Hashable], clock: Callable[[], float] = time.monotonic
    ) -> None:
        """Items of one task share a prefix, which is cheapest to compute on one worker."""
        self.holders: dict[Hashable, Holder] = {}
        self._task_of = task_of
        self._clock = clock
        self._waiting: dict[Hashable, deque[int]] = {}
        self._count = 0
        self._lost_once: set[int] = set()
        self._lost_twice: list[int] = []

    @property
    def waiting(self) -> int:
        """How many items no worker holds."""
        return self._count + len(self._lost_twice)

    @property
    def unfinished(self) -> int:
        """How many items wait or are held."""
        return self.waiting + sum(len(holder.held) for holder in self.holders.values())

    def add(self, positions: Iterable[int], *, first: bool = False) -> None:
        """Add items to be leased, with `first` before all others."""
        for position in positions:
            queue = self._waiting.setdefault(self._task_of(position), deque())
            (queue.appendleft if first else queue.append)(position)
            self._count += 1

    def lease(self, worker: Hashable) -> list[int]:
        """What this worker should be given now, which may be nothing."""
        holder = self.holders[worker]
        if not holder.held:
            holder.one_at_a_time, holder.busy_since = bool(self._lost_twice), self._clock()
            if holder.one_at_a_time:
                holder.held, self._lost_twice = dict.fromkeys(self._lost_twice), []
                return list(holder.held)
        if holder.one_at_a_time or not self._count:
            return []
        target = self._target(holder)
        # Topping up in blocks keeps neighbours, and so their prefixes, in one batch.
        if target - len(holder.held) < max(1, min(target, holder.concurrency) // 4):
            return []
        taken = self._take(holder, target - len(holder.held))
        holder.held.update(dict.fromkeys(taken))
        return taken

    def finish(self, worker: Hashable, position: int) -> None:
        """A worker is done with an item."""
        holder, now = self.holders[worker], self._clock()
        del holder.held[position]
        self._lost_once.discard(position)
        holder.finished += 1
        holder.busy_seconds += now - holder.busy_since
        holder.busy_since = now

    def lose(self, worker: Hashable) -> int | None:
        """Take back a dead worker's items. Returns one that is proven to kill its worker.

        Most crashes are nobody's fault, so items are solved alone only after their second.
        """
        holder = self.holders.pop(worker)
        held = list(holder.held)
        if holder.one_at_a_time and held:
            self._lost_once.difference_update(held)
            self.add(reversed(held[1:]), first=True)
            return held[0]
        self._lost_twice += [position for position in held if position in self._lost_once]
        self.add(reversed([p for p in held if p not in self._lost_once]), first=True)
        self._lost_once.update(held)
        return None

    def _target(self, holder: Holder) -> int:
        """How many it should hold, so that all workers end together."""
        holders = self.holders.values()
        rates = [each.finished / each.busy_seconds for each in holders if each.busy_seconds]
        usual = sum(rates) / len(rates) if rates else 1.0

        def rate(each: Holder) -> float:
            return each.finished / each.busy_seconds if each.busy_seconds else usual

        share = math.ceil(self.unfinished * rate(holder) / sum(map(rate, holders)))
        # Until its pace is known it gets one batch. The pace stays uncertain, hence the half.
        most = holder.concurrency * (_DEPTH if holder.finished and not self._lost_once else 1)
        two_batches = min(share, 2 * holder.concurrency)
        wanted = min(most, max(share // 2, two_batches))
        return max(2, wanted)  # a worker runs a test only once it knows the next

    def _take(self, holder: Holder, count: int) -> list[int]:
        taken: list[int] = []
        while len(taken) < count and self._waiting:
            if holder.task not in self._waiting:
                busy = {each.task for each in self.holders.values()}
                free = (task for task in self._waiting if task not in busy)
                holder.task = next(free, None) or max(self._waiting, key=self._length)
            queue = self._waiting[holder.task]
            taken.append(queue.popleft())
            if not queue:
                del self._waiting[holder.task]
        self._count -= len(taken)
        return taken

    def _length(self, task: Hashable) -> int:
        return len(self._waiting[task])
