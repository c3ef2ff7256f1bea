"""Sharing prefixes on any decoder that has a cache, whatever that cache holds.

A prefix is computed once. Its cache, of keys and values or of recurrent states, is copied for
each sequence that starts with it, and the rests of those sequences run as one batch.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise, takewhile
from typing import Any, TypeVar

import torch
from transformers import Cache

from pytest_edueval.engines.huggingface.network import Network
from pytest_edueval.engines.huggingface.ordering import by_prefix, plan_forks
from pytest_edueval.engines.huggingface.padding import by_length, pad, padded_costs, padded_reads
from pytest_edueval.engines.huggingface.rows import Readout, Row
from pytest_edueval.engines.tokens import Ids

J = TypeVar("J")
# Across rounds: how many prompts are remembered, and the shortest prefix that is worth keeping.
_REMEMBERED, _WORTH_KEEPING = 512, 128
# A recurrent state takes about as much memory as the keys and values of this many tokens.
_STATE_TOKENS = 256


@dataclass(frozen=True)
class Prefix:
    """Tokens that several sequences start with."""

    tokens: tuple[int, ...] = ()
    parent: "Prefix | None" = None
    """A shorter prefix, which still more sequences start with."""


class PrefixStates:
    """Finds the prefixes that are worth sharing, and computes the model's cache for each.

    `group` is called for each group of requests, and `copies` for each batch. With a `capacity`,
    in tokens, caches are also kept for later groups. A recurrent state cannot be cut back, so a
    prefix can be kept only from the time that a second prompt shows where it ends.
    """

    def __init__(self, network: Network, capacity: float = 0) -> None:
        self._network = network
        self._room = capacity
        self._earlier: list[Ids] = []
        self._kept: dict[tuple[int, ...], Any] = {}
        self._open: dict[tuple[int, ...], Any] = {}  # the latest prefix, and its ancestors

    def group(self, jobs: Sequence[J], shareable: Callable[[J], Ids]) -> dict[Prefix, list[J]]:
        """The jobs by their prefixes, in an order in which each prefix is computed once."""
        ordered = by_prefix(jobs, shareable)
        sequences = list(map(shareable, ordered))
        forks = plan_forks(sequences + self._earlier, 2 * self._network.pass_cost)
        if self._network.resumes_by_token:
            # Only a prefix that follows no other is computed in one pass, so it must be long.
            forks = [_longest_step(lengths) for lengths in forks]
        groups: dict[Prefix, list[J]] = {}
        for job, tokens, lengths in zip(ordered, sequences, forks, strict=False):
            prefix = Prefix()
            for length in lengths:
                prefix = Prefix(tuple(tokens[:length]), prefix)
            groups.setdefault(prefix, []).append(job)
        if self._room:
            distinct = map(list, dict.fromkeys(map(tuple, self._earlier + sequences)))
            self._earlier = list(distinct)[:_REMEMBERED]
        return groups

    def copies(self, prefix: Prefix, count: int) -> Any:
        """A cache with `count` rows that have each read the prefix. None for the empty prefix."""
        self._open = {
            tokens: cache
            for tokens, cache in self._open.items()
            if prefix.tokens[: len(tokens)] == tokens
        }
        cache = copy.deepcopy(self._cache_of(prefix))
        if cache is not None and count > 1:
            cache.reorder_cache(torch.zeros(count, dtype=torch.long, device=self._network.device))
        return cache

    def _cache_of(self, prefix: Prefix) -> Any:
        if prefix.parent is None:
            return None
        tokens = prefix.tokens
        for caches in (self._kept, self._open):
            if tokens in caches:
                return caches[tokens]
        start, cache = len(prefix.parent.tokens), copy.deepcopy(self._cache_of(prefix.parent))
        last = torch.tensor([len(tokens) - start - 1])
        _, cache = continue_cache(self._network, cache, start, [list(tokens[start:])], last)
        self._open[tokens] = cache
        if len(tokens) - start >= _WORTH_KEEPING and len(tokens) <= self._room:
            self._kept[tokens] = cache
            self._room -= len(tokens)
        return cache


class CopyingReader:
    """A `Reader` that copies a prefix's cache for each row. It lasts for one group of requests.

    A batch holds at most `cache_tokens` tokens in its cache.
    """

    def __init__(self, network: Network, states: PrefixStates, cache_tokens: float) -> None:
        self._network = network
        self._states = states
        self._cache_tokens = cache_tokens
        self._prefixes: dict[Row, Prefix] = {}

    def order(self, rows: Sequence[Row]) -> list[Row]:
        groups = self._states.group(rows, lambda row: row.tokens[: row.first_read])
        self._prefixes = {row: prefix for prefix, group in groups.items() for row in group}
        device = self._network.device
        return [row for group in groups.values() for row in by_length(group, len, device)]

    def costs(self, rows: Iterable[Row]) -> Iterator[int]:
        rest = iter(rows)
        first = next(rest)
        prefix = self._prefixes[first]
        alike = chain([first], takewhile(lambda row: self._prefixes[row] is prefix, rest))
        start = len(prefix.tokens)
        by_token = self._network.resumes_by_token and start > 0
        passes = len(first) - start if by_token else 2
        lengths = (len(row) - start for row in alike)
        for count, cost in enumerate(padded_costs(lengths, passes * self._network.pass_cost), 1):
            if count > 1 and cost + count * max(start, _STATE_TOKENS) > self._cache_tokens:
                return
            yield count if by_token else cost

    def read(self, rows: Sequence[Row]) -> Readout:
        prefix = self._prefixes[rows[0]]
        start = len(prefix.tokens)
        rests = [row.tokens[start:] for row in rows]
        reads, places = padded_reads(rows, rests, self._network.device)
        cache = self._states.copies(prefix, len(rows))
        states, _ = continue_cache(self._network, cache, start, rests, reads)
        return Readout(states, places)

    def confirm(self) -> None:
        """A prefix is computed by itself, so a row's overflow cannot have reached its cache."""


def continue_cache(
    network: Network, cache: Any, start: int, sequences: Sequence[Ids], reads: torch.Tensor
) -> tuple[torch.Tensor, Any]:
    """Read sequences after the `start` tokens in `cache`. Returns the reads' states and the cache.

    Padding is on the right, where it changes no logits but spoils a shorter row's cache.
    """
    ids, _ = pad(sequences, network.device)
    if cache is None or not network.resumes_by_token:
        return _read(network, cache, start, ids, reads)
    width, states = ids.shape[1], []
    rows, columns = reads // width, reads % width
    for column in range(width):
        tokens, wanted = ids[:, column : column + 1], rows[columns == column]
        found, cache = _read(network, cache, start + column, tokens, wanted)
        states.append(found)
    places = columns.argsort(stable=True).argsort()
    return torch.cat(states)[places.to(states[0].device)], cache


def _longest_step(lengths: tuple[int, ...]) -> tuple[int, ...]:
    """Of a sequence's nested prefixes, the one that adds most to the one before."""
    steps = {end: end - start for start, end in pairwise((0, *lengths))}
    return (max(steps, key=steps.__getitem__),) if steps else ()


def _read(
    network: Network, cache: Any, start: int, ids: torch.Tensor, reads: torch.Tensor
) -> tuple[torch.Tensor, Any]:
    positions = torch.arange(start, start + ids.shape[1], device=network.device)
    inputs = network.cached_inputs(ids, positions.expand_as(ids), cache)
    states, output = network.head.run(inputs, reads)
    [cache] = (value for value in output.values() if isinstance(value, Cache))
    return states, cache
