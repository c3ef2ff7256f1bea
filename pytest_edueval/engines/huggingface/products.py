"""Matrix products that torch is slow at on some CPUs, done another way."""

import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

# With fewer rows than this, converting the weights takes longer than it saves.
_WORTH_ROWS = 8


def step_products(model: Any) -> AbstractContextManager[Any]:
    """For a step of generation, in which each product has only a few rows."""
    slow = model.device.type == "cpu" and model.dtype == torch.float32 and _is_mkl_on_amd()
    return TransposedProducts() if slow else nullcontext()


def fast_products(model: Any) -> AbstractContextManager[Any]:
    emulated = model.device.type == "cpu" and _is_emulated(model.dtype)
    return WideProducts() if emulated else nullcontext()


class WideProducts(TorchFunctionMode):
    """Multiply in float32 and round the result, as torch's own, far slower, emulation does."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is linear and not types and not kwargs:
            inputs = args[0]
            if inputs.itemsize == 2 and inputs.shape[:-1].numel() >= _WORTH_ROWS:
                wide = (None if each is None else each.float() for each in args)
                return func(*wide).to(inputs.dtype)
        return func(*args, **(kwargs or {}))


class TransposedProducts(TorchFunctionMode):
    """The weights times the inputs, which MKL does up to twice as fast on an AMD CPU."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is linear and not types and not kwargs and len(args) == 3:
            inputs, weight, bias = args
            product = (weight @ inputs.reshape(-1, inputs.shape[-1]).T).T
            return (product if bias is None else product + bias).view(
                *inputs.shape[:-1], len(weight)
            )
        return func(*args, **(kwargs or {}))


@cache
def _is_mkl_on_amd() -> bool:
    facts = Path("/proc/cpuinfo")
    cpu = facts.read_text() if facts.exists() else platform.processor()
    return "AuthenticAMD" in cpu and torch.backends.mkl.is_available()  # type: ignore[no-untyped-call]


@cache
def _is_emulated(dtype: torch.dtype) -> bool:
    if not (name := {torch.bfloat16: "bf16", torch.float16: "fp16"}.get(dtype)):
        return False
    supported = getattr(torch.ops.mkldnn, f"_is_mkldnn_{name}_supported", None)
    return not (supported and supported())
