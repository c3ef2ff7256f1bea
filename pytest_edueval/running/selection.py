"""Narrowing the collected tests. Each function keeps their order, and any stand-in for a task."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.core.sampling import sample_items
from pytest_edueval.engines.replay import ReplayEngine
from pytest_edueval.results.loading import load_run
from pytest_edueval.running.suites import ItemTest, Suite


def keep_replayable(
    tests: Sequence[ItemTest], engine: ReplayEngine
) -> tuple[list[ItemTest], list[str]]:
    """The tests that a replayed file can answer, and a note if it lacks any."""
    cases = [test.case for test in tests if not test.problem]
    if not cases:
        return list(tests), []
    held = {case.key for case in cases if engine.holds(case.key, case.item.question)}
    if not held:
        raise UsageError(
            f"{engine.spec} holds none of the {len(cases):,} selected items, "
            f"whose ids look like {cases[0].key.id!r}."
        )
    lacking = len(cases) - len(held)
    note = f"{engine.spec} lacks {lacking:,} of the {len(cases):,} selected items"
    # Data is not missed for a benchmark that the file could not have answered.
    named = engine.benchmarks
    kept = [test for test in _keep(tests, held) if not test.problem or _is_among(test, named)]
    return kept, [note] if lacking else []


def keep_sample(tests: Sequence[ItemTest], limit: int, seed: int) -> list[ItemTest]:
    """A seeded sample of at most `limit` items of each benchmark."""
    return _keep(tests, sample_items(_loaded_keys(tests), limit, seed))


def keep_not_right(
    tests: Sequence[ItemTest], earlier: Path, suites: Iterable[Suite]
) -> list[ItemTest]:
    """The tests whose items were neither right nor scored in an earlier run."""
    saved = load_run(earlier)
    for suite in suites:
        before = saved.data.get(suite.outline.name, {})
        for task, now in suite.fingerprints.items():
            if before.get(task, now) != now:
                raise UsageError(
                    f"the data of {suite.outline.task_scope(task)}, or its examples, changed "
                    f"since {earlier}, so ids may mean other items now."
                )
    shared = [saved.records[key] for key in _loaded_keys(tests) if key in saved.records]
    if not shared:
        raise UsageError(f"{earlier} holds none of the selected items.")
    fine = (Outcome.RIGHT, Outcome.SCORED)
    return _keep(tests, {record.key for record in shared if record.outcome not in fine})


def _is_among(test: ItemTest, benchmarks: Collection[str]) -> bool:
    return not benchmarks or test.case.key.benchmark in benchmarks


def _loaded_keys(tests: Sequence[ItemTest]) -> list[Key]:
    return [test.case.key for test in tests if not test.problem]


def _keep(tests: Sequence[ItemTest], keys: Collection[Key]) -> list[ItemTest]:
    return [test for test in tests if test.problem or test.case.key in keys]
