"""Running a model's output layer apart from the rest, only where its logits are needed."""

import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from pytest_edueval.core.errors import EngineError
from pytest_edueval.engines.huggingface.architecture import Architecture

# How many logits are computed at once, on a CPU and elsewhere.
_CPU_LOGITS, _GPU_LOGITS = 2**25, 2**28


class Head:
    """A model's output layer, so that memory does not grow with tokens times vocabulary.

    `run` passes a batch through the model, and keeps the states of the positions that are read.
    `logits` then turns some of those states into logits, one of `pieces` at a time. Where the
    layer cannot be run apart, as in remote code, the states are the logits themselves.
    """

    def __init__(self, model: Any, architecture: Architecture, *, apart: bool) -> None:
        self._model = model
        self._seq2seq = architecture.seq2seq
        self._layer = model.get_output_embeddings() if apart else None
        self._is_last_step = True
        self._vocabulary = 1
        if self._layer is not None:
            self._examine()

    def run(self, inputs: Mapping[str, Any], reads: torch.Tensor) -> tuple[torch.Tensor, Any]:
        """The states at `reads`, which count tokens across the batch, and the model's output."""
        if self._layer is None:
            output = self._model(**inputs)
            width = inputs["decoder_input_ids" if self._seq2seq else "input_ids"].shape[1]
            # Prompt tuning puts tokens of its own in front.
            logits = output.logits[:, -width:].flatten(0, 1)
            return logits[reads.to(logits.device)], output
        states = []

        def intercept(_: Any, arguments: tuple[torch.Tensor, ...]) -> torch.Tensor:
            hidden = arguments[0]
            states.append(hidden.flatten(0, 1)[reads.to(hidden.device)])
            return hidden[:1, :1]

        with self._layer.register_forward_pre_hook(on_this_thread(intercept)):
            output = self._model(**inputs)
        return states[0], output

    def pieces(self, count: int) -> Iterator[slice]:
        """Cut `count` states into as many as should become logits at once."""
        most = _CPU_LOGITS if self._model.device.type == "cpu" else _GPU_LOGITS
        size = max(1, most // self._vocabulary)
        return (slice(start, min(start + size, count)) for start in range(0, count, size))

    def logits(self, states: torch.Tensor, exact: torch.Tensor | None = None) -> torch.Tensor:
        """The logits of these states, in float32.

        `exact` holds positions in its first row and tokens in its second. Those logits are not
        rounded to 16 bits, which would make close options tie.
        """
        layer = self._layer
        if layer is None:
            return states.float()
        logits: torch.Tensor = layer(states[None])
        if exact is not None and _is_rounded(layer):
            positions, tokens = exact.to(layer.weight.device)
            hidden = states.to(layer.weight.device)[positions]
            values = (hidden.float() * layer.weight[tokens].float()).sum(-1)
            if layer.bias is not None:
                values += layer.bias[tokens]
            logits = logits.float()
            logits[0].index_put_(tuple(exact.to(logits.device)), values.to(logits.device))
        if self._is_last_step:
            return logits[0].float()
        # The model caps or scales its logits. A pass over one token lets it do so to these.
        return self._pass_with(lambda *_: logits, tokens=1)[0].float()

    def _examine(self) -> None:
        """Find out whether the model calls the layer as expected, and changes its output."""
        shapes, ramps = [], []

        def ramp(_: Any, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> torch.Tensor:
            shapes.append(inputs[0].shape[:-1])
            ramps.append(torch.linspace(-50, 50, output.shape[-1]).to(output).expand_as(output))
            return ramps[-1].clone()

        logits = self._pass_with(ramp, tokens=2)
        if shapes != [(1, 2)]:
            self._layer = None
            return
        self._vocabulary = logits.shape[-1]
        self._is_last_step = torch.equal(logits.float().cpu(), ramps[0].float().cpu())

    def _pass_with(self, replace: Callable[..., torch.Tensor], *, tokens: int) -> torch.Tensor:
        """The model's logits for some filler tokens, with the layer's output replaced."""
        assert self._layer is not None
        ids = torch.zeros(1, tokens, dtype=torch.long, device=self._model.device)
        decoder_inputs = {"decoder_input_ids": ids} if self._seq2seq else {}
        with self._layer.register_forward_hook(on_this_thread(replace)):
            logits: torch.Tensor = self._model(
                input_ids=ids, use_cache=False, **decoder_inputs
            ).logits
        return logits


def require_numbers(best_logits: torch.Tensor) -> None:
    """Raise `EngineError` unless each position's highest logit is finite."""
    if not best_logits.isfinite().all():
        raise EngineError(
            "its logits are not numbers. Its weights may be damaged, or overflow in this dtype."
        )


def on_this_thread(hook: Callable[..., Any]) -> Callable[..., Any]:
    """A hook that other threads do not trigger: a test may call a lent model at any time."""
    thread = threading.get_ident()
    return lambda *arguments: hook(*arguments) if threading.get_ident() == thread else None


def _is_rounded(layer: Any) -> bool:
    plain = type(layer) is torch.nn.Linear and not layer.weight.is_meta
    return plain and layer.weight.itemsize == 2
