"""What is left after pytest's own deselection: cut to what can be replayed, and to the limit."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import DataError, UsageError
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.core.sampling import sample_items
from pytest_edueval.engines.replay import ReplayEngine
from pytest_edueval.plugin.collection import TEST
from pytest_edueval.plugin.suite import Suite
from pytest_edueval.results.loading import load_run


@dataclass
class Selection:
    config: pytest.Config
    items: list[pytest.Item]
    """pytest's own list, which is changed in place."""
    notes: list[str] = field(default_factory=list)

    @property
    def nodes(self) -> list[pytest.Item]:
        return [node for node in self.items if TEST in node.stash]

    @property
    def keys(self) -> list[Key]:
        return [node.stash[TEST].case.key for node in self.nodes]

    @property
    def follows_failures(self) -> bool:
        """Whether an earlier run's failures may have chosen the items."""
        switches = ("lf", "stepwise", "stepwise_skip")
        return bool(self.nodes) and any(self.config.getoption(name, False) for name in switches)

    def refuse_bad_data(self) -> None:
        for node in self.nodes:
            if isinstance(problem := node.stash[TEST].problem, DataError):
                raise problem

    def keep_replayable(self, engine: Engine | None) -> None:
        if not isinstance(engine, ReplayEngine) or not (keys := self._loaded_keys()):
            return
        cases = (node.stash[TEST].case for node in self.nodes)
        held = {case.key for case in cases if engine.holds(case.key, case.item.question)}
        if not held:
            raise UsageError(
                f"{engine.spec} holds none of the {len(keys):,} selected items, "
                f"whose ids look like {keys[0].id!r}."
            )
        if lacking := len(set(keys) - held):
            self.notes.append(
                f"{engine.spec} lacks {lacking:,} of the {len(keys):,} selected items"
            )
        # Data is not missed for a benchmark that the file could not have answered.
        named = engine.benchmarks
        self.keep(held | {key for key in self.unavailable if not named or key.benchmark in named})

    def keep_sample(self, limit: int | None, seed: int) -> None:
        if limit:
            self.keep({*sample_items(self._loaded_keys(), limit, seed), *self.unavailable})

    def keep_not_right(self, earlier: Path | None, suites: Iterable[Suite]) -> None:
        if earlier is None:
            return
        saved = load_run(earlier)
        for suite in self.running(suites):
            before = saved.data.get(suite.outline.name, {})
            for task, now in suite.fingerprints.items():
                if before.get(task, now) != now:
                    scope = suite.outline.task_scope(task)
                    raise UsageError(
                        f"the data of {scope}, or its examples, changed since {earlier}, so ids "
                        "may mean other items now."
                    )
        records = saved.records
        if not (shared := [records[key] for key in self._loaded_keys() if key in records]):
            raise UsageError(f"{earlier} holds none of the selected items.")
        fine = (Outcome.RIGHT, Outcome.SCORED)
        self.keep({*(each.key for each in shared if each.outcome not in fine), *self.unavailable})

    def running(self, suites: Iterable[Suite]) -> list[Suite]:
        """Those that have selected items."""
        names = {key.benchmark for key in self.keys}
        return [suite for suite in suites if suite.outline.name in names]

    @property
    def unavailable(self) -> list[Key]:
        tests = (node.stash[TEST] for node in self.nodes)
        return [test.case.key for test in tests if test.problem]

    def _loaded_keys(self) -> list[Key]:
        tests = (node.stash[TEST] for node in self.nodes)
        return [test.case.key for test in tests if test.problem is None]

    def keep(self, keys: set[Key]) -> None:
        kept: list[pytest.Item] = []
        dropped: list[pytest.Item] = []
        for node in self.items:
            test = node.stash.get(TEST, None)
            stays = test is None or test.case.key in keys
            (kept if stays else dropped).append(node)
        if dropped:
            self.config.hook.pytest_deselected(items=dropped)
            self.items[:] = kept
