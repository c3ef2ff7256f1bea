"""The tuned way to generate: a batch that takes in new prompts as its replies end.

Prompts are read as a prefix tree, so they need no padding and what they share is computed once.
A stream that has to leave the batch early loses only its cache: it comes back as a longer prompt.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice, takewhile
from typing import Any

import torch

from pytest_edueval.core.errors import EngineError, explain
from pytest_edueval.core.requests import Reply
from pytest_edueval.engines.huggingface.architecture import Architecture
from pytest_edueval.engines.huggingface.attention import masks
from pytest_edueval.engines.huggingface.batches import Budgets, blame, is_out_of_memory
from pytest_edueval.engines.huggingface.decoding import Stream, advance
from pytest_edueval.engines.huggingface.logits import Row
from pytest_edueval.engines.huggingface.packed import PrefixTree, by_prefix
from pytest_edueval.engines.huggingface.slots import GROWTH, Slots

Finished = list[tuple[Stream, Reply | EngineError]]


class RollingBatch:
    def __init__(
        self,
        model: Any,
        architecture: Architecture,
        budgets: Budgets,
        evaluating: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._model = model
        self._device, self._dtype = model.device, model.dtype
        self._architecture = architecture
        self._budget, self._reading = budgets.rolling, budgets.packed
        self._evaluating = evaluating
        self._tree = PrefixTree(model, architecture)
        self._slots = Slots()
        self._waiting: deque[Stream] = deque()
        self._active: list[Stream] = []  # in the order of their rows
        self._suspects, self._accused = math.inf, set[Stream]()
        self._trusted_tokens = self._budget.tokens, self._reading.tokens

    @property
    def has_queue(self) -> bool:
        return bool(self._waiting)

    def add(self, streams: Sequence[Stream]) -> None:
        """All streams must be sampled alike. They may be added while the batch runs."""
        self._waiting.extend(by_prefix(streams, lambda stream: stream.job.prompt))

    def run(self, stop: threading.Event) -> Iterator[tuple[Stream, Reply | EngineError]]:
        entering = 0
        while (self._waiting or self._active) and not stop.is_set():
            entering = entering or self._vacancies()
            try:
                with self._evaluating():
                    if entering:
                        entering -= self._admit(entering)
                    else:
                        self._step()
                    finished = self._retire()
            except Exception as error:  # a model may raise anything
                finished, entering = self._back_off(error, reading=bool(entering)), 0
            if self._suspects < math.inf:
                self._acquit([stream for stream, _ in finished])
            yield from finished

    def _vacancies(self) -> int:
        most = min(self._budget.sequences, self._suspects)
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
        costs = self._tree.costs(map(_row, queue))
        next(costs)
        count = 1 + sum(1 for _ in takewhile(lambda cost: cost <= self._reading.tokens, costs))
        first = len(self._active)
        self._active += [self._waiting.popleft() for _ in range(count)]
        batch = self._active[first:]
        result = self._tree.read([_row(stream) for stream in batch])
        advance(batch, result.logits)
        if not all(stream.done for stream in batch):
            self._slots.reserve(*shape)
            self._slots.store(first, result.layers, result.paths)
        return count

    def _step(self) -> None:
        active = self._active
        while (
            len(active) > 1 and len(active) * (max(map(len, active)) + GROWTH) > self._budget.tokens
        ):
            self._waiting.appendleft(active.pop())
        # A stream's newest token is this step's input, and is not in the cache yet.
        positions = [len(stream) - 1 for stream in active]
        self._slots.reserve(len(active), max(positions) + 1)
        self._slots.aim(positions, self._device)
        depth = torch.tensor(positions, device=self._device)[:, None]
        distance = depth - torch.arange(max(positions) + 1, device=self._device)
        logits = self._model(
            input_ids=torch.tensor([stream.output[-1:] for stream in active], device=self._device),
            position_ids=depth,
            attention_mask=masks(distance[:, None], self._dtype, self._architecture),
            use_cache=True,
            **{self._architecture.cache_argument: self._slots},
        ).logits
        advance(active, logits[:, -1])

    def _retire(self) -> Finished:
        """Take out the streams that are done. The last row moves into each gap."""
        finished: Finished = [_ending(stream) for stream in self._active if stream.done]
        for row in reversed(range(len(self._active))):
            if self._active[row].done:
                last = self._active.pop()
                if row < len(self._active):
                    self._slots.move(len(self._active), row, len(last) - 1)
                    self._active[row] = last
        return finished

    def _acquit(self, finished: Sequence[Stream]) -> None:
        """The batch may grow again once all that were in it when it failed have ended."""
        self._accused.difference_update(finished)
        if not self._accused:
            self._suspects = math.inf

    def _back_off(self, error: Exception, *, reading: bool) -> Finished:
        """Start over with half as many streams, until one alone is to blame."""
        # With no stream in the batch yet, it is the next one's failure.
        streams, self._active, self._slots = self._active or [self._waiting.popleft()], [], Slots()
        if len(streams) == 1:
            # The budgets were not at fault, after all.
            self._suspects = math.inf
            self._budget.tokens, self._reading.tokens = self._trusted_tokens
            return [(streams[0], blame(error, len(streams[0])))]
        self._suspects, self._accused = len(streams) // 2, set(streams)
        if is_out_of_memory(error):
            if reading:
                self._reading.tokens /= 2
            held = len(streams) * (max(map(len, streams)) + 3 * GROWTH)
            self._budget.tokens = min(self._budget.tokens, held // 2)
        self._waiting.extendleft(stream for stream in reversed(streams) if not stream.done)
        return [_ending(stream) for stream in streams if stream.done]


def _ending(stream: Stream) -> tuple[Stream, Reply | EngineError]:
    try:
        return stream, stream.reply()
    except Exception as error:  # a tokenizer may raise anything
        return stream, EngineError(f"the tokenizer failed: {explain(error)}")


def _row(stream: Stream) -> Row:
    return Row(0, stream.tokens, [])
