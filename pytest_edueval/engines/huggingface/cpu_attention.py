"""Attention as two matrix products and a softmax, for the CPUs where torch's own kernel is slow.

That kernel multiplies with MKL, which leaves half of an AMD CPU's width unused. These products go
to oneDNN. Each takes one strip at a time, so that its scores stay in the CPU's cache.
"""

import torch

from pytest_edueval.engines.huggingface.products import (
    is_emulated,
    mkl_ignores_avx512,
    onednn_linear,
)

# With fewer queries than this for each head, the calls cost more than they save.
_WORTH_QUERIES = 64
# The most scores of one strip that are held at once. torch's kernel needs no room for them.
_MOST_SCORES = 2**24


def is_faster(query: torch.Tensor, key: torch.Tensor, mask: torch.Tensor) -> bool:
    """Whether `attend` beats torch's kernel for these, each shaped (rows, heads, tokens, size)."""
    rows, heads, queries, _ = query.shape
    return (
        query.is_cpu
        and query.dtype in (torch.float32, torch.bfloat16)
        and (mask.dtype, mask.shape[:2]) == (query.dtype, (rows, 1))
        and queries >= _WORTH_QUERIES
        and heads * queries * key.shape[2] <= _MOST_SCORES
        and mkl_ignores_avx512()
        and not is_emulated(query.dtype)
        and not torch.is_grad_enabled()
    )


def attend(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor, scale: float
) -> torch.Tensor:
    """What `scaled_dot_product_attention` gives, for an additive mask that all heads share."""
    output = query.new_empty(*query.shape[:-1], value.shape[-1])
    one_row = _attend_32 if query.dtype == torch.float32 else _attend_16
    for row in range(len(query)):
        one_row(query[row], key[row], value[row], mask[row, 0], scale, output[row])
    return output


def _attend_32(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor,
    scale: float,
    output: torch.Tensor,
) -> None:
    query, key, value = query * scale, key.contiguous(), value.mT.contiguous()
    for head in range(len(query)):
        scores = onednn_linear(query[head], key[head]).add_(mask)
        output[head] = onednn_linear(torch.softmax(scores, -1, out=scores), value[head])


def _attend_16(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor,
    scale: float,
    output: torch.Tensor,
) -> None:
    # Scores are rounded to 16 bits here. What all keys have in common does not change the softmax,
    # and in some models it is so large that rounding would drown the rest.
    key = key - key.mean(1, keepdim=True)
    scores = torch.baddbmm(mask, query, key.mT, alpha=scale)
    torch.bmm(torch.softmax(scores, -1, out=scores), value, out=output)
