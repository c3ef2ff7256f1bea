"""A loaded model, serving one wave of requests at a time."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from pytest_edueval.core.errors import EduevalError, EngineError, explain
from pytest_edueval.core.requests import OptionScores, OptionsRequest, RoomRequest
from pytest_edueval.engines.huggingface.architecture import examine, unwrap
from pytest_edueval.engines.huggingface.batches import choose_budgets, run_batches
from pytest_edueval.engines.huggingface.decoding import Stream, distribution_of
from pytest_edueval.engines.huggingface.generation import Generator, Job
from pytest_edueval.engines.huggingface.half_precision import fast_products
from pytest_edueval.engines.huggingface.logits import rows_of
from pytest_edueval.engines.huggingface.packed import PackedScorer
from pytest_edueval.engines.huggingface.plain import PlainScorer
from pytest_edueval.engines.huggingface.rolling import RollingBatch
from pytest_edueval.engines.huggingface.settings import HfSettings
from pytest_edueval.engines.huggingface.shelf import Shelf
from pytest_edueval.engines.tokens import Codec, Scoring
from pytest_edueval.engines.waves import Answer, Request


class Runner:
    def __init__(
        self, model: Any, tokenizer: Any, settings: HfSettings, template: str | None, *, lent: bool
    ) -> None:
        """A model that is `lent` may have other weights by the next wave."""
        self._model = unwrap(model)
        self._modules = list(self._model.modules())
        self._architecture = examine(self._model)
        self._packs = self._architecture.packs and settings.share_prefixes
        self._budgets = choose_budgets(self._model, settings.batch_size)
        self._shelf = Shelf(0 if lent else self._budgets.shelf)
        self._ends = _end_tokens(self._model, tokenizer)
        self._codec = Codec(
            tokenizer,
            window=settings.context_length or self._architecture.window,
            seq2seq=self._architecture.seq2seq,
            template=template,
            template_args=settings.chat_template_args,
        )

    def serve(
        self, requests: Sequence[Request], stop: threading.Event
    ) -> Iterator[tuple[int, Answer]]:
        scorings: dict[int, Scoring] = {}
        generations: list[Job] = []
        for position, request in enumerate(requests):
            try:
                if isinstance(request, OptionsRequest):
                    scorings[position] = self._codec.for_scoring(request)
                elif isinstance(request, RoomRequest):
                    yield position, self._codec.room(request.prompt)
                else:
                    generations.append((position, self._codec.for_generation(request)))
            except EduevalError as error:
                yield position, error
            except Exception as error:  # a tokenizer may raise anything
                yield position, EngineError(f"the tokenizer failed: {explain(error)}")
        yield from self._score(scorings, stop)
        yield from (self._roll if self._packs else self._generate)(generations, stop)

    def _score(
        self, scorings: dict[int, Scoring], stop: threading.Event
    ) -> Iterator[tuple[int, Answer]]:
        parts = self._model, self._architecture
        scorer = PackedScorer(*parts, self._shelf) if self._packs else PlainScorer(*parts)
        budget = self._budgets.packed if self._packs else self._budgets.plain
        rows = scorer.order([row for at, each in scorings.items() for row in rows_of(at, each)])
        found: dict[int, dict[int, float]] = {position: {} for position in scorings}
        run = self._evaluating()(scorer.run)
        for row, scores in run_batches(rows, scorer.costs, run, budget, stop):
            if isinstance(scores, EngineError):
                yield row.request, scores
                continue
            so_far = found[row.request]
            so_far.update(scores)
            if len(so_far) == len(scorings[row.request].options):
                logprobs = tuple(so_far[option] for option in sorted(so_far))
                yield row.request, OptionScores(logprobs, prompt_tokens=len(row.context))
        self._shelf.note([row.context for row in rows])

    def _generate(self, jobs: list[Job], stop: threading.Event) -> Iterator[tuple[int, Answer]]:
        generator = Generator(self._model, self._architecture, self._codec, self._ends, stop)
        run, budget = self._evaluating()(generator.run), self._budgets.generation
        batches = run_batches(generator.order(jobs), generator.costs, run, budget, stop)
        return ((position, reply) for (position, _), reply in batches)

    def _roll(self, jobs: list[Job], stop: threading.Event) -> Iterator[tuple[int, Answer]]:
        alike: dict[object, dict[Stream, int]] = {}
        for position, job in jobs:
            stream = Stream(job, self._codec, self._ends)
            alike.setdefault(distribution_of(job), {})[stream] = position
        for positions in alike.values():
            self._shelf.clear()  # replies need the memory
            batch = RollingBatch(self._model, self._architecture, self._budgets, self._evaluating)
            for stream, answer in batch.run(list(positions), stop):
                yield positions[stream], answer

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Lasts one batch, so a model in training is as it was by the time an answer is out."""
        training = [module for module in self._modules if module.training]
        for module in training:
            module.training = False
        try:
            with torch.no_grad(), fast_products(self._model):
                yield
        finally:
            for module in training:
                module.training = True


def _end_tokens(model: Any, tokenizer: Any) -> frozenset[int]:
    ends: set[int] = set()
    for source in (getattr(model, "generation_config", None), model.config, tokenizer):
        ids = getattr(source, "eos_token_id", None)
        ends.update([ids] if isinstance(ids, int) else ids or ())
    return frozenset(ends)
