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


def fast_products(model: Any) -> AbstractContextManager[Any]:
    """A context in which the model's linear layers take the fastest way on this machine."""
    if model.device.type != "cpu":
        return nullcontext()
    if model.dtype == torch.float32 and mkl_ignores_avx512():
        return OneDnnProducts()
    return WideProducts() if is_emulated(model.dtype) else nullcontext()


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


class OneDnnProducts(TorchFunctionMode):
    """Multiply with oneDNN, through the operator that `torch.compile` uses, in place of MKL."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is linear and not kwargs and len(args) == 3:
            inputs, weight, bias = args
            tensors = args if bias is not None else args[:2]
            if inputs.ndim > 1 and weight.is_contiguous() and all(map(_is_plain, tensors)):
                return onednn_linear(inputs, weight, bias)
        return func(*args, **(kwargs or {}))


def onednn_linear(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    """`linear` by oneDNN, for a contiguous weight."""
    output: torch.Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return output


def _is_plain(tensor: torch.Tensor) -> bool:
    ordinary = type(tensor) in (torch.Tensor, torch.nn.Parameter)  # a subclass may be quantized
    return ordinary and tensor.is_cpu and tensor.dtype == torch.float32 and tensor.numel() > 0


@cache
def mkl_ignores_avx512() -> bool:
    """As it does on an AMD CPU, where oneDNN is then about a fifth faster."""
    facts = Path("/proc/cpuinfo")
    cpu = facts.read_text() if facts.exists() else platform.processor()
    return (
        "AuthenticAMD" in cpu
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.backends.mkl.is_available()  # type: ignore[no-untyped-call]
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


@cache
def is_emulated(dtype: torch.dtype) -> bool:
    """Whether this CPU lacks instructions for a 16-bit dtype."""
    if not (name := {torch.bfloat16: "bf16", torch.float16: "fp16"}.get(dtype)):
        return False
    supported = getattr(torch.ops.mkldnn, f"_is_mkldnn_{name}_supported", None)
    return not (supported and supported())
