"""Generating on the packed path: a batch that takes in new prompts as its replies end.

Prompts are read as a prefix tree, so they need no padding and what they share is computed once.
A stream that has to leave the batch early loses only its cache: it comes back as a longer prompt.
"""

import math
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from pytest_edueval.core.errors import EngineError
from pytest_edueval.core.requests import Reply
from pytest_edueval.engines.huggingface.batch_cache import GROWTH, BatchCache
from pytest_edueval.engines.huggingface.batches import Budgets, is_out_of_memory, job_error
from pytest_edueval.engines.huggingface.decoding import Stream, advance
from pytest_edueval.engines.huggingface.network import Network
from pytest_edueval.engines.huggingface.ordering import by_prefix
from pytest_edueval.engines.huggingface.packed import PackedReader
from pytest_edueval.engines.huggingface.prefix_cache import PrefixCache
from pytest_edueval.engines.huggingface.rows import Row

Finished = list[tuple[Stream, Reply | EngineError]]


class ContinuousBatch:
    """Replies under way, and prompts that wait for a row.

    The runner makes one for a group of requests, calls `add`, and goes through `run`. It may add
    more between two replies. After a failure the batch is halved, until the failing stream is
    alone or all streams of the failed batch have ended.
    """

    def __init__(self, network: Network, budgets: Budgets, prefixes: PrefixCache | None) -> None:
        self._network = network
        self._budget, self._reading = budgets.continuous, budgets.packed
        self._reader = PackedReader(network, prefixes)
        self._cache = BatchCache()
        self._waiting: deque[Stream] = deque()
        self._active: list[Stream] = []  # in the order of their rows
        self._most_rows, self._failed_batch = math.inf, set[Stream]()
        self._first_budgets = self._budget.tokens, self._reading.tokens

    @property
    def has_queue(self) -> bool:
        """Whether any prompt still waits for a row."""
        return bool(self._waiting)

    def add(self, streams: Sequence[Stream]) -> None:
        """Queue streams, with those that start alike together."""
        self._waiting.extend(by_prefix(streams, lambda stream: stream.job.prompt))

    def run(self, stop: threading.Event) -> Iterator[tuple[Stream, Reply | EngineError]]:
        """Each stream with its reply, as it ends."""
        entering = 0
        while (self._waiting or self._active) and not stop.is_set():
            entering = entering or self._vacancies()
            try:
                with self._network.evaluating():
                    if entering:
                        entering -= self._admit(entering)
                    else:
                        self._step()
                    finished = self._retire()
            except Exception as error:  # a model may raise anything
                finished, entering = self._back_off(error, reading=bool(entering)), 0
            self._failed_batch.difference_update(stream for stream, _ in finished)
            if not self._failed_batch:
                self._most_rows = math.inf
            yield from finished

    def _vacancies(self) -> int:
        most = min(self._budget.sequences, self._most_rows)
        count, width = len(self._active), max(map(len, self._active), default=0)
        for stream in self._waiting:
            width = max(width, len(stream))
            if count and (
                count >= most or (count + 1) * (width + 3 * GROWTH) > self._budget.tokens
            ):
                break
            count += 1
        free = count - len(self._active)
        # Reading prompts holds up every reply under way, so it waits for a few rows to be free.
        return free if free >= min(count // 8, len(self._waiting)) else 0

    def _admit(self, entering: int) -> int:
        """Read as many of the next `entering` prompts as one pass holds. Returns how many."""
        queue = list(islice(self._waiting, entering))
        shape = len(self._active) + entering, max(map(len, self._active + queue))
        costs = self._reader.costs(map(_row, queue))
        next(costs)
        count = 1 + sum(1 for _ in takewhile(lambda cost: cost <= self._reading.tokens, costs))
        first = len(self._active)
        self._active += [self._waiting.popleft() for _ in range(count)]
        batch = self._active[first:]
        readout = self._reader.read([_row(stream) for stream in batch])
        last = [place for (place,) in readout.places]
        advance(batch, self._network.head.logits(readout.states[last]))
        self._reader.confirm()
        if not all(stream.done for stream in batch):
            self._cache.reserve(*shape)
            self._cache.store(first, readout.layers, readout.paths)
        return count

    def _step(self) -> None:
        active = self._active
        while (
            len(active) > 1 and len(active) * (max(map(len, active)) + GROWTH) > self._budget.tokens
        ):
            self._waiting.appendleft(active.pop())
        # A stream's newest token is this step's input, and is not in the cache yet.
        positions = [len(stream) - 1 for stream in active]
        tokens = [stream.output[-1] for stream in active]
        advance(active, self._cache.step(self._network, tokens, positions))

    def _retire(self) -> Finished:
        """Take out the streams that are done. The last row moves into each gap."""
        finished: Finished = [(stream, stream.reply()) for stream in self._active if stream.done]
        for row in reversed(range(len(self._active))):
            if self._active[row].done:
                last = self._active.pop()
                if row < len(self._active):
                    self._cache.move(len(self._active), row, len(last) - 1)
                    self._active[row] = last
        return finished

    def _back_off(self, error: Exception, *, reading: bool) -> Finished:
        """Start over with half as many streams, until the failing one is alone."""
        # With no stream in the batch yet, it is the next one's failure.
        streams = self._active or [self._waiting.popleft()]
        self._active, self._cache = [], BatchCache()
        if len(streams) == 1:
            # The budgets were not at fault, after all.
            self._failed_batch.clear()
            self._budget.tokens, self._reading.tokens = self._first_budgets
            return [(streams[0], job_error(error, len(streams[0])))]
        self._most_rows, self._failed_batch = len(streams) // 2, set(streams)
        if is_out_of_memory(error):
            if reading:
                self._reading.tokens /= 2
            held = len(streams) * (max(map(len, streams)) + 3 * GROWTH)
            self._budget.tokens = min(self._budget.tokens, held // 2)
        self._waiting.extendleft(stream for stream in reversed(streams) if not stream.done)
        return [(stream, stream.reply()) for stream in streams if stream.done]


def _row(stream: Stream) -> Row:
    return Row(stream.tokens)
