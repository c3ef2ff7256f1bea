"""A loaded model, serving one group of requests at a time."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal

from pytest_edueval.core.errors import EduevalError, EngineError, explain
from pytest_edueval.core.requests import (
    GenerateRequest,
    OptionsRequest,
    RenderRequest,
    Reply,
    RoomRequest,
    TextRequest,
)
from pytest_edueval.engines.batcher import RequestGroup, Requests
from pytest_edueval.engines.huggingface.batches import choose_budgets, run_batches
from pytest_edueval.engines.huggingface.continuous import ContinuousBatch
from pytest_edueval.engines.huggingface.copied import CopyingReader, PrefixStates
from pytest_edueval.engines.huggingface.decoding import Stream
from pytest_edueval.engines.huggingface.head import Head
from pytest_edueval.engines.huggingface.lockstep import LockstepGenerator
from pytest_edueval.engines.huggingface.network import Network
from pytest_edueval.engines.huggingface.packed import PackedReader
from pytest_edueval.engines.huggingface.padded import PaddedGenerator
from pytest_edueval.engines.huggingface.plain import PlainReader, decoder_start
from pytest_edueval.engines.huggingface.prefix_cache import PrefixCache
from pytest_edueval.engines.huggingface.probe import Probe
from pytest_edueval.engines.huggingface.scoring import Scorer
from pytest_edueval.engines.huggingface.settings import HfSettings
from pytest_edueval.engines.tokens import Codec

Path = Literal["packed", "copying", "plain"]
_Streams = dict[Stream, int]
"""Each with the number of its request."""
_DESCRIPTIONS: dict[Path, str] = {
    "packed": "shared prefixes are computed once, with no padding",
    "copying": "shared prefixes are computed once, and their cache is copied",
    "plain": "every prompt is computed whole",
}


class Runner:
    """Chooses the fastest path that is right for a model, and sends each request along it.

    The engine makes one when it loads, and calls `serve` for each group, always on one thread.
    `count` is told how many tokens each pass of the model computes.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        settings: HfSettings,
        template: str | None,
        count: Callable[[int], None],
    ) -> None:
        self._network = network = Network(model, count)
        generation_config = getattr(network.model, "generation_config", None)
        self._codec = Codec(
            tokenizer,
            window=settings.context_length or network.architecture.window,
            seq2seq=network.architecture.seq2seq,
            template=template,
            template_args=settings.chat_template_args,
            add_bos_token=settings.add_bos_token,
            generation_config=generation_config.to_diff_dict() if generation_config else None,
        )
        self._ends = _end_tokens(network.model, tokenizer)
        self._budgets = choose_budgets(network, settings.batch_size)
        self.notes: list[str] = []
        """Which path was taken, and each shortcut that the probe ruled out."""
        self._pads_right = network.architecture.native
        self._path = self._choose_path(settings.share_prefixes)
        self.notes.append(f"hf took the {self._path} path: {_DESCRIPTIONS[self._path]}.")
        self._kept_blocks = PrefixCache(self._budgets.cache_tokens)
        self._kept_states = PrefixStates(network, self._budgets.cache_tokens)

    def serve(self, group: RequestGroup, *, in_rounds: bool) -> None:
        """Answer a group. Only a run that is `in_rounds` keeps prefixes for the next one."""
        network, budgets = self._network, self._budgets
        blocks = self._kept_blocks if in_rounds else None
        states = self._kept_states if in_rounds else PrefixStates(network)
        scorer = Scorer(network, self._codec, group)
        streams = self._encode(group.requests, group, scorer)

        plain = PlainReader(network, pads=self._pads_right)
        if self._path == "packed":
            scorer.run(scorer.sharing_rows, PackedReader(network, blocks), budgets.packed)
        elif self._path == "copying":
            reader = CopyingReader(network, states, budgets.cache_tokens)
            scorer.run(scorer.sharing_rows, reader, budgets.padded)
        else:
            scorer.run(scorer.sharing_rows, plain, budgets.padded)
        scorer.run(scorer.lone_rows, plain, budgets.padded)

        sharing = [each for each in streams if self._path != "plain" and self._may_share(each)]
        if self._path == "copying":
            sharing = self._generate_in_lockstep(sharing, states, streams, group)
        padded = sorted(streams.keys() - sharing, key=streams.__getitem__)
        if padded:
            generator = PaddedGenerator(network, group.stop, pads=self._pads_left)
            self._generate_batches(generator, padded, streams, group)
        if self._path == "packed":
            self._generate_continuously({each: streams[each] for each in sharing}, blocks, group)

    def _choose_path(self, share_prefixes: bool) -> Path:
        network, architecture = self._network, self._network.architecture
        if not architecture.native:
            return "plain"
        if share_prefixes and architecture.packs and self._holds("packing", self._probe.packing):
            return "packed"
        copies = share_prefixes and architecture.cache_argument and not architecture.seq2seq
        if copies and self._holds("copying the cache", self._try_copying):
            return "copying"
        self._pads_right = self._holds("padding on the right", self._probe.right_padding)
        if not self._pads_right:  # the fault may as well be in running the head apart
            network.head = Head(network.model, architecture, apart=False)
        return "plain"

    def _try_copying(self) -> str | None:
        problem = self._probe.copying()
        if problem:
            self._network.resumes_by_token = True
            if self._probe.copying() is None:
                return None
        return problem

    @cached_property
    def _probe(self) -> Probe:
        return Probe(self._network)

    @cached_property
    def _pads_left(self) -> bool:
        native = self._network.architecture.native
        return native and self._holds("padding on the left", self._probe.left_padding)

    def _holds(self, shortcut: str, check: Callable[[], str | None]) -> bool:
        problem = check()
        if problem:
            self.notes.append(f"hf does without {shortcut}, which {problem} on this model.")
        return problem is None

    def _encode(self, requests: Requests, group: RequestGroup, scorer: Scorer | None) -> _Streams:
        """Tokenize requests, and answer those that need no more. Returns the rest, to generate."""
        streams: _Streams = {}
        for number, request in requests.items():
            try:
                if isinstance(request, GenerateRequest):
                    streams[self._stream(request)] = number
                elif isinstance(request, RoomRequest):
                    group.answer(number, self._codec.room(request.prompt))
                elif isinstance(request, RenderRequest):
                    group.answer(number, self._codec.render_chat(request))
                elif scorer and isinstance(request, OptionsRequest | TextRequest):
                    scorer.add(number, request)
            except EduevalError as error:
                group.answer(number, error)
            except Exception as error:  # a tokenizer may raise anything
                group.answer(number, EngineError(f"the tokenizer failed: {explain(error)}"))
        return streams

    def _stream(self, request: GenerateRequest) -> Stream:
        job = self._codec.for_generation(request)
        seen = decoder_start(self._network) if self._network.architecture.seq2seq else job.prompt
        return Stream(job, self._codec, self._ends, seen)

    def _may_share(self, stream: Stream) -> bool:
        return len(stream) + stream.job.limit <= self._network.architecture.stable_length

    def _generate_in_lockstep(
        self, sharing: list[Stream], states: PrefixStates, numbers: _Streams, group: RequestGroup
    ) -> list[Stream]:
        """Generate for the streams that padding would be slower for, or wrong for. Returns them."""
        generated = []
        for prefix, alike in states.group(sharing, lambda stream: stream.job.prompt[:-1]).items():
            generator = LockstepGenerator(self._network, states, prefix, group.stop)
            if generator.beats_padding(alike) or not self._pads_left:
                self._generate_batches(generator, alike, numbers, group)
                generated += alike
        return generated

    def _generate_batches(
        self,
        generator: PaddedGenerator | LockstepGenerator,
        streams: Sequence[Stream],
        numbers: _Streams,
        group: RequestGroup,
    ) -> None:
        def run(batch: Sequence[Stream]) -> list[Reply | EngineError]:
            try:
                with self._network.evaluating():
                    generator.run(batch)
                return [stream.reply() for stream in batch]
            finally:
                for stream in batch:
                    stream.restart()

        ordered, budget = generator.order(streams), self._budgets.generation
        for stream, reply in run_batches(ordered, generator.costs, run, budget, group.stop):
            group.answer(numbers[stream], reply)

    def _generate_continuously(
        self, numbers: _Streams, blocks: PrefixCache | None, group: RequestGroup
    ) -> None:
        batch = ContinuousBatch(self._network, self._budgets, blocks)
        batch.add(list(numbers))
        for stream, reply in batch.run(group.stop):
            group.answer(numbers.pop(stream), reply)
            if numbers and not batch.has_queue:
                later = self._encode(group.take_more(self._may_join), group, scorer=None)
                numbers.update(later)
                batch.add(list(later))

    def _may_join(self, request: object) -> bool:
        """Whether a request can be served while a continuous batch runs."""
        if isinstance(request, GenerateRequest):
            # Its length is not known yet, so it can join only if any length can.
            return math.isinf(self._network.architecture.stable_length)
        return isinstance(request, RoomRequest | RenderRequest)


def _end_tokens(model: Any, tokenizer: Any) -> frozenset[int]:
    ends: set[int] = set()
    for source in (getattr(model, "generation_config", None), model.config, tokenizer):
        ids = getattr(source, "eos_token_id", None)
        ends.update([ids] if isinstance(ids, int) else ids or ())
    return frozenset(ends)
