"""Choosing each next token, and knowing when a reply is over."""

import random
from collections.abc import Collection, Sequence

import torch

from pytest_edueval.core.requests import GenerateRequest, Reply
from pytest_edueval.engines.huggingface.logits import require_numbers
from pytest_edueval.engines.huggingface.padding import pad
from pytest_edueval.engines.tokens import Codec, Generation, Ids


class Stream:
    """One reply as it grows. It has its own random numbers, so its batch cannot change it."""

    def __init__(self, job: Generation, codec: Codec, ends: Collection[int]) -> None:
        self.job = job
        self.output: Ids = []
        self.done = False
        self.random = random.Random(job.sampling.seed)
        self._codec = codec
        self._ends = job.ends.union(ends)

    def __len__(self) -> int:
        return len(self.job.prompt) + len(self.output)

    @property
    def tokens(self) -> Ids:
        return self.job.prompt + self.output

    def add(self, token: int) -> None:
        if self.done:
            return
        self.output.append(token)
        self.done = (
            token in self._ends
            or len(self.output) >= self.job.limit
            or self._codec.has_stopped(self.job, self.output)
        )

    def reply(self) -> Reply:
        return self._codec.reply(self.job, self.output, ended=self.output[-1] in self._ends)


def distribution_of(job: Generation | GenerateRequest) -> tuple[float, float, float]:
    """The settings that streams must share to be sampled together."""
    return job.sampling.temperature, job.sampling.top_p, job.sampling.repetition_penalty


def advance(
    streams: Sequence[Stream], logits: torch.Tensor, seen: torch.Tensor | None = None
) -> torch.Tensor:
    """Add a token to each stream. A repetition penalty applies to `seen`, or else to all of it."""
    tokens = _choose(streams, logits, seen)
    for stream, token in zip(streams, tokens.tolist(), strict=True):
        stream.add(token)
    return tokens


def _choose(
    streams: Sequence[Stream], logits: torch.Tensor, seen: torch.Tensor | None
) -> torch.Tensor:
    temperature, top_p, penalty = distribution_of(streams[0].job)
    logits = logits.float()
    if penalty != 1:
        if seen is None:
            seen, _ = pad([stream.tokens for stream in streams], logits.device)
        seen = seen.to(logits.device)
        before = logits.gather(1, seen)
        logits = logits.scatter(
            1, seen, torch.where(before < 0, before * penalty, before / penalty)
        )
    best, tokens = logits.max(-1)
    require_numbers(best[:, None])
    if temperature == 0:
        return tokens
    chances = ((logits - best[:, None]) / temperature).softmax(-1)
    order = None
    if top_p < 1:
        chances, order = chances.sort(descending=True)
        chances = chances.masked_fill(chances.cumsum(-1) - chances >= top_p, 0)
    totals = chances.cumsum(-1)
    draws = torch.tensor([[1 - stream.random.random()] for stream in streams], device=totals.device)
    picks = (totals < draws * totals[:, -1:]).sum(-1, keepdim=True)
    return (picks if order is None else order.gather(1, picks))[:, 0]
