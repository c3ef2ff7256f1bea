"""Choosing each next token, and knowing when a reply is over."""

import random
from array import array
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch

from pytest_edueval.core.errors import EngineError, explain
from pytest_edueval.core.requests import Reply
from pytest_edueval.engines.huggingface.head import require_numbers
from pytest_edueval.engines.tokens import Codec, Generation, Ids


class _Rules(NamedTuple):
    """The settings that streams must share to be sampled together."""

    temperature: float
    top_k: int | None
    top_p: float
    min_p: float | None
    repetition_penalty: float


class Stream:
    """One reply as it grows. It has its own random numbers, so its batch cannot change it.

    The runner makes one for each request. A generator calls `advance` on it until it is `done`,
    and the runner then takes its `reply`. A repetition penalty applies to the reply so far, and
    to `seen`.
    """

    def __init__(self, job: Generation, codec: Codec, ends: Collection[int], seen: Ids) -> None:
        self.job = job
        self.rules = _Rules(*(getattr(job.sampling, name) for name in _Rules._fields))
        self._seen_before = seen
        self._codec = codec
        self._ends = job.ends.union(ends)
        self.restart()

    def restart(self) -> None:
        """Forget the reply so far, as after a batch that failed."""
        self.output: Ids = []
        self.done = False
        self.random = random.Random(self.job.sampling.seed)
        self.seen = array("q", set(self._seen_before))

    def __len__(self) -> int:
        return len(self.job.prompt) + len(self.output)

    @property
    def tokens(self) -> Ids:
        """The prompt and the reply so far."""
        return self.job.prompt + self.output

    def add(self, token: int) -> None:
        """Append a token, unless the reply is over."""
        if self.done:
            return
        self.output.append(token)
        self.seen.append(token)
        self.done = (
            token in self._ends
            or len(self.output) >= self.job.limit
            or self._codec.has_stopped(self.job, self.output)
        )

    def reply(self) -> Reply | EngineError:
        """What the model wrote, or why that cannot be read."""
        try:
            return self._codec.reply(self.job, self.output, ended=self.output[-1] in self._ends)
        except Exception as error:  # a tokenizer may raise anything
            return EngineError(f"the tokenizer failed: {explain(error)}")


def advance(streams: Sequence[Stream], logits: torch.Tensor) -> Ids:
    """Choose a token for each stream from its row of `logits`, and add it. Returns the tokens."""
    require_numbers(logits.amax(-1))
    groups: dict[_Rules, list[int]] = {}
    for row, stream in enumerate(streams):
        groups.setdefault(stream.rules, []).append(row)
    chosen = torch.empty(len(streams), dtype=torch.long, device=logits.device)
    for rules, rows in groups.items():
        which = rows if len(groups) > 1 else slice(None)
        chosen[which] = _choose([streams[row] for row in rows], logits[which], rules)
    tokens = chosen.tolist()
    for stream, token in zip(streams, tokens, strict=True):
        stream.add(token)
    return tokens


def _choose(streams: Sequence[Stream], logits: torch.Tensor, rules: _Rules) -> torch.Tensor:
    """The rules apply in the order that transformers gives them."""
    if rules.repetition_penalty != 1:
        logits = _penalise(streams, logits.float(), rules.repetition_penalty)
    if rules.temperature == 0:
        return logits.argmax(-1)
    logits = logits.float()
    logits = (logits - logits.amax(-1, keepdim=True)) / rules.temperature
    if rules.top_k:
        lowest = logits.topk(min(rules.top_k, logits.shape[-1])).values[:, -1:]
        logits = logits.masked_fill(logits < lowest, -torch.inf)
    chances, order = logits.softmax(-1), None
    if rules.top_p < 1:
        chances, order = chances.sort(descending=True)
        chances = chances.masked_fill(chances.cumsum(-1) - chances >= rules.top_p, 0)
    if rules.min_p:
        chances = chances.masked_fill(chances < rules.min_p * chances.amax(-1, keepdim=True), 0)
    totals = chances.cumsum(-1)
    draws = torch.tensor([[1 - stream.random.random()] for stream in streams], device=totals.device)
    picks = (totals < draws * totals[:, -1:]).sum(-1, keepdim=True)
    return (picks if order is None else order.gather(1, picks))[:, 0]


def _penalise(streams: Sequence[Stream], logits: torch.Tensor, penalty: float) -> torch.Tensor:
    rows = np.repeat(np.arange(len(streams)), [len(stream.seen) for stream in streams])
    tokens = np.concatenate([stream.seen for stream in streams])
    seen = tuple(torch.tensor(np.stack([rows, tokens]), device=logits.device))
    before = logits[seen]
    return logits.index_put(seen, torch.where(before < 0, before * penalty, before / penalty))
