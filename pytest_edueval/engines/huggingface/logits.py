"""What scoring reads from a model's output."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from pytest_edueval.core.errors import EngineError
from pytest_edueval.engines.tokens import Ids, Scoring


@dataclass(eq=False)
class Row:
    """One sequence for the model to read, and the options that it scores.

    All of a request's one-token options share a row, which is then just the context.
    """

    request: int
    context: Ids
    extra: Ids
    """The options' tokens but the last."""
    options: dict[int, int] = field(default_factory=dict)
    """The last token of each option, by the option's position in the request."""

    def __len__(self) -> int:
        return len(self.context) + len(self.extra)

    @property
    def tokens(self) -> Ids:
        return self.context + self.extra

    @property
    def reads(self) -> int:
        """How many positions, at its end, have logits that are needed."""
        return len(self.extra) + 1


def rows_of(request: int, scoring: Scoring) -> list[Row]:
    rows: dict[tuple[int, ...], Row] = {}
    for position, (*extra, last) in enumerate(scoring.options):
        rows.setdefault(tuple(extra), Row(request, scoring.context, extra)).options[position] = last
    return list(rows.values())


def require_numbers(logits: torch.Tensor) -> None:
    if not logits.amax(-1).isfinite().all():
        raise EngineError(
            "its logits are not numbers. Its weights may be damaged, or overflow in this dtype."
        )


def read_scores(rows: Sequence[Row], logits: torch.Tensor) -> list[dict[int, float]]:
    """Each row's options' log-probabilities. `logits` has every row's reads, one after another."""
    places: list[int] = []
    tokens: Ids = []
    first = 0
    for row in rows:
        for last in row.options.values():
            places += range(first, first + row.reads)
            tokens += [*row.extra, last]
        first += row.reads
    values = iter(logits.float().log_softmax(-1)[places, tokens].tolist())
    return [
        {option: sum(next(values) for _ in range(row.reads)) for option in row.options}
        for row in rows
    ]


@contextmanager
def head_only_at(model: Any, reads: torch.Tensor) -> Iterator[None]:
    """Compute logits for these tokens alone, counted across the batch, and as one row."""

    def select(_: Any, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        return inputs[0].flatten(0, 1)[None, reads.to(inputs[0].device)]

    with model.get_output_embeddings().register_forward_pre_hook(_on_this_thread(select)):
        yield


@contextmanager
def precise_head(model: Any, rows: Sequence[Row]) -> Iterator[None]:
    """Compute the options' logits in float32. Rounded to 16 bits, close options would tie."""
    head = model.get_output_embeddings()
    if type(head) is not torch.nn.Linear or head.weight.is_meta or head.weight.itemsize != 2:
        yield
        return
    wanted = sorted({token for row in rows for token in (*row.extra, *row.options.values())})

    def refine(_: Any, inputs: tuple[torch.Tensor, ...], logits: torch.Tensor) -> torch.Tensor:
        bias = None if head.bias is None else head.bias[wanted].float()
        hidden = inputs[0].to(head.weight.device, torch.float32)
        exact = torch.nn.functional.linear(hidden, head.weight[wanted].float(), bias)
        logits = logits.float()
        logits[..., wanted] = exact.to(logits.device)
        return logits

    with head.register_forward_hook(_on_this_thread(refine)):
        yield


def _on_this_thread(hook: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor | None]:
    """A test may call a lent model while the engine is working ahead."""
    thread = threading.get_ident()
    return lambda *arguments: hook(*arguments) if threading.get_ident() == thread else None
