"""The plain way to generate: padded batches, through `generate` without the model's defaults."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from pytest_edueval.core.requests import Reply
from pytest_edueval.engines.huggingface.architecture import Architecture
from pytest_edueval.engines.huggingface.decoding import Stream, advance, distribution_of
from pytest_edueval.engines.huggingface.padding import by_length, pad
from pytest_edueval.engines.tokens import Codec, Generation

Job = tuple[int, Generation]


class Generator:
    def __init__(
        self,
        model: Any,
        architecture: Architecture,
        codec: Codec,
        ends: frozenset[int],
        stop: threading.Event,
    ) -> None:
        self._model = model
        self._architecture = architecture
        self._codec = codec
        self._ends = ends
        self._stop = stop

    def order(self, jobs: Sequence[Job]) -> list[Job]:
        def key(job: Job) -> Any:
            return distribution_of(job[1]), job[1].sampling.max_tokens, len(job[1].prompt)

        return by_length(jobs, key, self._model.device)

    def costs(self, jobs: Iterable[Job]) -> Iterator[int]:
        model = self._architecture
        kinds, longest, limit = set(), 0, 0
        for count, (_, job) in enumerate(jobs, 1):
            kinds.add((distribution_of(job), model.pads_left or len(job.prompt)))
            longest, limit = max(longest, len(job.prompt)), max(limit, job.limit)
            # A finished row still steps, and a table of positions has an end.
            overruns = model.window and not model.seq2seq and longest + limit > model.window
            if len(kinds) > 1 or (count > 1 and overruns and not model.rotary):
                return
            yield count * (longest + limit)

    def run(self, jobs: Sequence[Job]) -> list[Reply]:
        streams = [Stream(job, self._codec, self._ends) for _, job in jobs]
        prompts = [job.prompt for _, job in jobs]
        ids, mask = pad(prompts, self._model.device, left=not self._architecture.seq2seq)
        if self._model.can_generate():
            self._generate(ids, mask, streams)
        else:
            self._step_without_cache(ids, streams)
        return [stream.reply() for stream in streams]

    def _generate(self, ids: torch.Tensor, mask: torch.Tensor, streams: list[Stream]) -> None:
        def choose(seen: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            tokens = advance(streams, logits, seen)
            return torch.full_like(logits, -torch.inf).scatter_(1, tokens[:, None], 0)

        def finished(seen: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            done = [stream.done or self._stop.is_set() for stream in streams]
            return torch.tensor(done, device=seen.device)

        with self._neutral_defaults():
            self._model.generate(
                input_ids=ids,
                attention_mask=mask,
                max_new_tokens=max(stream.job.limit for stream in streams),
                logits_processor=LogitsProcessorList([choose]),
                stopping_criteria=StoppingCriteriaList([finished]),
            )

    def _step_without_cache(self, ids: torch.Tensor, streams: list[Stream]) -> None:
        """For remote code that was written before transformers moved `generate` to a mixin."""
        while not (all(stream.done for stream in streams) or self._stop.is_set()):
            mask = torch.ones_like(ids)
            logits = self._model(input_ids=ids, attention_mask=mask, use_cache=False).logits
            tokens = advance(streams, logits[:, -1])
            ids = torch.cat([ids, tokens[:, None].to(ids.device)], dim=1)

    @contextmanager
    def _neutral_defaults(self) -> Iterator[None]:
        """`generate` fills what it is not told from the checkpoint: beams, penalties, sampling."""
        model = self._model.get_base_model() if hasattr(self._model, "peft_type") else self._model
        own = model.generation_config
        kept = ("bos_token_id", "decoder_start_token_id", "forced_bos_token_id")
        model.generation_config = GenerationConfig(
            use_cache=True, pad_token_id=0, **{key: getattr(own, key, None) for key in kept}
        )
        try:
            yield
        finally:
            model.generation_config = own
