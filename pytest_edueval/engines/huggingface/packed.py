"""The fastest way to read prompts: as a prefix tree, packed into a batch with no padding.

Each sequence adds only the tokens that it does not share with the one before. A mask lets every
token see its own ancestors in the tree, and position ids give its depth. Between passes, the
keys and values of the last sequence are kept, so a prefix outlives the batch that computed it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch

from pytest_edueval.engines.huggingface.attention import grouped_attention, masks
from pytest_edueval.engines.huggingface.layout import StripCache, lay_out
from pytest_edueval.engines.huggingface.network import Network
from pytest_edueval.engines.huggingface.ordering import by_prefix
from pytest_edueval.engines.huggingface.prefix_cache import Layers, PrefixCache, take
from pytest_edueval.engines.huggingface.rows import Readout, Row
from pytest_edueval.engines.tokens import Ids, common_length


@dataclass(frozen=True)
class PackedReadout(Readout):
    """A readout with the keys and values that its pass computed."""

    layers: Layers
    paths: Sequence[torch.Tensor]
    """For each row, where its tokens are in `layers`."""


@dataclass(frozen=True)
class _Computed:
    """A sequence from which a pass can go on."""

    tokens: Ids
    layers: Layers


class PackedReader:
    """A `Reader` for the packed path. It lasts for one group of requests.

    A pass goes on from the last row of the pass before, or from `cache` if that holds more.
    """

    def __init__(self, network: Network, cache: PrefixCache | None = None) -> None:
        self._network = network
        self._cache = cache
        self._piece = 1024 if network.device.type == "cpu" else 4096
        self._last = _Computed([], [])
        self._unconfirmed: tuple[Sequence[Row], PackedReadout] | None = None

    def order(self, rows: Sequence[Row]) -> list[Row]:
        return by_prefix(rows, lambda row: row.tokens)

    def costs(self, rows: Iterable[Row]) -> Iterator[int]:
        total = 0
        for number, (row, shared) in enumerate(_branches(self._last.tokens, rows)):
            cached = self._cached_length(row)
            # Only the first row of a pass can go on from the cache.
            if number and cached > shared + self._network.pass_cost:
                return
            total += len(row) - (shared if number else max(shared, cached))
            yield total

    def read(self, rows: Sequence[Row]) -> PackedReadout:
        self._unconfirmed = None
        first, before = rows[0], self._last
        done = min(common_length(before.tokens, first.tokens), first.first_read)
        cached = self._cached_length(first)
        if self._cache and cached > done:
            before, done = _Computed(first.tokens[:cached], self._cache.load(first.tokens)), cached
        # A long context goes in piece by piece, which bounds its masks and its activations.
        for end in range(done + self._piece, first.first_read + 1, self._piece):
            piece = [Row(first.tokens[:end])]
            before = _last_row(piece, self._pass(before, piece))
        readout = self._pass(before, rows)
        self._unconfirmed = rows, readout
        return readout

    def confirm(self) -> None:
        # A NaN crosses a mask, so nothing of a pass is kept until its logits have been seen.
        assert self._unconfirmed
        (rows, readout), self._unconfirmed = self._unconfirmed, None
        self._last = _last_row(rows, readout)
        if not self._cache:
            return
        previous: Ids = []
        for row, path in zip(rows, readout.paths, strict=True):
            if row.context != previous:  # an item's own options do not make its prompt a prefix
                self._cache.store(row.context, readout.layers, path)
            previous = row.context

    def _cached_length(self, row: Row) -> int:
        return min(self._cache.length(row.tokens), row.first_read) if self._cache else 0

    def _pass(self, before: _Computed, rows: Sequence[Row]) -> PackedReadout:
        network = self._network
        branches = list(_branches(before.tokens, rows))
        layout = lay_out(branches, network.device)
        cache = StripCache(layout, before.layers, past=branches[0][1])
        inputs = network.cached_inputs(layout.tokens, layout.depths, cache)
        inputs["attention_mask"] = masks(layout.distance, network.dtype, network.architecture)
        with grouped_attention(network.model):
            states, _ = network.head.run(inputs, layout.reads)
        return PackedReadout(states, layout.places, cache.slots, layout.paths)


def _branches(before: Ids, rows: Iterable[Row]) -> Iterator[tuple[Row, int]]:
    """Each row, with how many of its tokens the sequence before it has already computed."""
    old = len(before)  # how many tokens of `before` an earlier pass computed
    for row in rows:
        shared = common_length(before, row.tokens)
        # Of an earlier pass only keys and values are kept, so a token that is read must be new.
        if row.first_read < old:
            shared = min(shared, row.first_read)
        yield row, shared
        before, old = row.tokens, min(old, shared)


def _last_row(rows: Sequence[Row], readout: PackedReadout) -> _Computed:
    return _Computed(rows[-1].tokens, [take(pair, readout.paths[-1]) for pair in readout.layers])
