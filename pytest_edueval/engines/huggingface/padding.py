"""Laying sequences of different lengths side by side."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeVar

import torch

from pytest_edueval.engines.huggingface.rows import Row
from pytest_edueval.engines.tokens import Ids

J = TypeVar("J")


def by_length(jobs: Sequence[J], key: Callable[[J], Any], device: torch.device) -> list[J]:
    """Longest first, within blocks: tests wait in order, so the first job must not end last."""
    size = 128 if device.type == "cpu" else 1024
    blocks = (jobs[start : start + size] for start in range(0, len(jobs), size))
    return [job for block in blocks for job in sorted(block, key=key, reverse=True)]


def padded_costs(lengths: Iterable[int], most_padding: int) -> Iterator[int]:
    """The tokens in a padded batch as it grows, until a batch of its own is cheaper for a row."""
    width = total = 0
    for count, length in enumerate(lengths, 1):
        width, total = max(width, length), total + length
        if count * width - total > most_padding:
            return
        yield count * width


def pad(
    sequences: Sequence[Ids], device: torch.device, *, left: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    """Token ids and an attention mask. A sequence is padded with its own first token."""
    width = max(map(len, sequences))
    ids, mask = [], []
    for tokens in sequences:
        gap, own = width - len(tokens), [1] * len(tokens)
        ids.append(tokens[:1] * gap + tokens if left else tokens + tokens[:1] * gap)
        mask.append([0] * gap + own if left else own + [0] * gap)
    return torch.tensor(ids, device=device), torch.tensor(mask, device=device)


def padded_reads(
    rows: Sequence[Row], sequences: Sequence[Ids], device: torch.device
) -> tuple[torch.Tensor, list[range]]:
    """The rows' reads, counted across `sequences` padded on the right, and each row's places."""
    width = max(map(len, sequences))
    reads: list[int] = []
    for number, (row, tokens) in enumerate(zip(rows, sequences, strict=True)):
        end = number * width + len(tokens)
        reads += range(end - row.reads, end)
    ends = accumulate(row.reads for row in rows)
    places = [range(end - row.reads, end) for row, end in zip(rows, ends, strict=True)]
    return torch.tensor(reads, device=device), places
