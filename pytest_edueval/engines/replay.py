"""An engine that answers by item id, from a saved run or a file of outputs."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import EngineError, NoSuchReply, UsageError
from pytest_edueval.core.records import Key
from pytest_edueval.core.replies import split_reply
from pytest_edueval.core.requests import (
    GenerateRequest,
    OptionScores,
    OptionsRequest,
    Origin,
    Reply,
)
from pytest_edueval.core.settings import Given
from pytest_edueval.data.digests import digest_files
from pytest_edueval.data.paths import missing_path
from pytest_edueval.formats.outputs import Output, Outputs
from pytest_edueval.formats.replayable import output_files, read_outputs


class ReplayEngine(Engine):
    concurrency = 256

    def __init__(self, path: Path, name: str) -> None:
        self._path = path
        self._name = name

    @property
    def spec(self) -> str:
        return f"replay:{self._name}"

    @property
    def name(self) -> str:
        return self._outputs.model or self._path.name

    @cached_property
    def _outputs(self) -> Outputs:
        if not self._path.exists():
            raise UsageError(f"cannot replay: {missing_path(self._path)}")
        return read_outputs(self._path)

    def check(self) -> None:
        if not self._outputs.turns:
            raise UsageError(f"cannot replay {self._path}: it holds no outputs.")

    def fingerprint(self) -> str:
        return digest_files(output_files(self._path))

    @property
    def benchmarks(self) -> set[str]:
        """Those that the file names, if it names any."""
        return {benchmark for benchmark, _, _ in self._outputs.turns if benchmark}

    def holds(self, key: Key, question: str) -> bool:
        if asked := self._outputs.questions.get((key.benchmark, key.id, key.sample)):
            ours, theirs = "".join(question.split()), "".join(asked.split())
            return ours in theirs or theirs in ours
        return self._turns(Origin(key.benchmark, key.id, key.sample)) is not None

    async def generate(self, request: GenerateRequest) -> Reply:
        output = self._output(request.origin)
        prompt = request.prompt
        if output.options not in (prompt if isinstance(prompt, str) else prompt[-1].content):
            raise EngineError(
                f"{self._name} answers other options than this item shows. Use the seed, retries "
                "and data that made it, or its task file: --edueval-set BENCHMARK.tasks=FILE."
            )
        split = split_reply(output.text, request.sampling.stop)
        return Reply(
            split.text,
            reasoning=output.reasoning or split.reasoning,
            cut_off=output.cut_off and not split.stopped,
        )

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        output = self._output(request.origin)
        return OptionScores(output.logprobs, text=output.text)

    def _turns(self, origin: Origin) -> tuple[Output, ...] | None:
        held = (origin.judging and self._outputs.judgements) or self._outputs.turns
        named = held.get((origin.benchmark, origin.item_id, origin.sample))
        return held.get((None, origin.item_id, origin.sample)) if named is None else named

    def _output(self, origin: Origin | None) -> Output:
        if origin is None:
            raise EngineError("replay answers by item id, so a test cannot call it directly.")
        turns = self._turns(origin) or ()
        if origin.turn >= len(turns):
            raise NoSuchReply(f"{self._name} has no reply {origin.turn + 1} for {origin.item_id}.")
        output = turns[origin.turn]
        if output.error:
            raise EngineError(f"this item was an error in the replayed run: {output.error}")
        return output


def from_spec(name: Given, settings: Mapping[str, Given]) -> Engine:
    if settings:
        raise UsageError(f"replay has no settings, but was given {', '.join(settings)}.")
    return ReplayEngine(name.base / Path(name.value).expanduser(), name.value)
