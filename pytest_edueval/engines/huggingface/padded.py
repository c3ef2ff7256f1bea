"""The plain way to generate: padded batches, through `generate` without the model's defaults."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from pytest_edueval.engines.huggingface.decoding import Stream, advance
from pytest_edueval.engines.huggingface.network import Network
from pytest_edueval.engines.huggingface.padding import by_length, pad
from pytest_edueval.engines.tokens import Ids


class PaddedGenerator:
    """Generates for any model, a batch at a time. Unless it `pads`, prompts are of one length.

    The runner makes one for a group of requests, and calls `order` once, and then `costs` and
    `run` for each batch.
    """

    def __init__(self, network: Network, stop: threading.Event, *, pads: bool) -> None:
        self._network = network
        self._stop = stop
        self._pads = pads

    def order(self, streams: Sequence[Stream]) -> list[Stream]:
        """The streams in the order in which to run them."""

        def key(stream: Stream) -> tuple[int, int]:
            return stream.job.sampling.max_tokens, len(stream)

        return by_length(streams, key, self._network.device)

    def costs(self, streams: Iterable[Stream]) -> Iterator[int]:
        """The tokens in a batch of the first stream, the first two, and so on."""
        model = self._network.architecture
        lengths, limit = set(), 0
        for count, stream in enumerate(streams, 1):
            lengths.add(len(stream))
            limit = max(limit, stream.job.limit)
            width = max(lengths) + limit
            if len(lengths) > 1 and not (self._pads and width <= model.stable_length):
                return
            # A finished row still steps, and a table of positions has an end.
            overruns = model.window and not model.seq2seq and width > model.window
            if count > 1 and overruns and not model.rotary:
                return
            yield count * width

    def run(self, streams: Sequence[Stream]) -> None:
        """Advance the streams until all are done."""
        generate(
            self._network,
            [stream.tokens for stream in streams],
            limit=max(stream.job.limit for stream in streams),
            choose=lambda logits: advance(streams, logits),
            finished=lambda: self._stop.is_set() or all(stream.done for stream in streams),
        )


def generate(
    network: Network,
    prompts: Sequence[Ids],
    *,
    limit: int,
    choose: Callable[[torch.Tensor], Ids],
    finished: Callable[[], bool],
) -> None:
    """Run the model's own loop for up to `limit` tokens, which `choose` picks from the logits."""
    model = network.model
    ids, mask = pad(prompts, network.device, left=not network.architecture.seq2seq)
    if not model.can_generate():  # remote code from before `generate` moved to a mixin
        while not finished():
            output = model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)
            ids = torch.cat([ids, ids.new_tensor(choose(output.logits[:, -1]))[:, None]], dim=1)
        return

    def force(seen: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        tokens = torch.tensor(choose(logits), device=logits.device)
        return torch.full_like(logits, -torch.inf).scatter_(1, tokens[:, None], 0)

    def stop(seen: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return torch.full((len(seen),), finished(), device=seen.device)

    with _neutral_defaults(model):
        model.generate(
            input_ids=ids,
            attention_mask=mask,
            max_new_tokens=limit,
            logits_processor=LogitsProcessorList([force]),
            stopping_criteria=StoppingCriteriaList([stop]),
        )


@contextmanager
def _neutral_defaults(model: Any) -> Iterator[None]:
    """`generate` fills what it is not told from the checkpoint: beams, penalties, sampling."""
    if hasattr(model, "peft_type"):
        model = model.get_base_model()
    own = model.generation_config
    kept = ("bos_token_id", "decoder_start_token_id", "forced_bos_token_id")
    model.generation_config = GenerationConfig(
        use_cache=True, pad_token_id=0, **{key: getattr(own, key, None) for key in kept}
    )
    try:
        yield
    finally:
        model.generation_config = own
