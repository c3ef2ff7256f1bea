"""A task whose data and code are loaded: its documents, its metrics, and how it scores."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_edueval.benchmarks._harness import sandboxing
from pytest_edueval.benchmarks._harness.building import (
    build_task,
    loading,
    seeded,
    without_code_eval,
)
from pytest_edueval.benchmarks._harness.code_eval import CODE_EVAL
from pytest_edueval.benchmarks._harness.definitions import Config, Member
from pytest_edueval.benchmarks._harness.evaluating import Answered, Values, evaluate
from pytest_edueval.benchmarks._harness.generation import (
    generates,
    generation_kwargs,
    unsupported_generation,
)
from pytest_edueval.benchmarks._harness.index import quietly
from pytest_edueval.benchmarks._harness.measures import (
    Measure,
    Measures,
    aggregation_name,
    declared_measures,
)
from pytest_edueval.benchmarks._harness.prompting import Document, Prompting, build_documents
from pytest_edueval.benchmarks._harness.sources import scoring_sources
from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.core.sandbox import Sandbox

_MOST_TRIALS = 8
_MEDIA = "images or audio"
_CODE_IN_AGGREGATION = "an aggregation that may run the model's code outside the sandbox"


def unsupported(member: Member) -> str | None:
    """What the task's file asks for that we cannot do, if anything."""
    config = member.config
    if config.get("doc_to_image") or config.get("doc_to_audio"):
        return _MEDIA
    if str(config.get("class")).endswith("MultiModal"):
        return _MEDIA
    if sandboxing.declares_code(member) and _has_custom_aggregation(declared_measures(config)):
        return _CODE_IN_AGGREGATION
    return unsupported_generation(generation_kwargs(config)) if generates(config) else None


class LoadedTask:
    """lm-eval's task object, with what a run needs to know of it.

    `Harness.load` makes it, and each of the task's items keeps it. A task that runs code is
    scored by `evaluate_in` while its item is solved. Any other is scored by `evaluate`, in the
    test, since some metrics work on the main thread alone.
    """

    def __init__(
        self, member: Member, data: Path | None, prompting: Prompting, metadata: Config | None
    ) -> None:
        self.name = member.name
        with loading(member):
            self._refuse(unsupported(member))
            self.task = build_task(member, data, metadata)
            self._refuse(_MEDIA if getattr(self.task, "MULTIMODAL", False) else None)
            self.documents = build_documents(self.task, self.name, prompting)
            functions = sandboxing.scoring_functions(self.task)
            self.runs_code = (
                sandboxing.declares_code(member)
                or getattr(self.task, "UNSAFE_CODE", False)
                or any(map(sandboxing.holds_code_eval, functions))
            )
            self._only_code_eval = sandboxing.uses_only_code_eval(self.task, member.config)
            self.measures = self._find_measures(member)
        if self.runs_code and _has_custom_aggregation(self.measures):
            self._refuse(_CODE_IN_AGGREGATION)
        config = self.task.config
        classes = [type(self.task)] if "class" in member.config else []
        self.scoring_fingerprint = fingerprint(
            [config.metric_list, config.filter_list, config.repeats],
            scoring_sources([*functions, *classes]),
        )

    def evaluate(self, document: Document, answered: Sequence[Answered]) -> Values:
        """The task's own values for a document, the same in every run."""
        if detector := sys.modules.get("langdetect"):
            detector.DetectorFactory.seed = 0  # IFEval guesses a reply's language by sampling
        with seeded(document.number), without_code_eval(), quietly():
            return evaluate(self.task, document.row, answered)

    async def evaluate_in(
        self, sandbox: Sandbox, document: Document, answered: Sequence[Answered]
    ) -> Values:
        """The same, for a task that runs the model's code."""
        if self._only_code_eval:
            return await sandboxing.evaluate_programs(self.task, document.row, answered, sandbox)
        values = await sandboxing.evaluate_inside(self.task, document.row, answered, sandbox)
        if values is not None:
            return values
        # The code never returned, which is a wrong answer. It lacks any metric that has no worst.
        zeros = {measure.key: 0.0 for measure in self.measures.measures if measure.is_worst_at_zero}
        return dict.fromkeys(self.measures.filters, zeros)

    def _refuse(self, need: str | None) -> None:
        if need:
            raise UsageError(
                f"{self.name} needs {need}, which pytest-edueval does not support. Run it with "
                "lm-eval, and bring in its log with `edueval import`."
            )

    def _find_measures(self, member: Member) -> Measures:
        """The metrics that the task really gives, as found by scoring made-up responses."""
        declared = declared_measures(member.config)
        trials = self._trials()
        given = dict.fromkeys(key for values in trials for own in values.values() for key in own)
        # Read after the trials, which may add to them.
        aggregations = {str(key): each for key, each in self.task.aggregation().items()}
        directions = {str(key): each for key, each in self.task.higher_is_better().items()}
        listed = {measure.key: measure for measure in declared.measures}
        if "class" in member.config:
            listed = {key: Measure(key) for key in aggregations}
        has_own_code = "class" in member.config or callable(self.task.config.process_results)
        keys = given if given and not has_own_code else listed | given
        measures = []
        for key in keys:
            measure = listed.get(key) or Measure(key)
            if key in aggregations:
                measure = replace(measure, aggregation=aggregation_name(aggregations[key]))
            measures.append(replace(measure, higher_is_better=directions.get(key) is not False))
        filters = tuple(trials[0]) if trials else declared.filters
        found = Measures(tuple(measures), filters, declared.repeats).with_examples(trials)
        if not has_own_code:
            return found
        # Its code may leave any metric out for a document. Early stop needs one that it does not.
        steady = found.deciding[:1] if given.keys() >= listed.keys() else ()
        required = {measure.key for name, measure in found.named() if name in steady}
        # A withheld reply or an ended program lacks these, which must then fail their gates.
        required |= {
            each.key
            for each in found.measures
            if (not each.is_worst_at_zero if self.runs_code else not each.higher_is_better)
            and all(each.key in own for values in trials for own in values.values())
        }
        loosened = (replace(each, optional=each.key not in required) for each in found.measures)
        return replace(found, measures=tuple(loosened))

    def _trials(self) -> list[Values]:
        if not self.documents or (self.runs_code and not self._only_code_eval):
            return []
        document, trials = self.documents[0], []
        for answered in _made_up_responses(document):
            try:
                with CODE_EVAL.judged_by(lambda source, seconds: False):
                    trials.append(self.evaluate(document, answered))
            except ImportError:
                raise
            except Exception:  # if real responses fail too, their items will say why
                continue
        return trials


def _made_up_responses(document: Document) -> Iterator[list[Answered]]:
    """The right reply, an empty one and a wordy one. Or each option in turn as the likeliest."""
    target = document.target
    right = str(target[0] if isinstance(target, list) and target else target)
    replies = [right, "", f"{right} and a few other words"]
    requests = document.requests
    for trial in range(max(len(replies), min(len(requests), _MOST_TRIALS))):
        answered = []
        for place, request in enumerate(requests):
            response: Any = -1.5 if place == trial else -3.5 - place
            if request.generates:
                response = replies[trial % len(replies)]
            elif request.kind == "loglikelihood":
                response = (response, place == trial)
            answered.append(Answered(request.kind, [response] * request.repeats))
        yield answered


def _has_custom_aggregation(measures: Measures) -> bool:
    return any(measure.aggregate == "custom" for measure in measures.measures)
