"""A benchmark as one test function evaluates it, and what loading its tasks has found."""

import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_edueval.core.benchmark import Benchmark, check_unique_ids, data_fingerprint, load_items
from pytest_edueval.core.errors import DataWarning, some
from pytest_edueval.core.items import Item
from pytest_edueval.core.outline import Outline, Task


@dataclass
class Suite:
    nodeid: str
    benchmark: Benchmark
    outline: Outline
    """As declared. `loaded_outline` adds what the data says."""
    published: int | None = None
    """How many items a built-in benchmark has, whatever the data folder holds."""
    fingerprints: dict[str, str] = field(default_factory=dict)
    _items: dict[str, list[Item]] = field(default_factory=dict)
    _left_out: dict[str, str] = field(default_factory=dict)
    _warnings: dict[str, None] = field(default_factory=dict)

    def load(self, task: Task, data: Path | None) -> list[Item]:
        """The task's items, but for those that are left out."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            items = load_items(self.benchmark, task.name, data)
        for each in caught:
            if issubclass(each.category, DataWarning):
                self._warnings[str(each.message).rstrip(".")] = None
            else:
                warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        self._left_out |= {item.id: item.left_out for item in items if item.left_out}
        kept = self._items[task.name] = [item for item in items if not item.left_out]
        self.fingerprints[task.name] = data_fingerprint(kept)
        return kept

    def check_ids(self) -> None:
        check_unique_ids(self.outline.name, (i for items in self._items.values() for i in items))

    @property
    def fully_loaded(self) -> bool:
        return all(task.name in self._items or task.size == 0 for task in self.outline.tasks)

    @property
    def empty_tasks(self) -> set[tuple[str, str]]:
        """Those that were loaded, and gave no items."""
        return {(self.outline.name, task) for task, items in self._items.items() if not items}

    def loaded_outline(self) -> Outline:
        values: dict[str, set[str]] = defaultdict(set)
        for item in (item for items in self._items.values() for item in items if item.facets):
            for facet, value in item.facet_values():
                values[facet].add(value)
        # A file that has lost rows is a part of its task, and gates should say so.
        tasks = [
            replace(task, size=max(len(self._items[task.name]), task.size or 0))
            if task.name in self._items
            else task
            for task in self.outline.tasks
        ]
        facets = {facet: tuple(sorted(values[facet])) for facet in self.outline.facets}
        return replace(self.outline, tasks=tuple(tasks), facets=facets, left_out=self._left_out)

    def notes(self) -> list[str]:
        outline, notes = self.outline, list(self._warnings)
        if self.published and (size := outline.size) is not None and size < self.published:
            notes.append(
                f"the data folder has only {size:,} of {outline.name}'s {self.published:,} items"
            )
        odd = [
            f"{outline.task_scope(task.name)} has {len(self._items[task.name]):,} of {task.size:,}"
            for task in outline.tasks
            if task.name in self._items and task.size not in (None, len(self._items[task.name]))
        ]
        if odd:
            notes.append(f"the data has not the expected rows: {some(odd)}")
        if self._left_out:
            reasons = Counter(self._left_out.values())
            named = (
                f"{some([i for i, why in self._left_out.items() if why == reason])} ({reason})"
                for reason in reasons
            )
            notes.append(f"left out of {outline.name}: {'; '.join(named)}")
        if outline.settings.get("samples", 1) > 1 and outline.settings.get("temperature") == 0:
            notes.append(f"{outline.name} takes its samples at temperature 0, where they agree")
        return notes
