"""The computations that stand in for torch's and transformers' own, against those."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from pytest_edueval.engines.huggingface import cpu_attention, norms
from pytest_edueval.engines.huggingface.products import OneDnnProducts, WideProducts
from tests.support.models import tiny_model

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


class TestFusedNorms:
    IDS = torch.tensor([[5, 6, 7]])

    def model_and_norms(self, kind):
        model = tiny_model(kind).requires_grad_(False)
        for name, weight in model.named_parameters():
            if "norm" in name:
                weight.uniform_(0.5, 1.5)
        return model, norms.fusable_norms(list(model.modules()))

    @pytest.mark.parametrize(
        ("kind", "count"), [("llama", 5), ("qwen3", 9), ("gemma3_text", 0), ("falcon_h1", 5)]
    )
    def test_logits_stay_the_same(self, kind, count):
        model, found = self.model_and_norms(kind)
        assert len(found) == count
        with norms.fused(found):
            logits = model(self.IDS).logits
        torch.testing.assert_close(logits, model(self.IDS).logits)

    def test_a_norm_that_computes_something_else_is_left_alone(self, monkeypatch):
        model, found = self.model_and_norms("llama")
        monkeypatch.setattr(type(found[0]), "forward", lambda _, states: states)
        assert not norms.fusable_norms(list(model.modules()))

    def test_only_this_thread_is_affected_and_only_for_the_time(self):
        model, found = self.model_and_norms("llama")
        with mock.patch.object(norms, "rms_norm", wraps=norms.rms_norm) as kernel:
            with norms.fused(found), ThreadPoolExecutor() as owner:
                model(self.IDS)
                owner.submit(model, self.IDS).result()
            model(self.IDS)
        assert kernel.call_count == len(found)
