"""Sizing batches, and backing off when one fails."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import psutil
import torch

from pytest_edueval.core.errors import EngineError, explain
from pytest_edueval.engines.huggingface.architecture import layer_configs
from pytest_edueval.engines.huggingface.network import Network

J = TypeVar("J")
R = TypeVar("R")

_CPU_BYTES = 4 << 30
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")


@dataclass
class Budget:
    """The most that a batch may hold. It shrinks for good when memory runs out."""

    tokens: float = math.inf
    sequences: float = math.inf


@dataclass(frozen=True)
class Budgets:
    """A budget for each kind of batch."""

    packed: Budget
    padded: Budget
    generation: Budget
    """For a batch of replies that start and end together."""
    continuous: Budget
    cache_tokens: float = 0
    """The tokens whose keys and values may be copied for a batch, or kept between rounds."""


def choose_budgets(network: Network, batch_size: int | str) -> Budgets:
    """Size batches by the model's shape and by the memory that is free."""
    model = network.model
    layers, width = layer_configs(model), model.dtype.itemsize
    # The bytes that one token takes.
    activations = 24 * max(map(_hidden_size, layers)) * width
    cache = 2 * sum(map(_key_size, layers)) * width
    # Remote code computes the logits of every token.
    logits = 0 if network.architecture.native else 4 * layers[0].vocab_size
    free, cpu = _spare_bytes(model), model.device.type == "cpu"
    # A CPU is fastest while a pass fits its caches, and a GPU once it need not wait for Python.
    packed = min(1024 if cpu else 8192, free / (activations + cache) / 2)
    cache_tokens = free / cache / 2
    if isinstance(batch_size, int):
        padded, generation, continuous = (Budget(sequences=batch_size) for _ in range(3))
        return Budgets(Budget(packed, batch_size), padded, generation, continuous, cache_tokens)
    return Budgets(
        packed=Budget(packed),
        padded=Budget(min(2048 if cpu else 16384, free / (activations + logits))),
        generation=Budget(free / (activations + cache), 32 if cpu else 256),
        continuous=Budget(free / cache - packed, 64 if cpu else 768),
        cache_tokens=cache_tokens,
    )


def run_batches(
    jobs: Sequence[J],
    costs: Callable[[Iterable[J]], Iterator[int]],
    run: Callable[[Sequence[J]], Sequence[R]],
    budget: Budget,
    stop: threading.Event,
) -> Iterator[tuple[J, R | EngineError]]:
    """Run the jobs in order. A batch that fails is halved until the failing job is alone.

    `costs` gives the tokens in a batch of the first job, the first two, and so on, for as long
    as they can share a batch.
    """
    start, most = 0, math.inf
    while start < len(jobs) and not stop.is_set():
        count = cost = 0
        for total in costs(islice(jobs, start, None)):
            if count and (total > budget.tokens or count >= min(budget.sequences, most)):
                break
            count, cost = count + 1, total
        batch = jobs[start : start + count]
        results: Sequence[R | EngineError] = ()
        try:
            results = run(batch)
        except Exception as error:  # a model may raise anything
            if count == 1:
                results = [job_error(error, cost)]
            elif is_out_of_memory(error):
                budget.tokens, most = min(budget.tokens, cost // 2), count - 1
            else:
                most = count // 2
        if stop.is_set():
            return
        if results:
            yield from zip(batch, results, strict=True)
            start, most = start + count, math.inf
        elif torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            torch.cuda.empty_cache()


def job_error(error: Exception, tokens: int) -> EngineError:
    """The error of a job that failed with no other beside it."""
    what = f"out of memory on {tokens} tokens" if is_out_of_memory(error) else "the model failed"
    return EngineError(f"{what}: {explain(error)}")


def is_out_of_memory(error: Exception) -> bool:
    """Whether a smaller batch might succeed."""
    if isinstance(error, MemoryError | torch.cuda.OutOfMemoryError):
        return True
    return any(sign in str(error).lower() for sign in _OUT_OF_MEMORY)


def _hidden_size(layer: Any) -> int:
    return getattr(layer, "hidden_size", None) or 4096


def _key_size(layer: Any) -> float:
    heads = getattr(layer, "num_attention_heads", None) or 1
    head_size = getattr(layer, "head_dim", None) or _hidden_size(layer) / heads
    return (getattr(layer, "num_key_value_heads", None) or heads) * head_size


def _spare_bytes(model: Any) -> float:
    gpus = {weight.device for weight in model.parameters() if weight.device.type == "cuda"}
    if not gpus:
        return float(min(psutil.virtual_memory().available / 2, _CPU_BYTES))
    held = torch.cuda.memory_reserved, torch.cuda.memory_allocated
    return 0.7 * min(torch.cuda.mem_get_info(gpu)[0] + held[0](gpu) - held[1](gpu) for gpu in gpus)
