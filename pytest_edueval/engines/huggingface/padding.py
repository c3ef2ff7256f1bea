"""Laying sequences of different lengths side by side."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from pytest_edueval.engines.tokens import Ids

J = TypeVar("J")


def by_length(jobs: Sequence[J], key: Callable[[J], Any], device: torch.device) -> list[J]:
    """Longest first, within blocks: tests wait in order, so the first job must not end last."""
    size = 128 if device.type == "cpu" else 1024
    blocks = (jobs[start : start + size] for start in range(0, len(jobs), size))
    return [job for block in blocks for job in sorted(block, key=key, reverse=True)]


def pad(
    sequences: Sequence[Ids], device: torch.device, *, left: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    """Token ids and an attention mask.

    A sequence is padded with its own first token. Masked, that changes nothing, and it adds no
    token to those that a repetition penalty counts.
    """
    width = max(map(len, sequences))
    ids, mask = [], []
    for tokens in sequences:
        gap, own = width - len(tokens), [1] * len(tokens)
        ids.append(tokens[:1] * gap + tokens if left else tokens + tokens[:1] * gap)
        mask.append([0] * gap + own if left else own + [0] * gap)
    return torch.tensor(ids, device=device), torch.tensor(mask, device=device)
