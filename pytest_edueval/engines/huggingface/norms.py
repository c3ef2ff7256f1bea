"""Running a model's RMS norms as one GPU kernel each, where transformers launches eight."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.nn.functional import rms_norm


def fusable_norms(modules: Sequence[Any]) -> list[Any]:
    """The modules that compute what torch's `rms_norm` does. One of each class is tried."""
    verdicts: dict[type, bool] = {}
    found = []
    for module in filter(_looks_fusable, modules):
        if type(module) not in verdicts:
            verdicts[type(module)] = _agrees(module)
        if verdicts[type(module)]:
            found.append(module)
    return found


@contextmanager
def fused(norms: Sequence[Any]) -> Iterator[None]:
    """Only this thread's calls change, since the owner of a lent model may call it at any time."""
    thread = threading.get_ident()

    def forward(norm: Any, states: torch.Tensor) -> torch.Tensor:
        if threading.get_ident() == thread and states.dtype == norm.weight.dtype:
            return _normalize(norm, states)
        own: torch.Tensor = type(norm).forward(norm, states)
        return own

    for norm in norms:
        vars(norm)["forward"] = partial(forward, norm)
    try:
        yield
    finally:
        for norm in norms:
            vars(norm).pop("forward", None)


def _looks_fusable(module: Any) -> bool:
    kind, weight = type(module), getattr(module, "weight", None)
    return (
        kind.__module__.startswith("transformers.models.")
        and kind.__name__.endswith("RMSNorm")
        and kind.forward.__code__.co_argcount == 2
        and hasattr(module, "variance_epsilon")
        and type(weight) is torch.nn.Parameter
        and weight.ndim == 1
        and "forward" not in vars(module)  # accelerate puts its own there, to move tensors
    )


def _agrees(norm: Any) -> bool:
    weight = norm.weight
    states = torch.linspace(-1, 3, 2 * len(weight)).view(1, 2, -1).to(weight)
    with torch.no_grad():
        own, ours = norm(states), _normalize(norm, states)
    tolerance = 4 * torch.finfo(weight.dtype).eps
    return own.dtype == ours.dtype and torch.allclose(ours, own, rtol=tolerance, atol=1e-6)


def _normalize(norm: Any, states: torch.Tensor) -> torch.Tensor:
    return rms_norm(states, norm.weight.shape, norm.weight, norm.variance_epsilon)
