"""The tuned way to read prompts: as a prefix tree, packed into one row with no padding.

Each sequence adds only the tokens that it does not share with the one before. A mask lets every
token see its own ancestors in the tree, and position ids give its depth. Between passes, the
keys and values of the last sequence are kept, so a prefix outlives the batch that computed it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import Any, TypeVar

import torch
from transformers import DynamicCache

from pytest_edueval.engines.huggingface.architecture import Architecture
from pytest_edueval.engines.huggingface.logits import (
    Row,
    precise_head,
    read_scores,
    require_numbers,
)
from pytest_edueval.engines.huggingface.shelf import Layers, Shelf
from pytest_edueval.engines.tokens import Ids, common_length

J = TypeVar("J")


@dataclass(frozen=True)
class Pass:
    logits: torch.Tensor
    """Every row's reads, one after another."""
    layers: Layers
    paths: list[torch.Tensor]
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
        # A mask is quadratic in the tokens of a pass, so a long prompt goes in piece by piece.
        first, shared = next(self._branches(rows))
        for end in range(shared + self._piece, len(first.context), self._piece):
            self._read([Row(first.request, first.context[:end], [])])
        return self._read(rows)

    def _read(self, rows: Sequence[Row]) -> Pass:
        branches = list(self._branches(rows))
        past = branches[0][1]
        new = sum(len(row) - shared for row, shared in branches)
        # Slots number the cached tokens, then the new ones. A path is one sequence's slots.
        sees = torch.zeros(new, past + new, dtype=torch.bool)
        path, paths = torch.arange(past), []
        tokens: Ids = []
        depths = list(range(past))
        reads: list[int] = []
        for row, shared in branches:
            start, end = len(tokens), len(tokens) + len(row) - shared
            path = torch.cat([path[:shared], torch.arange(past + start, past + end)])
            paths.append(path)
            sees[start:end, path] = True
            tokens += row.tokens[shared:]
            depths += range(shared, len(row))
            reads += range(end - row.reads, end)

        device = self._model.device
        depth = torch.tensor(depths, device=device)
        distance = (depth[past:, None] - depth).masked_fill_(~sees.to(device), -1)
        cache = DynamicCache()
        for number, (keys, values) in enumerate(self._layers if past else ()):
            cache.update(keys[..., :past, :], values[..., :past, :], number)
        logits = self._model(
            input_ids=torch.tensor([tokens], device=device),
            position_ids=depth[None, past:],
            attention_mask=masks(distance[None], self._model.dtype, self._architecture),
            logits_to_keep=torch.tensor(reads),
            use_cache=True,
            **{self._architecture.cache_argument: cache},
        ).logits[0]
        # A NaN crosses a mask. It must fail this pass, to be traced to its row, and not be kept.
        require_numbers(logits)
        layers = [(each.keys, each.values) for each in cache.layers]
        self._layers = [(keys[..., path, :], values[..., path, :]) for keys, values in layers]
        self._kept = rows[-1].tokens
        return Pass(logits, layers, paths)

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
    nodes: dict[tuple[int, int], int] = {}

    def path(job: J) -> list[int]:
        node = -1
        return [node := nodes.setdefault((node, token), len(nodes)) for token in tokens(job)]

    return sorted(jobs, key=path)


def masks(distance: torch.Tensor, dtype: torch.dtype, architecture: Architecture) -> Any:
    """The attention mask, from how far back each key is: (rows, queries, keys), unseen below 0."""

    def additive(allowed: torch.Tensor) -> torch.Tensor:
        mask = torch.zeros(allowed.shape, dtype=dtype, device=allowed.device)
        return mask.masked_fill_(~allowed, torch.finfo(dtype).min)[:, None]

    full = distance >= 0
    if architecture.sliding_window is None:
        return additive(full)
    sliding = additive(full & (distance < architecture.sliding_window))
    if architecture.mask_by_layer_type:
        return {"full_attention": additive(full), "sliding_attention": sliding}
    return sliding
