"""The computations that stand in for torch's own, against those."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from pytest_edueval.engines.huggingface import cpu_attention
from pytest_edueval.engines.huggingface.products import OneDnnProducts, WideProducts

needs_onednn = pytest.mark.skipif(
    not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN"
)


@needs_onednn
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("shape", [(5, 1, 64), (2, 3, 7, 64), (64,), (0, 64)])
@pytest.mark.parametrize("strided", [False, True])
def test_onednn_products_are_the_same(bias, shape, strided):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(64, 16, bias=bias), torch.randn(shape)
    if strided:
        inputs = torch.stack([inputs, -inputs], -1)[..., 1]
    with torch.no_grad(), OneDnnProducts():
        products = layer(inputs)
    torch.testing.assert_close(products, layer(inputs))


def test_wide_products_round_as_the_emulated_ones_do():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(64, 16).bfloat16(), torch.randn(2, 9, 64).bfloat16()
    with WideProducts():
        wide = layer(inputs)
    torch.testing.assert_close(wide, layer(inputs))


@needs_onednn
@pytest.mark.parametrize(
    ("dtype", "key_offset", "tolerance"),
    [(torch.float32, 0, 1e-5), (torch.bfloat16, 0, 0.03), (torch.bfloat16, 100, 0.03)],
    ids=["float32", "bfloat16", "keys with a large common part"],
)
def test_attention_by_products_is_the_same(dtype, key_offset, tolerance):
    torch.manual_seed(0)
    query = torch.randn(3, 2, 70, 16).to(dtype)
    key = (torch.randn(3, 90, 2, 16) + key_offset).to(dtype).transpose(1, 2)
    value = torch.randn(3, 90, 2, 8).to(dtype).transpose(1, 2)
    mask = torch.where(torch.rand(3, 1, 70, 90) < 0.5, torch.finfo(dtype).min, 0).to(dtype)
    exact = (each.double() for each in (query, key, value, mask))
    expected = scaled_dot_product_attention(*exact, scale=0.2)
    found = cpu_attention.attend(query, key, value, mask, 0.2)
    assert (found - expected).abs().max() < tolerance
