"""Laying a prefix tree out as a batch without padding.

The tree's tokens are numbered depth first, and cut into strips of one length: the batch's rows.
Whatever a strip's tokens descend from is either in the strip or an ancestor of its first token.
So each strip attends to those few keys alone, and a pass costs no more per token for being long.

The sequences `a b c`, `a b d` and `a e f` become the strips `a b c` and `d e f`. The second attends
to `a b d e f`, of which its mask shows `e` only `a` and itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache

from pytest_edueval.engines.huggingface.prefix_cache import Layers, take
from pytest_edueval.engines.huggingface.rows import Row
from pytest_edueval.engines.tokens import Ids

_STRIP = 128


@dataclass(frozen=True)
class Layout:
    """Slots number the tokens that were computed before, and then the new ones."""

    tokens: torch.Tensor
    """(strips, length)"""
    depths: torch.Tensor
    """(strips, length): each token's position in its own sequence."""
    keys: torch.Tensor
    """(strips, keys): the slots that a strip attends to."""
    distance: torch.Tensor
    """(strips, length, keys): how far back each key is, or -1 if it is no ancestor."""
    reads: torch.Tensor
    """The new tokens whose logits are needed, counted across the strips."""
    places: Sequence[Sequence[int]]
    """For each row, where its reads are in `reads`."""
    paths: Sequence[torch.Tensor]
    """Each row's slots."""


def lay_out(branches: Sequence[tuple[Row, int]], device: torch.device) -> Layout:
    """Each row comes with the number of tokens that it shares with the one before.

    The first row shares its tokens with an earlier pass, and no row may read one of those.
    """
    past = branches[0][1]
    new = sum(len(row) - shared for row, shared in branches)
    # Every strip has its own copy of its ancestors' keys, so deep trees get long strips.
    strips = max(1, new // max(_STRIP, max(len(row) for row, _ in branches) // 4))
    filler = -new % strips
    tokens: Ids = []
    depths = list(range(past))
    path, paths, row_reads = np.arange(past), [], []
    # For each slot, the first later one that does not descend from it.
    after_subtree = np.full(past + new + filler, past + new)
    for row, shared in branches:
        start, end = past + len(tokens), past + len(tokens) + len(row) - shared
        after_subtree[path[shared:]] = start
        path = np.concatenate([path[:shared], np.arange(start, end)])
        paths.append(path)
        tokens += row.tokens[shared:]
        depths += range(shared, len(row))
        row_reads.append(path[row.first_read :] - past)
    tokens += tokens[:1] * filler
    depths += [0] * filler
    after_subtree[past + new :] += np.arange(filler) + 1
    reads = np.unique(np.concatenate(row_reads))

    depth, after = torch.tensor(np.stack([depths, after_subtree]), device=device)
    slots = torch.arange(len(depths), device=device)
    queries = slots[past:].view(strips, -1)
    needed = (slots <= queries[:, -1:]) & (after > queries[:, :1])
    # A strip that needs fewer keys than another is filled up with some that none of it sees.
    keys = (~needed).byte().argsort(stable=True)[:, : int(needed.sum(1).max())]
    query, key = queries[:, :, None], keys[:, None]
    unrelated = (key > query) | (after[key] <= query)
    return Layout(
        tokens=torch.tensor(tokens, device=device).view(strips, -1),
        depths=depth[queries],
        keys=keys,
        distance=(depth[query] - depth[key]).masked_fill_(unrelated, -1),
        reads=torch.tensor(reads, device=device),
        places=[reads.searchsorted(each).tolist() for each in row_reads],
        paths=torch.split(torch.tensor(np.concatenate(paths), device=device), [*map(len, paths)]),
    )


class StripCache(DynamicCache):  # type: ignore[misc]
    """Gathers the keys and values of all slots, and hands each strip those that it needs.

    One is made for each pass. The model's layers call `update` in turn, which fills `slots`.
    """

    def __init__(self, layout: Layout, before: Layers, past: int) -> None:
        super().__init__()
        self._keys, self._before, self._past = layout.keys, before, past
        self.slots: Layers = []

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, ...]:
        keys, values = (each.transpose(1, 2).flatten(0, 1) for each in (keys, values))
        if self._past:
            old_keys, old_values = self._before[layer]
            keys = torch.cat([old_keys[: self._past], keys])
            values = torch.cat([old_values[: self._past], values])
        self.slots.append((keys, values))
        return tuple(each.transpose(1, 2) for each in take((keys, values), self._keys))

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self._past
