"""The sequences that scoring reads, and what comes of reading them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from pytest_edueval.engines.tokens import Ids


@dataclass(frozen=True, eq=False)
class Row:
    """One sequence for the model to read. Continuations that differ in one last token share it."""

    tokens: Ids
    reads: int = 1
    """How many positions, at its end, have logits that are needed."""

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def first_read(self) -> int:
        """The position of the context's last token."""
        return len(self.tokens) - self.reads

    @property
    def context(self) -> Ids:
        """The tokens before the first one that is scored."""
        return self.tokens[: self.first_read + 1]


@dataclass(frozen=True)
class Readout:
    """What the head needs to give the logits of a batch of rows."""

    states: torch.Tensor
    places: Sequence[Sequence[int]]
    """For each row, where its reads are in `states`. Rows may have some in common."""


class Reader(Protocol):
    """One way to pass rows through the model.

    For each group of requests, `order` is called once. Then, for each batch, `costs` sizes it,
    `read` computes it, and `confirm` says that its logits were numbers.
    """

    def order(self, rows: Sequence[Row]) -> list[Row]:
        """The rows in the order in which to read them."""

    def costs(self, rows: Iterable[Row]) -> Iterator[int]:
        """The tokens in a batch of the first row, the first two, and so on, while they fit one."""

    def read(self, rows: Sequence[Row]) -> Readout:
        """Compute a batch. On a GPU the work may still be under way when this returns."""

    def confirm(self) -> None:
        """What the last batch computed is sound, so later batches may build on it."""
