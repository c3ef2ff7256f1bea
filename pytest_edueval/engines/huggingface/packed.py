"""The tuned way to score: sequences as a prefix tree, packed into one row with no padding.

Each sequence adds only the tokens that it does not share with the one before. A mask lets every
token see its own ancestors in the tree, and position ids give its depth. Between passes, the
keys and values of the last sequence are kept, so a prefix outlives the batch that computed it.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from transformers import DynamicCache

from pytest_edueval.engines.huggingface.architecture import Architecture
from pytest_edueval.engines.huggingface.logits import Row, precise_head, read_scores
from pytest_edueval.engines.tokens import Ids

_FAMILY_TOKENS = 32


class PackedScorer:
    def __init__(self, model: Any, architecture: Architecture) -> None:
        self._model = model
        self._architecture = architecture
        self._kept: Ids = []
        self._layers: list[tuple[torch.Tensor, torch.Tensor]] = []

    def order(self, rows: Sequence[Row]) -> list[Row]:
        """Rows that start alike come together. Otherwise they keep their order, as tests do."""
        families: dict[tuple[int, ...], list[Row]] = {}
        for row in rows:
            families.setdefault(tuple(row.context[:_FAMILY_TOKENS]), []).append(row)
        return [row for family in families.values() for row in family]

    def costs(self, rows: Iterable[Row]) -> Iterator[int]:
        total = 0
        for row, shared in self._branches(rows):
            total += len(row) - shared
            yield total

    def run(self, rows: Sequence[Row]) -> list[dict[int, float]]:
        branches = list(self._branches(rows))
        past = branches[0][1]
        new = sum(len(row) - shared for row, shared in branches)
        # Slots number the cached tokens, then the new ones. A path is one sequence's slots.
        sees = torch.zeros(new, past + new, dtype=torch.bool)
        path = torch.arange(past)
        tokens: Ids = []
        depths = list(range(past))
        reads: list[int] = []
        for row, shared in branches:
            start, end = len(tokens), len(tokens) + len(row) - shared
            path = torch.cat([path[:shared], torch.arange(past + start, past + end)])
            sees[start:end, path] = True
            tokens += row.tokens[shared:]
            depths += range(shared, len(row))
            reads += range(end - row.reads, end)

        device = self._model.device
        depth = torch.tensor(depths, device=device)
        cache = DynamicCache()
        for number, (keys, values) in enumerate(self._layers if past else ()):
            cache.update(keys[..., :past, :], values[..., :past, :], number)
        with precise_head(self._model, rows):
            logits = self._model(
                input_ids=torch.tensor([tokens], device=device),
                position_ids=depth[None, past:],
                attention_mask=self._masks(sees.to(device), depth[past:, None] - depth),
                logits_to_keep=torch.tensor(reads),
                use_cache=True,
                **{self._architecture.cache_argument: cache},
            ).logits
        scores = read_scores(rows, logits[0])
        self._layers = [
            (each.keys[..., path, :], each.values[..., path, :]) for each in cache.layers
        ]
        self._kept = rows[-1].tokens
        return scores

    def _branches(self, rows: Iterable[Row]) -> Iterator[tuple[Row, int]]:
        """Each row, with how many of its tokens the row before it has already computed."""
        before = self._kept
        for row in rows:
            tokens = row.tokens
            # Logits are not kept, so a position that is read is always computed.
            yield row, min(_common_length(before, tokens), len(row) - row.reads)
            before = tokens

    def _masks(self, sees: torch.Tensor, distance: torch.Tensor) -> Any:
        dtype, window = self._model.dtype, self._architecture.sliding_window

        def additive(allowed: torch.Tensor) -> torch.Tensor:
            mask = torch.zeros(allowed.shape, dtype=dtype, device=allowed.device)
            return mask.masked_fill_(~allowed, torch.finfo(dtype).min)[None, None]

        full = sees & (distance >= 0)
        if window is None:
            return additive(full)
        sliding = additive(full & (distance < window))
        if self._architecture.mask_by_layer_type:
            return {"full_attention": additive(full), "sliding_attention": sliding}
        return sliding


def _common_length(first: Ids, second: Ids) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))
