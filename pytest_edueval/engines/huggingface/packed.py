"""The tuned way to read prompts: as a prefix tree, packed into a batch with no padding.

Each sequence adds only the tokens that it does not share with the one before. A mask lets every
token see its own ancestors in the tree, and position ids give its depth. Between passes, the
keys and values of the last sequence are kept, so a prefix outlives the batch that computed it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, takewhile, zip_longest
from typing import Any, TypeVar

import torch

from pytest_edueval.engines.huggingface.architecture import Architecture
from pytest_edueval.engines.huggingface.attention import masks
from pytest_edueval.engines.huggingface.layout import StripCache, lay_out
from pytest_edueval.engines.huggingface.logits import (
    Row,
    head_only_at,
    precise_head,
    read_scores,
    require_numbers,
)
from pytest_edueval.engines.huggingface.shelf import Layers, Shelf, take
from pytest_edueval.engines.tokens import Ids, common_length

J = TypeVar("J")


@dataclass(frozen=True)
class Pass:
    logits: torch.Tensor
    """Every row's reads, one after another."""
    layers: Layers
    paths: Sequence[torch.Tensor]
    """For each row, where its tokens are in `layers`."""


class PrefixTree:
    def __init__(self, model: Any, architecture: Architecture) -> None:
        self._model = model
        self._architecture = architecture
        self._piece = 1024 if model.device.type == "cpu" else 4096
        self._kept: Ids = []
        self._layers: Layers = []

    def resume(self, row: Row, tokens: Ids, layers: Layers) -> None:
        """Go on from a sequence computed earlier, if `row` shares more with it."""
        if common_length(tokens, row.context) > common_length(self._kept, row.context):
            self._kept, self._layers = tokens, layers

    def costs(self, rows: Iterable[Row]) -> Iterator[int]:
        total = 0
        for row, shared in self._branches(rows):
            total += len(row) - shared
            yield total

    def read(self, rows: Sequence[Row]) -> Pass:
        # A long prompt goes in piece by piece, which bounds its masks and its activations.
        first, shared = next(self._branches(rows))
        for end in range(shared + self._piece, len(first.context), self._piece):
            self._read([Row(first.request, first.context[:end], [])])
        return self._read(rows)

    def _read(self, rows: Sequence[Row]) -> Pass:
        branches = list(self._branches(rows))
        past = branches[0][1]
        layout = lay_out(branches, self._model.device)
        cache = StripCache(layout, self._layers, past)
        with head_only_at(self._model, layout.reads):
            logits = self._model(
                input_ids=layout.tokens,
                position_ids=layout.depths,
                attention_mask=masks(layout.distance, self._model.dtype, self._architecture),
                use_cache=True,
                **{self._architecture.cache_argument: cache},
            ).logits[0]
        kept = [take(pair, layout.paths[-1]) for pair in cache.slots]
        # A NaN crosses a mask. It must fail this pass, to be traced to its row, and not be kept.
        require_numbers(logits)
        self._kept, self._layers = rows[-1].tokens, kept
        return Pass(logits, cache.slots, layout.paths)

    def _branches(self, rows: Iterable[Row]) -> Iterator[tuple[Row, int]]:
        """Each row, with how many of its tokens the row before it has already computed."""
        before = self._kept
        for row in rows:
            tokens = row.tokens
            # Logits are not kept, so a position that is read is always computed.
            yield row, min(common_length(before, tokens), len(row) - row.reads)
            before = tokens


class PackedScorer:
    def __init__(self, model: Any, architecture: Architecture, shelf: Shelf) -> None:
        self._model = model
        self._tree = PrefixTree(model, architecture)
        self._shelf = shelf

    def order(self, rows: Sequence[Row]) -> list[Row]:
        return by_prefix(rows, lambda row: row.tokens)

    def costs(self, rows: Iterable[Row]) -> Iterator[int]:
        """Only the first row of a pass can go on from the shelf, so such a row starts a pass."""
        rest = iter(rows)
        first = next(rest)
        if stem := self._shelf.find(first.context):
            self._tree.resume(first, *stem)
        joining = takewhile(lambda row: (self._shelf.find(row.context) or stem) is stem, rest)
        return self._tree.costs(chain([first], joining))

    def run(self, rows: Sequence[Row]) -> list[dict[int, float]]:
        with precise_head(self._model, rows):
            result = self._tree.read(rows)
        for row, path in zip(rows, result.paths, strict=True):
            self._shelf.offer(row.context, result.layers, path)
        return read_scores(rows, result.logits)


def by_prefix(jobs: Sequence[J], tokens: Callable[[J], Ids]) -> list[J]:
    """A walk of the jobs' prefix tree. Tests wait in order, so the earliest branch goes first."""
    sequences = list(map(tokens, jobs))
    order = sorted(range(len(jobs)), key=sequences.__getitem__)
    # The open subtrees, from the root down: each one's depth, and the walks of its branches.
    stack: list[tuple[int, list[list[int]]]] = [(0, [])]
    for job, following in zip_longest(order, order[1:]):
        depth = 0 if following is None else common_length(sequences[job], sequences[following])
        walk = [job]
        while stack[-1][0] > depth:
            walk = list(chain(*sorted([*stack.pop()[1], walk], key=min)))
        if stack[-1][0] < depth:
            stack.append((depth, []))
        stack[-1][1].append(walk)
    return [jobs[job] for job in chain(*sorted(stack[0][1], key=min))]
