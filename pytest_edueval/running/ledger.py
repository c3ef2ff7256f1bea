"""Gathering items' results into a run, saving it, and judging its gates.

The invariant: a gate passes only if each item in its scope was answered by the named model, and
judged by an assertion that really ran. Three rules hold it.

1. An item counts only through a result of its own. One without any is unfinished, and it fails
   every gate over it, as an error does.
2. A result carries a `Doubt` for each way in which the invariant may not hold for it. A gate over
   such an item fails, or where users may have reasons, says so and fails under `require_complete`.
3. Every process that gives results must name the same model.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.errors import EduevalError
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.engines.cache.folders import remove
from pytest_edueval.report.publishing import publish, publish_start
from pytest_edueval.report.text import counted
from pytest_edueval.results.gates import GateResult
from pytest_edueval.results.plan import Plan, Rerun
from pytest_edueval.results.run import Results, Run, Status
from pytest_edueval.results.saved import RunWriter, new_run_folder
from pytest_edueval.results.scores import TaskName
from pytest_edueval.results.shards import write_shard
from pytest_edueval.running.item_results import Doubt, EngineUpdate, ItemResult
from pytest_edueval.running.options import Options
from pytest_edueval.running.preparation import PreparedRun
from pytest_edueval.running.tasks import aggregator
from pytest_edueval.running.verdict import Verdict, exit_status

_DOUBTS = {
    Doubt.OPTIMIZED: "{} ran under python -O or PYTHONOPTIMIZE, which strips assertions",
    Doubt.NO_ATTEMPT: "{} passed a test that took neither the model's attempt nor its engine",
    Doubt.SKIPPED_ON_ANSWER: "{} skipped because of what the model answered, or failed to",
    Doubt.NOT_ASKED: "{} passed although solve never asked the model",
    Doubt.OLD_ANSWER: "{} used old answers of an unfinished run, whose weights may be others",
}
_TOLERATED = {Doubt.NOT_ASKED, Doubt.OLD_ANSWER}
_RESUMED = (
    "this resumed an unfinished run. If the server has other weights now, "
    "pass --edueval-no-cache, or name them with --edueval-model-arg revision=NAME"
)


class Ledger:
    """The record of one run. There is one: in a plain run, in xdist's controller, or in a merge.

    Its driver calls `open`, then `next_round` and `add` until a round is empty or there is a
    `stop_reason`, and then, whatever happened, `finish`.
    """

    def __init__(self, options: Options, prepared: PreparedRun) -> None:
        """Raises `UsageError` if the gates could not be judged."""
        name = options.name or prepared.model.spec
        self.run = Run(name, prepared.manifest, prepared.model, prepared.judge)
        self.run.aggregator = aggregator(prepared.task_files, options)
        self.run.check()
        if prepared.manifest.keys:
            self.run.plan = _choose_plan(options, self.run)
        self.solved = 0
        """How many attempts have ended, whether or not their tests have run."""
        self.cached = 0
        """How many answers came from earlier runs."""
        self.stop_reason: str | None = None
        """Why the run cannot go on, if it cannot."""
        self.doubts: Counter[tuple[TaskName, Doubt]] = Counter()
        self._options = options
        self._shard = prepared.shard
        self._writer: RunWriter | None = None
        self._saved = True
        self._computed_tokens = 0
        self._answering_model: ModelInfo | None = None
        self._notes: dict[str, None] = {}
        self._resume_folders: set[str] = set()

    def open(self) -> None:
        """Start saving the run. Raises `UsageError` if its folder holds a different one."""
        folder = self._choose_folder()
        if folder is None:
            return
        self._writer = RunWriter(folder, self._content(self.run.results()))
        shard, page = self._shard, self._options.html
        if shard:
            self._save(lambda writer: write_shard(shard, writer.folder))
        if page:
            self._save(lambda _: publish_start(page))

    def next_round(self) -> Sequence[Key]:
        """The items to run next, once all earlier ones have their results. None ends the run."""
        return self.run.next_round()

    def add(self, result: ItemResult) -> bool:
        """Count and save an item's result. Returns False, and keeps the first, if it has one."""
        self._update(result.engine)
        key, line = result.key, result.line
        if key in self.run.records or key in self.run.skipped:
            return False
        for doubt in result.doubts:
            self.doubts[key.task_name, doubt] += 1
        if line is None:
            self.run.skipped.add(key)
            if result.skip_reason:
                self.run.skip_reasons[result.skip_reason] += 1
        else:
            self.run.add(line)
            self._save(lambda writer: writer.add(line))
        return True

    @property
    def nothing_to_resume(self) -> bool:
        """Whether every item that the plan gave has its answer."""
        return self.run.ended and not (self.stop_reason or self._errors() or self._lost())

    def finish(
        self, status: Status, failed_tests: int = 0, extra: Mapping[str, Any] | None = None
    ) -> Verdict:
        """Judge the gates, save the run, and write its reports.

        Args:
            status: "finished" if the driver ran all that it was given.
            failed_tests: How many tests failed, apart from the gates.
            extra: More keys for `results.json`.
        """
        run = self.run
        if self.stop_reason:
            status = "interrupted"
        run.status = "stopped" if status == "finished" and not run.ended else status
        results = run.results()
        gates = tuple(map(self._with_doubts, results.gates))
        results = replace(results, gates=gates, notes=(*results.notes, *self._closing_notes()))
        verdict = self._verdict(results, failed_tests)
        ending = {"exit_code": exit_status(verdict), "problems": list(verdict.problems)}
        if self._shard:
            ending["failed_tests"] = failed_tests
        content = {**self._content(results), **ending, **(extra or {})}
        self._save(lambda writer: writer.finish(content))
        if run.status == "finished" and self.nothing_to_resume:
            for folder in self._resume_folders:
                remove(Path(folder))
        if self._saved:
            page, baseline = self._options.html, run.manifest.baseline
            self._save(lambda writer: publish(writer.folder, page, baseline))
        return verdict if self._saved else self._verdict(results, failed_tests)

    def _update(self, update: EngineUpdate) -> None:
        self.solved += update.solved
        self.cached += update.cached
        self._computed_tokens += update.computed_tokens
        self._notes.update(dict.fromkeys(update.notes))
        self._resume_folders.update(update.resume_folders)
        if update.fatal:
            self._stop("stopping, since the model cannot be used")
        if update.model:
            if self._answering_model and not self._answering_model.same_as(update.model):
                self._stop("stopping, since two workers have different models")
            self.run.model = self._answering_model = update.model

    def _stop(self, reason: str) -> None:
        self.stop_reason = self.stop_reason or reason

    def _with_doubts(self, result: GateResult) -> GateResult:
        if not self.doubts:
            return result
        run = self.run
        scope = next(run.scopes.get(g.scope) for g in run.gates if g.text == result.gate)
        found: Counter[Doubt] = Counter()
        for (task, doubt), count in self.doubts.items():
            if scope and task in scope.tasks:
                found[doubt] += count
        fails = found.keys() - (set() if run.manifest.require_complete else _TOLERATED)
        reason = "; ".join([result.reason, *_sentences(found)])
        return replace(result, verdict="failed" if fails else result.verdict, reason=reason)

    def _closing_notes(self) -> Iterator[str]:
        yield from self._notes
        found: Counter[Doubt] = Counter()
        for (_, doubt), count in self.doubts.items():
            found[doubt] += count
        if found.pop(Doubt.OLD_ANSWER, 0):
            yield _RESUMED
        if not self.run.gates:
            yield from (f"warning: {sentence}" for sentence in _sentences(found))

    def _verdict(self, results: Results, failed_tests: int) -> Verdict:
        run, problems = self.run, []
        if self.stop_reason:
            problems.append(self.stop_reason)
        elif run.status != "finished":
            problems.append("the run did not finish")
        elif lost := self._lost():
            problems.append(f"there is no record of {counted(lost, 'item')}")
        errors = self._errors()
        if errors:
            problems.append(f"{counted(errors, 'item')} ended in an error")
        if failed_tests > errors:
            problems.append(f"{counted(failed_tests - errors, 'test')} failed")
        passes = run.manifest.inconclusive_passes
        failed = (each for each in results.gates if each.fails_run(inconclusive_passes=passes))
        return Verdict(
            status=run.status,
            results=results,
            failed_gates=tuple(each.gate for each in failed),
            problems=tuple(problems),
            folder=self._writer.folder if self._writer and self._saved else None,
            is_shard=self._shard is not None,
        )

    def _errors(self) -> int:
        return sum(record.outcome is Outcome.ERROR for record in self.run.records.values())

    def _lost(self) -> int:
        return len(self.run.given - self.run.records.keys() - self.run.skipped)

    def _choose_folder(self) -> Path | None:
        options = self._options
        if not (self.run.manifest.keys or self._shard):
            # An ordinary test run must not trip over a configured folder.
            return options.out if "out" in options.typed else None
        return options.out or new_run_folder(options.root, self.run.name)

    def _content(self, results: Results) -> dict[str, Any]:
        content = self.run.to_json(results) | {"cached": self.cached, "step": self._options.step}
        if self._computed_tokens:
            content["computed_tokens"] = self._computed_tokens
        if self.doubts:
            rows = sorted(self.doubts.items())
            content["doubts"] = [[*task, doubt.value, count] for (task, doubt), count in rows]
        if self._shard:
            content["shard"] = str(self._shard)
        return content

    def _save(self, write: Callable[[RunWriter], None]) -> None:
        try:
            if self._writer:
                write(self._writer)
        except EduevalError as error:
            if self._saved:
                self.stop_reason = str(error)
            self._saved = False


def _sentences(doubts: Mapping[Doubt, int]) -> list[str]:
    return [_DOUBTS[doubt].format(counted(count, "item")) for doubt, count in doubts.items()]


def _choose_plan(options: Options, run: Run) -> Plan:
    # These need NumPy, which a full run can do without.
    if options.adaptive:
        from pytest_edueval.adaptive.plan import AdaptivePlan

        return AdaptivePlan(
            run,
            budget=options.limit,
            strategy=options.strategy,
            bank=options.bank,
            precision=options.precision,
        )
    if options.early_stop and run.manifest.gates:
        from pytest_edueval.results.early_stop import EarlyStop

        return EarlyStop(run)
    return Rerun(run.candidates) if options.rerun else run.plan
