"""Keys and values that the packed path keeps from one round of a run to the next.

An early stop or an adaptive test asks a few items of every task in each round, and would compute
each task's examples anew every time. Where the examples end is not known until a second prompt
shares them, so whole prompts are kept, in blocks. Blocks that were never shared are evicted first.
"""

from dataclasses import dataclass, field

import torch

from pytest_edueval.engines.tokens import Ids, common_length

Pair = tuple[torch.Tensor, torch.Tensor]
Layers = list[Pair]
"""The keys and the values of each layer, shaped (tokens, heads, head size)."""

_BLOCK = 64


def take(pair: Pair, slots: torch.Tensor) -> Pair:
    """Some tokens' keys and values, in the shape of `slots`. Layers may be on several devices."""
    flat = slots.to(pair[0].device).flatten()
    keys, values = (each.index_select(0, flat).view(*slots.shape, *each.shape[1:]) for each in pair)
    return keys, values


@dataclass(eq=False)
class _Block:
    tokens: Ids
    layers: Layers
    siblings: list["_Block"]
    """The list that holds it: its parent's children."""
    rank: tuple[float, int]
    """The lowest is evicted first: the share of its prompt that was new, then minus its depth."""
    children: list["_Block"] = field(default_factory=list)


class PrefixCache:
    """A tree of blocks that holds at most `capacity` tokens.

    The packed reader calls `length` and `load` before a pass, and `store` after it. Blocks that
    were shared are never evicted: rounds come in a cycle, which would evict each before its turn.
    """

    def __init__(self, capacity: float) -> None:
        self._room = capacity
        self._roots: list[_Block] = []
        self._unshared: set[_Block] = set()

    def length(self, tokens: Ids) -> int:
        """How many of these tokens, from the start, are held."""
        return sum(length for _, length in self._match(tokens))

    def load(self, tokens: Ids) -> Layers:
        """The keys and values of the first `length(tokens)` tokens, and maybe of a few others."""
        by_layer = zip(*(block.layers for block, _ in self._match(tokens)), strict=True)
        return [
            (torch.cat([keys for keys, _ in pairs]), torch.cat([values for _, values in pairs]))
            for pairs in by_layer
        ]

    def store(self, tokens: Ids, layers: Layers, slots: torch.Tensor) -> None:
        """Keep a prompt whose keys and values are at `slots` in `layers`, as far as it fits."""
        matches = self._match(tokens)
        self._unshared.difference_update(block for block, length in matches if length == _BLOCK)
        new_share = 1 - sum(length for _, length in matches) / len(tokens)
        if not new_share:
            return
        whole = [block for block, length in matches if length == _BLOCK]
        siblings = whole[-1].children if whole else self._roots
        for start in range(len(whole) * _BLOCK, len(tokens), _BLOCK):
            own, rank = tokens[start : start + _BLOCK], (new_share, -start)
            if not self._make_room(len(own), rank):
                return
            pairs = [take(pair, slots[start : start + len(own)]) for pair in layers]
            block = _Block(own, pairs, siblings, rank)
            siblings.append(block)
            self._unshared.add(block)
            self._room -= len(own)
            siblings = block.children

    def _match(self, tokens: Ids) -> list[tuple[_Block, int]]:
        """The blocks along `tokens`, each with how many of its tokens match."""
        matches, blocks = [], self._roots
        for start in range(0, len(tokens), _BLOCK):
            wanted = tokens[start : start + _BLOCK]
            found = [
                (block, common_length(block.tokens, wanted))
                for block in blocks
                if block.tokens[0] == wanted[0]
            ]
            if not found:
                break
            block, length = max(found, key=lambda match: match[1])
            matches.append((block, length))
            if length < _BLOCK:
                break
            blocks = block.children
        return matches

    def _make_room(self, tokens: int, rank: tuple[float, int]) -> bool:
        while self._room < tokens:
            # An unshared block has only deeper ones of its own prompt below it, so this is a leaf.
            lowest = min(self._unshared, key=lambda block: block.rank, default=None)
            if lowest is None or lowest.rank >= rank:
                return False
            self._unshared.remove(lowest)
            lowest.siblings.remove(lowest)
            self._room += len(lowest.tokens)
        return True
