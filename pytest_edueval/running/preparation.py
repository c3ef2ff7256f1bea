"""From collected tests to a manifest: all that can be checked and decided without a model."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pytest_edueval.core.capabilities import Capability
from pytest_edueval.core.engine import ModelInfo, describe
from pytest_edueval.core.errors import DataError, UsageError
from pytest_edueval.engines.replay import ReplayEngine
from pytest_edueval.results.lines import item_digest
from pytest_edueval.results.run import GATES_WAIVED, Manifest
from pytest_edueval.results.shards import Shard, differences, parse_shard
from pytest_edueval.running.config_file import find_project
from pytest_edueval.running.configuration import check_options
from pytest_edueval.running.models import NO_MODEL, Models, check_engine
from pytest_edueval.running.names import NameChecker
from pytest_edueval.running.options import Options
from pytest_edueval.running.references import give_references
from pytest_edueval.running.selection import keep_not_right, keep_replayable, keep_sample
from pytest_edueval.running.suites import ItemTest, Suite
from pytest_edueval.running.tasks import task_files

_UNFAIR = (
    "--lf and --stepwise choose no fair sample, so partial gates fail. Run the whole command "
    "again: finished answers are cached"
)


@dataclass(frozen=True, kw_only=True)
class Collected:
    """What the test runner found."""

    suites: Sequence[Suite]
    tests: Sequence[ItemTest]
    """Those that its own selection left, in the order in which they will run."""
    undeclared: Collection[str] = ()
    """The benchmarks of marked tests that were ruled out by name alone."""
    folders: Iterable[Path] = ()
    """Where the files of those tests lie."""
    engine_fixture: Literal["ours", "wraps ours", "own"] = "ours"
    follows_failures: bool = False
    """An earlier run's failures may have chosen the tests."""
    dry: bool = False
    """The tests are only listed or set up, so the model will not be asked."""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class PreparedRun:
    """A run that is ready to start. It is plain data, so that a worker can send it."""

    manifest: Manifest
    model: ModelInfo
    """If a fixture makes the engine, only a name, until the first item's result brings more."""
    judge: ModelInfo | None = None
    shard: Shard | None = None
    needs: tuple[Capability, ...] = ()
    concurrency: int | None = None
    """How many items the engine works on at once, if that is known yet."""
    task_files: tuple[str, ...] = ()
    """Users' task files, whose own functions may be needed to aggregate their metrics."""

    @property
    def whole(self) -> Manifest:
        """The manifest of all shards together."""
        return self.shard.whole if self.shard else self.manifest

    def with_baseline(self, path: str | None) -> "PreparedRun":
        """The same run, on a host where its baseline lies at this path."""
        if self.shard:
            return replace(
                self, shard=replace(self.shard, whole=replace(self.whole, baseline=path))
            )
        return replace(self, manifest=replace(self.manifest, baseline=path))

    def differences(self, other: "PreparedRun") -> str:
        """What keeps two processes from running this together, in words. Empty if nothing does."""
        if not self.model.same_as(other.model):
            return "its model"
        if self.judge and other.judge and not self.judge.same_as(other.judge):
            return "its judge"
        return differences(self.manifest, other.manifest)


