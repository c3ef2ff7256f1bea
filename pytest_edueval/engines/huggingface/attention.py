"""Attention: the packed path's masks, and which kernel applies them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.backends import cuda
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

from pytest_edueval.engines.huggingface import cpu_attention
from pytest_edueval.engines.huggingface.architecture import Architecture

_GROUPED = "edueval_grouped"
_switching = threading.Lock()
_switched_from: list[bool] = []


def masks(distance: torch.Tensor, dtype: torch.dtype, architecture: Architecture) -> Any:
    """The attention mask, from how far back each key is: (rows, queries, keys), unseen below 0."""

    def additive(allowed: torch.Tensor) -> torch.Tensor:
        mask = torch.zeros(allowed.shape, dtype=dtype, device=allowed.device)
        return mask.masked_fill_(~allowed, torch.finfo(dtype).min)[:, None]

    full = distance >= 0
    if architecture.sliding_window is None:
        return additive(full)
    sliding = additive(full & (distance < architecture.sliding_window))
    if architecture.mask_by_layer_type:
        return {"full_attention": additive(full), "sliding_attention": sliding}
    return sliding


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """cuDNN makes a plan for each new shape, which takes longer than the pass that needs it.

    The switch is the process's, and a model and its judge run on a thread each.
    """
    with _switching:
        _switched_from.append(cuda.cudnn_sdp_enabled())  # type: ignore[no-untyped-call]
        cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        with _switching:
            cuda.enable_cudnn_sdp(_switched_from.pop())


@contextmanager
def grouped_attention(model: Any) -> Iterator[None]:
    """Stands in for `sdpa`. A model that was loaded with eager attention keeps it."""
    config = model.config.get_text_config(decoder=True)
    if config._attn_implementation != "sdpa":
        yield
        return
    config._attn_implementation = _GROUPED
    try:
        yield
    finally:
        config._attn_implementation = "sdpa"


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    **settings: Any,
) -> Any:
    """Heads that share their keys go in as one head with more queries.

    Given a mask, transformers' own function copies the keys and values for each of those heads.
    """
    if attention_mask is None or settings.get("dropout"):  # a lent model's owner is calling it
        return AttentionInterface()["sdpa"](module, query, key, value, attention_mask, **settings)
    rows, heads, length, size = query.shape
    group = heads // key.shape[1]
    mask = attention_mask[:, :, None].expand(-1, -1, group, -1, -1).flatten(2, 3)
    query = query.reshape(rows, -1, group * length, size).contiguous()
    scale = settings.get("scaling") or size**-0.5
    if cpu_attention.is_faster(query, key, mask):
        output = cpu_attention.attend(query, key, value, mask, scale)
    else:
        output = scaled_dot_product_attention(query, key, value, mask, scale=scale)
    by_token = output.reshape(rows, -1, group, length, value.shape[-1]).permute(0, 3, 1, 2, 4)
    return by_token.flatten(2, 3).contiguous(), None


AttentionInterface.register(_GROUPED, _attend)
AttentionMaskInterface.register(_GROUPED, AttentionMaskInterface()["sdpa"])
