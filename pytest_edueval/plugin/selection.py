"""What is left after pytest's own deselection: cut to what can be replayed, and to the limit."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import pytest

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import DataError, UsageError
from pytest_edueval.core.outline import Outline
from pytest_edueval.core.records import Key
from pytest_edueval.core.sampling import sample_items
from pytest_edueval.engines.replay import ReplayEngine
from pytest_edueval.plugin.collection import TEST, Suite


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

    def refuse_bad_data(self) -> None:
        for node in self.nodes:
            if isinstance(problem := node.stash[TEST].problem, DataError):
                raise problem

    def keep_replayable(self, engine: Engine | None) -> None:
        if not isinstance(engine, ReplayEngine) or not (keys := self._loaded_keys()):
            return
        held = {key for key in keys if engine.holds(key.benchmark, key.id, key.sample)}
        if not held:
            raise UsageError(
                f"{engine.spec} holds none of the {len(keys):,} selected items, "
                f"whose ids look like {keys[0].id!r}."
            )
        if lacking := len(keys) - len(held):
            self.notes.append(
                f"{engine.spec} lacks {lacking:,} of the {len(keys):,} selected items"
            )
            self._keep(held)

    def keep_sample(self, limit: int | None, seed: int) -> None:
        if limit:
            self._keep(sample_items(self._loaded_keys(), limit, seed))

    def outlines(self, suites: Iterable[Suite]) -> tuple[Outline, ...]:
        """The benchmarks that have selected items, with the sizes that loading found."""
        running = {key.benchmark for key in self.keys}
        return tuple(self._sized(suite) for suite in suites if suite.outline.name in running)

    def _sized(self, suite: Suite) -> Outline:
        tasks, odd = [], []
        for task in suite.outline.tasks:
            found = suite.sizes.get(task.name)
            if found is not None and task.size not in (None, found):
                odd.append(f"{suite.outline.task_scope(task.name)} has {found:,} of {task.size:,}")
            # A file that has lost rows is a part of its task, and gates should say so.
            tasks.append(task if found is None else replace(task, size=max(found, task.size or 0)))
        if odd:
            more = f", and {len(odd) - 3} more tasks differ" if len(odd) > 3 else ""
            self.notes.append(f"the data has not the expected rows: {', '.join(odd[:3])}{more}")
        return replace(suite.outline, tasks=tuple(tasks))

    def _loaded_keys(self) -> list[Key]:
        tests = (node.stash[TEST] for node in self.nodes)
        return [test.case.key for test in tests if test.problem is None]

    def _keep(self, keys: set[Key]) -> None:
        kept: list[pytest.Item] = []
        dropped: list[pytest.Item] = []
        for node in self.items:
            test = node.stash.get(TEST, None)
            stays = test is None or test.problem is not None or test.case.key in keys
            (kept if stays else dropped).append(node)
        if dropped:
            self.config.hook.pytest_deselected(items=dropped)
            self.items[:] = kept
