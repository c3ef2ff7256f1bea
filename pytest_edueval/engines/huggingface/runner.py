"""A loaded model, serving one wave of requests at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from pytest_edueval.core.errors import EduevalError, EngineError, explain
from pytest_edueval.core.requests import GenerateRequest, OptionScores, OptionsRequest, RoomRequest
from pytest_edueval.engines.huggingface.architecture import examine, unwrap
from pytest_edueval.engines.huggingface.attention import grouped_attention, without_cudnn_attention
from pytest_edueval.engines.huggingface.batches import choose_budgets, run_batches
from pytest_edueval.engines.huggingface.decoding import Stream, distribution_of
from pytest_edueval.engines.huggingface.generation import Generator, Job
from pytest_edueval.engines.huggingface.logits import rows_of
from pytest_edueval.engines.huggingface.packed import PackedScorer
from pytest_edueval.engines.huggingface.plain import PlainScorer
from pytest_edueval.engines.huggingface.products import fast_products
from pytest_edueval.engines.huggingface.rolling import RollingBatch
from pytest_edueval.engines.huggingface.settings import HfSettings
from pytest_edueval.engines.huggingface.shelf import Shelf
from pytest_edueval.engines.tokens import Codec, Scoring
from pytest_edueval.engines.waves import Answers, Request, Requests, Wave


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

    def serve(self, wave: Wave) -> Answers:
        scorings: dict[int, Scoring] = {}
        generations: list[Job] = []
        yield from self._encode(wave.requests, scorings, generations)
        yield from self._score(scorings, wave.stop)
        yield from (self._roll if self._packs else self._generate)(generations, wave)

    def _encode(
        self,
        requests: Requests,
        scorings: dict[int, Scoring],
        generations: list[Job],
    ) -> Answers:
        """Sort requests into `scorings` and `generations`, and answer those that need no more."""
        for position, request in requests.items():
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

    def _score(self, scorings: dict[int, Scoring], stop: threading.Event) -> Answers:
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

    def _generate(self, jobs: list[Job], wave: Wave) -> Answers:
        generator = Generator(self._model, self._architecture, self._codec, self._ends, wave.stop)
        run, budget = self._evaluating()(generator.run), self._budgets.generation
        batches = run_batches(generator.order(jobs), generator.costs, run, budget, wave.stop)
        return ((position, reply) for (position, _), reply in batches)

    def _roll(self, jobs: list[Job], wave: Wave) -> Answers:
        alike: dict[object, list[Job]] = {}
        for job in jobs:
            alike.setdefault(distribution_of(job[1]), []).append(job)
        for number, group in enumerate(alike.values(), 1):
            # Only the last group takes in later requests, or it would hold up the others.
            yield from self._roll_alike(group, wave, refill=number == len(alike))

    def _roll_alike(self, jobs: list[Job], wave: Wave, *, refill: bool) -> Answers:
        self._shelf.clear()  # replies need the memory
        batch = RollingBatch(self._model, self._architecture, self._budgets, self._evaluating)
        positions: dict[Stream, int] = {}
        distribution = distribution_of(jobs[0][1])

        def add(jobs: list[Job]) -> None:
            streams = {Stream(job, self._codec, self._ends): position for position, job in jobs}
            positions.update(streams)
            batch.add(list(streams))

        def fits(request: Request) -> bool:
            return isinstance(request, GenerateRequest) and distribution_of(request) == distribution

        add(jobs)
        for stream, answer in batch.run(wave.stop):
            yield positions.pop(stream), answer
            if refill and positions and not batch.has_queue:
                later: list[Job] = []
                yield from self._encode(wave.extend(fits), {}, later)
                add(later)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Lasts one batch, so a model in training is as it was by the time an answer is out."""
        training = [module for module in self._modules if module.training]
        for module in training:
            module.training = False
        try:
            attention = grouped_attention(self._model) if self._packs else nullcontext()
            with torch.no_grad(), fast_products(self._model), without_cudnn_attention(), attention:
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
