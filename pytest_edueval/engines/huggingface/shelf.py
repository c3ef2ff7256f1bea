"""Prefixes kept from one wave of requests to the next.

An early stop or an adaptive test asks a few items of every task in each round, and would compute
each task's examples anew every time. A full run never returns to a task, and keeps nothing.
"""

from collections.abc import Sequence

import torch

from pytest_edueval.engines.tokens import Ids, common_length

Pair = tuple[torch.Tensor, torch.Tensor]
Layers = list[Pair]
"""The keys and the values of each layer, shaped (tokens, heads, head size)."""
Family = tuple[int, ...]

_FAMILY_TOKENS = 32
_WORTH_TOKENS = 128
_MOST_FAMILIES = 1024


def take(pair: Pair, slots: torch.Tensor) -> Pair:
    """Some tokens' keys and values, in the shape of `slots`. Layers may be on several devices."""
    flat = slots.to(pair[0].device).flatten()
    keys, values = (each.index_select(0, flat).view(*slots.shape, *each.shape[1:]) for each in pair)
    return keys, values


def _family_of(tokens: Ids) -> Family:
    return tuple(tokens[:_FAMILY_TOKENS])


class Shelf:
    """When it is full, nothing gives way: rounds come in a cycle, which would evict everything."""

    def __init__(self, capacity: float) -> None:
        self._capacity = self._room = capacity
        self._met: dict[Family, Ids] = {}
        self._stems: dict[Family, tuple[Ids, Layers]] = {}

    def find(self, tokens: Ids) -> tuple[Ids, Layers] | None:
        return self._stems.get(_family_of(tokens))

    def offer(self, tokens: Ids, layers: Layers, path: torch.Tensor) -> None:
        """Keep as much of a sequence as it shares with one of an earlier wave."""
        family = _family_of(tokens)
        size = common_length(self._met.pop(family, []), tokens)
        if _WORTH_TOKENS <= size <= self._room and family not in self._stems:
            self._stems[family] = tokens[:size], [take(pair, path[:size]) for pair in layers]
            self._room -= size

    def note(self, wave: Sequence[Ids]) -> None:
        """Remember a finished wave. Its last family may go on in the next, which is no return."""
        for tokens in wave:
            if len(self._met) < _MOST_FAMILIES and _family_of(tokens) != _family_of(wave[-1]):
                self._met[_family_of(tokens)] = tokens

    def clear(self) -> None:
        self._stems, self._room = {}, self._capacity