def prepare(options: Options, collected: Collected, models: Models) -> PreparedRun:
    """Check a run, and decide which items it has. Raises `UsageError`, and loads no weights."""
    check_options(options)
    names = NameChecker(options, collected.suites, collected.undeclared)
    names.check_settings()
    names.check_selection()
    gates = names.gates()
    for test in collected.tests:
        if isinstance(test.problem, DataError):
            raise test.problem
    _check_project(options, collected.folders)

    tests, notes = _select(options, collected, models)
    needs = tuple(sorted({need for test in tests if not test.problem for need in test.task.needs}))
    if not collected.dry:
        _check_sandbox(options, tests)
    model, concurrency = _check_model(collected, models, needs)
    if not collected.dry:
        engine = models.engine if tests and collected.engine_fixture == "ours" else None
        give_references(tests, options.active_baseline, gates, engine)
    judge = None
    if not collected.dry and any(test.task.needs_judge for test in tests) and models.judge:
        models.judge.check()
        judge = describe(models.judge)

    unfair = bool(gates and tests) and collected.follows_failures
    if unfair and not options.require_complete:
        notes.append(_UNFAIR)
    if tests and options.gates and not options.judges_gates:
        notes.append(GATES_WAIVED)
    suites = _running(collected.suites, tests)
    notes += [note for suite in suites for note in suite.notes()]
    manifest = Manifest(
        outlines=tuple(suite.loaded_outline() for suite in suites),
        keys=tuple(test.case.key for test in tests),
        data={suite.outline.name: suite.fingerprints for suite in suites},
        gates=gates,
        require_complete=options.require_complete or unfair,
        seed=options.seed,
        limit=options.limit,
        notes=tuple(dict.fromkeys([*collected.notes, *notes, *models.notes])),
        unavailable=tuple(test.case.key for test in tests if test.problem),
        baseline=options.active_baseline,
        inconclusive_passes=options.inconclusive == "pass",
        risk=options.risk,
        allow=tuple(key.value for key in options.baseline_allow),
        # The merge of a shard may be given --baseline-allow, and has no data.
        digests=_digests(tests) if options.baseline_allow or options.shard else {},
    )
    shard = Shard(*parse_shard(options.shard), manifest) if options.shard else None
    own = shard.manifest() if shard else manifest
    files = task_files(suite.benchmark for suite in suites)
    return PreparedRun(own, model, judge, shard, needs, concurrency, files)


def _select(
    options: Options, collected: Collected, models: Models
) -> tuple[list[ItemTest], list[str]]:
    tests, notes = list(collected.tests), []
    if collected.engine_fixture == "own":
        if options.model:
            spec = options.model.value
            notes.append(
                f"warning: the project's edueval_engine fixture chose the model, not {spec!r}"
            )
    elif tests and isinstance(models.engine, ReplayEngine):
        tests, notes = keep_replayable(tests, models.engine)
    if options.rerun:
        tests = keep_not_right(tests, options.rerun, _running(collected.suites, tests))
    if options.limit and not options.adaptive:
        tests = keep_sample(tests, options.limit, options.seed)
    return tests, notes


def _running(suites: Sequence[Suite], tests: Sequence[ItemTest]) -> list[Suite]:
    names = {test.case.key.benchmark for test in tests}
    return [suite for suite in suites if suite.outline.name in names]


def _digests(tests: Sequence[ItemTest]) -> dict[str, dict[str, str]]:
    digests: dict[str, dict[str, str]] = {}
    for case in (test.case for test in tests if not test.problem):
        digests.setdefault(case.key.benchmark, {})[case.key.id] = item_digest(case.item)
    return digests


def _check_model(
    collected: Collected, models: Models, needs: Sequence[Capability]
) -> tuple[ModelInfo, int | None]:
    if collected.engine_fixture != "ours":
        return ModelInfo("edueval_engine"), None
    if not collected.tests or collected.dry:
        return ModelInfo("no items"), None
    if models.engine is None:
        raise UsageError(NO_MODEL)
    check_engine(models.engine, needs)
    return describe(models.engine), models.engine.concurrency


def _check_sandbox(options: Options, tests: Sequence[ItemTest]) -> None:
    unsafe = next((test for test in tests if test.task.needs_sandbox), None)
    if unsafe and not options.sandbox:
        raise UsageError(
            f"{unsafe.case.key.benchmark} runs the code that the model writes. Allow that with "
            "--edueval-sandbox=bubblewrap, or without any isolation, --edueval-sandbox=none."
        )


def _check_project(options: Options, folders: Iterable[Path]) -> None:
    """Refuse to run a project's suites from outside it, where its gates would not be found."""
    if options.config_named or options.no_gates:
        return
    applied = options.config_file.resolve() if options.config_file else None
    for folder in sorted(folders):
        found = find_project(folder)
        if found and found[1].get("gates") and found[0].resolve() != applied:
            raise UsageError(
                f"{found[0]} has gates, but is not the nearest to the working directory. "
                f"Pass --edueval-config={found[0]} to apply them, or --edueval-no-gates."
            )
