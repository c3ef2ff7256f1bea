"""An engine that answers by item id, from a saved run or a file of outputs."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pytest_edueval.core.capabilities import Capability
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import DataWarning, EngineError, NoSuchReply, UsageError
from pytest_edueval.core.messages import ToolCall
from pytest_edueval.core.records import Key
from pytest_edueval.core.requests import (
    GenerateRequest,
    OptionScores,
    OptionsRequest,
    Origin,
    RenderRequest,
    Reply,
    TextRequest,
    TextScore,
)
from pytest_edueval.core.settings import Given
from pytest_edueval.data.digests import digest_files
from pytest_edueval.data.paths import missing_path
from pytest_edueval.engines.reply_text import read_reply_text
from pytest_edueval.engines.tool_calls import parse_call, with_stable_ids
from pytest_edueval.formats.outputs import Output, Outputs
from pytest_edueval.formats.replayable import output_files, read_outputs

T = TypeVar("T")


class ReplayEngine(Engine):
    """Answers an item's requests, in their order, with the outputs that a file has for its id.

    `from_spec` makes it. The file is read at the first use, which is usually `check`. A run then
    asks `holds` of each item, and leaves out those that the file lacks.
    """

    concurrency = 256

    def __init__(self, path: Path, name: str) -> None:
        self._path = path
        self._name = name
        # A file lists scored texts apart from replies, where an attempt numbers them together.
        self._text_turns: dict[Origin, set[int]] = defaultdict(set)
        self._notes: list[str] = []

    @property
    def spec(self) -> str:
        return f"replay:{self._name}"

    @property
    def name(self) -> str:
        return self._outputs.model or self._path.name

    @property
    def benchmarks(self) -> set[str]:
        """Those that the file names, if it names any."""
        return {benchmark for benchmark, _, _ in self._outputs.turns if benchmark}

    def check(self) -> None:
        if not self._outputs.turns:
            raise UsageError(f"cannot replay {self._path}: it holds no outputs.")

    def fingerprint(self) -> str:
        return digest_files(output_files(self._path))

    def supports(self, capability: Capability) -> bool:
        return capability != "token_distributions"

    def remedy(self, capability: Capability) -> str:
        return "A file of outputs has none. Run the model itself."

    def run_notes(self) -> Sequence[str]:
        return self._notes

    def holds(self, key: Key, question: str) -> bool:
        """Whether the file has outputs for this item."""
        if asked := self._outputs.questions.get((key.benchmark, key.id, key.sample)):
            ours, theirs = "".join(question.split()), "".join(asked.split())
            return ours in theirs or theirs in ours
        return self._find(Origin(key.benchmark, key.id, key.sample)) is not None

    async def generate(self, request: GenerateRequest) -> Reply:
        output, prompt = self._reply(request.origin), request.prompt
        if output.text is None:
            raise NoSuchReply(f'{self._name} has "logprobs" for this item, and no "output".')
        if output.options not in (prompt if isinstance(prompt, str) else prompt[-1].content):
            raise EngineError(
                f"{self._name} answers other options than this item shows. Use the seed, retries "
                "and data that made it, or its task file: --edueval-set BENCHMARK.tasks=FILE."
            )
        split = read_reply_text(output.text, request.sampling)
        return Reply(
            split.text,
            reasoning=output.reasoning or split.reasoning,
            cut_off=output.cut_off and not split.stopped,
            prompt_tokens=output.prompt_tokens,
            output_tokens=output.output_tokens,
            tool_calls=with_stable_ids(map(_tool_call, output.tool_calls), request),
            details=output.details,
            truncated=output.truncated,
            notes=output.notes,
            refusal=output.refusal,
        )

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        output = self._reply(request.origin)
        text = output.text or ""
        return OptionScores(output.logprobs, text=text, prompt_tokens=output.prompt_tokens)

    async def score_text(self, request: TextRequest) -> TextScore:
        origin = _required(request.origin)
        outputs = self._outputs_of(origin)
        text_turns = self._text_turns[replace(origin, turn=0)]
        text_turns.add(origin.turn)
        position = sum(turn < origin.turn for turn in text_turns)
        scored = [output for output in outputs if output.continuation is not None] or outputs
        scores = [(output, score) for output in scored for score in _text_scores(output)]
        output, score = self._pick(scores, position, "log-likelihood", origin)
        # A chat template takes the space from the start of an option.
        if output.continuation and output.continuation.strip() != request.continuation.strip():
            raise EngineError(
                f"{self._name} scored {output.continuation!r:.60} where this item has "
                f"{request.continuation!r:.60}. Use the seed, settings and data that made it."
            )
        return score

    async def render_chat(self, request: RenderRequest) -> str:
        """No answer depends on a prompt, so this text is only for a reader of the saved run."""
        lines = [f"{message.role}: {message.content}" for message in request.messages]
        return "\n".join(lines if request.continue_last else [*lines, "assistant:"])

    @cached_property
    def _outputs(self) -> Outputs:
        if not self._path.exists():
            raise UsageError(f"cannot replay: {missing_path(self._path)}")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", DataWarning)
            outputs = read_outputs(self._path)
        self._notes.extend(dict.fromkeys(str(warning.message) for warning in caught))
        return outputs

    def _find(self, origin: Origin) -> tuple[Output, ...] | None:
        held = self._outputs.turns
        if origin.judging and self._outputs.judgements:
            held = self._outputs.judgements
        named = held.get((origin.benchmark, origin.item_id, origin.sample))
        return held.get((None, origin.item_id, origin.sample)) if named is None else named

    def _outputs_of(self, origin: Origin) -> tuple[Output, ...]:
        outputs = self._find(origin) or ()
        if outputs and outputs[0].error:
            raise EngineError(f"this item was an error in the replayed run: {outputs[0].error}")
        return outputs

    def _reply(self, origin: Origin | None) -> Output:
        origin = _required(origin)
        position = origin.turn
        if position:
            text_turns = self._text_turns.get(replace(origin, turn=0), ())
            position -= sum(turn < origin.turn for turn in text_turns)
        replies = [output for output in self._outputs_of(origin) if output.continuation is None]
        return self._pick(replies, position, "reply", origin)

    def _pick(self, answers: Sequence[T], position: int, what: str, origin: Origin) -> T:
        if position >= len(answers):
            raise NoSuchReply(f"{self._name} has no {what} {position + 1} for {origin.item_id}.")
        return answers[position]


def from_spec(name: Given, settings: Mapping[str, Given]) -> Engine:
    """The engine for `replay:PATH`."""
    if settings:
        raise UsageError(f"replay has no settings, but was given {', '.join(settings)}.")
    return ReplayEngine(name.base / Path(name.value).expanduser(), name.value)


def _required(origin: Origin | None) -> Origin:
    if origin is None:
        raise EngineError("replay answers by item id, so a test cannot call it directly.")
    return origin


def _text_scores(output: Output) -> list[TextScore]:
    return [
        TextScore(
            logprob,
            output.is_greedy[position] if output.is_greedy else False,
            output.scored_tokens,
            prompt_tokens=output.prompt_tokens,
            truncated=output.truncated,
        )
        for position, logprob in enumerate(output.logprobs or ())
    ]


def _tool_call(saved: Mapping[str, Any]) -> ToolCall:
    arguments = saved.get("arguments") if saved.get("unparsed") is None else saved["unparsed"]
    return parse_call(saved["name"], arguments, str(saved.get("id") or ""))
