"""A loaded model, and the ways in which the engine calls it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from pytest_edueval.engines.huggingface.architecture import examine, unwrap
from pytest_edueval.engines.huggingface.attention import without_cudnn_attention
from pytest_edueval.engines.huggingface.head import Head, on_this_thread
from pytest_edueval.engines.huggingface.products import fast_products


class Network:
    """The model with its architecture and its head.

    The runner makes one, and gives it to each path. Every call of the model is made inside
    `evaluating`, on the engine's thread. `count` is told how many tokens each pass computes.
    """

    def __init__(self, model: Any, count: Callable[[int], None]) -> None:
        self.model = unwrap(model)
        self.architecture = examine(self.model)
        self.device: torch.device = self.model.device
        self.dtype: torch.dtype = self.model.dtype
        self.pass_cost = 32 if self.device.type == "cpu" else 1024
        """About how many more tokens could be computed in the time that starting a pass takes."""
        self.resumes_by_token = False
        """Its cache can go on only one token at a time, as Mamba's can. The probe decides."""
        self._count = count
        self._modules = list(self.model.modules())
        with self.evaluating():
            self.head = Head(self.model, self.architecture, apart=self.architecture.native)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Lasts one batch, so a model in training is as it was by the time its last answer is."""
        training = [module for module in self._modules if module.training]
        for module in training:
            module.training = False
        try:
            with (
                self.model.register_forward_pre_hook(
                    on_this_thread(self._on_pass), with_kwargs=True
                ),
                torch.no_grad(),
                fast_products(self.model),
                without_cudnn_attention(),
            ):
                yield
        finally:
            for module in training:
                module.training = True

    def cached_inputs(
        self, ids: torch.Tensor, positions: torch.Tensor, cache: Any
    ) -> dict[str, Any]:
        """The model's arguments for tokens that follow those in `cache`. None starts a cache."""
        inputs = {"input_ids": ids, "use_cache": True, str(self.architecture.cache_argument): cache}
        if self.architecture.takes_positions:
            inputs["position_ids"] = positions
        return inputs

    def _on_pass(self, _: Any, __: Any, inputs: dict[str, Any]) -> None:
        for name in ("input_ids", "decoder_input_ids"):
            if inputs.get(name) is not None:
                self._count(inputs[name].numel())
