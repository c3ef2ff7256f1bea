"""A key-value cache whose rows come and go, and are each as long as they are."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

from pytest_edueval.engines.huggingface.attention import grouped_attention, masks
from pytest_edueval.engines.huggingface.network import Network
from pytest_edueval.engines.huggingface.prefix_cache import Layers, Pair, take
from pytest_edueval.engines.tokens import Ids

GROWTH = 64
"""Rows get longer by this many tokens at a time."""


class BatchCache(DynamicCache):  # type: ignore[misc]
    """The keys and values of a continuous batch, with a row for each reply under way.

    The batch calls `reserve` and `store` when it has read prompts, `step` for each new token, and
    `move` to close a gap. A step writes in place, where DynamicCache would copy every token.
    """

    def __init__(self) -> None:
        super().__init__()
        self._buffers: list[Pair] = []  # shaped (rows, heads, tokens, head size)
        self._rows = self._width = self._longest = 0
        self._places = torch.zeros(2, 0, dtype=torch.long)

    def reserve(self, rows: int, width: int) -> None:
        """Make room for this much. Whatever lies beyond it may be dropped."""
        if rows <= self._rows and width <= self._width:
            return
        self._rows, self._width = rows, width + GROWTH
        for number, (keys, values) in enumerate(self._buffers):
            self._buffers[number] = self._resized(keys), self._resized(values)

    def store(self, first: int, layers: Layers, paths: Sequence[torch.Tensor]) -> None:
        """Fill the rows from `first` on, each with the tokens at its path of a packed pass."""
        if not self._buffers:
            self._buffers = [(self._blank(keys), self._blank(values)) for keys, values in layers]
        slots = pad_sequence(list(paths), batch_first=True)
        for buffers, pair in zip(self._buffers, layers, strict=True):
            for buffer, source in zip(buffers, take(pair, slots), strict=True):
                buffer[first : first + len(slots), :, : slots.shape[1]] = source.transpose(1, 2)

    def move(self, source: int, target: int, length: int) -> None:
        """Copy the first `length` tokens of one row over another."""
        for pair in self._buffers:
            for buffer in pair:
                buffer[target, :, :length] = buffer[source, :, :length]

    def step(self, network: Network, tokens: Ids, positions: list[int]) -> torch.Tensor:
        """Add a token to each of the first rows, at its position. Returns the next logits."""
        device = network.device
        self._longest = max(positions)
        self.reserve(len(tokens), self._longest + 1)
        inputs = torch.tensor([range(len(tokens)), positions, tokens], device=device)
        self._places = inputs[:2]
        depths, ids = inputs[1:, :, None]
        distance = depths - torch.arange(self._longest + 1, device=device)
        mask = masks(distance[:, None], network.dtype, network.architecture)
        with grouped_attention(network.model):
            output = network.model(**network.cached_inputs(ids, depths, self), attention_mask=mask)
        logits: torch.Tensor = output.logits[:, -1]
        return logits

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, layer: int, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, ...]:
        rows, positions = self._places.to(keys.device)
        for buffer, new in zip(self._buffers[layer], (keys, values), strict=True):
            buffer[rows, :, positions] = new[:, :, 0]
        return tuple(each[: len(keys), :, : self._longest + 1] for each in self._buffers[layer])

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self._longest

    def _blank(self, like: torch.Tensor) -> torch.Tensor:
        # Zeros, because a mask does not hide a NaN that memory happened to hold.
        return like.new_zeros(self._rows, like.shape[1], self._width, like.shape[-1])

    def _resized(self, old: torch.Tensor) -> torch.Tensor:
        new = self._blank(old)
        rows, width = min(len(old), self._rows), min(old.shape[2], self._width)
        new[:rows, :, :width] = old[:rows, :, :width]
        return new
