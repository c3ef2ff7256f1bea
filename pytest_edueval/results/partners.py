"""Which item of the baseline each item of a run is compared with."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_edueval.core.records import Key
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.pairing import partners_by_digest
from pytest_edueval.results.setups import Change, Leeway
from pytest_edueval.results.tallies import TaskName

_Digests = Mapping[str, str | None]
"""Of each question of a task, by id."""


@dataclass(frozen=True)
class Partners:
    """By default an item's partner has the same key. This holds the exceptions that are allowed."""

    changes: Sequence[Change] = ()
    """The ways in which the two runs put their questions differently."""
    other_data: Collection[TaskName] = ()
    """The tasks that have other items in each run."""
    moved: Mapping[tuple[str, str, str], str] = field(default_factory=dict)
    """The baseline's id for each item that has another one there."""
    unshared: Mapping[TaskName, Collection[str]] = field(default_factory=dict)
    """The ids of the selected items that have no partner."""

    @property
    def other_samples(self) -> bool:
        """Whether the runs ask an item another number of times, so that only whole items pair."""
        return any(change.key == "samples" for change in self.changes)

    def of(self, key: Key) -> Key:
        """The partner's key in the baseline."""
        return key._replace(id=self.moved[key.item]) if key.item in self.moved else key

    def shares(self, key: Key) -> bool:
        """Whether the item should have a partner."""
        return key.id not in self.unshared.get(key.task_name, ())


def find_partners(
    saved: SavedRun,
    keys: Sequence[Key],
    changes: Sequence[Change],
    changed: Collection[TaskName],
    leeway: Leeway,
) -> Partners:
    """Pair the items of the benchmarks that may have other items. `changed` tasks have some."""
    tasks = {key.task_name for key in keys if leeway.allows(key.benchmark, "items")}
    held = _held_digests(saved) if tasks else {}
    moved: dict[tuple[str, str, str], str] = {}
    unshared = {}
    for task, digests in _selected_digests(keys, tasks, leeway).items():
        if task in changed:
            found = partners_by_digest(held[task], digests)
        else:
            found = {id_: id_ for id_ in digests if id_ in held[task]}
        unshared[task] = digests.keys() - found.keys()
        moved |= {(*task, new): old for new, old in found.items() if new != old}
    return Partners(changes, tasks.intersection(changed), moved, unshared)


def with_same_questions(
    saved: SavedRun, keys: Sequence[Key], tasks: Collection[TaskName], leeway: Leeway
) -> set[TaskName]:
    """Those of the tasks whose selected questions all have the same id in the baseline."""
    held = _held_digests(saved) if tasks else {}
    return {
        task
        for task, digests in _selected_digests(keys, tasks, leeway).items()
        if all(digest and digest == held[task].get(id_) for id_, digest in digests.items())
    }


def _selected_digests(
    keys: Sequence[Key], tasks: Collection[TaskName], leeway: Leeway
) -> Mapping[TaskName, _Digests]:
    digests: dict[TaskName, dict[str, str | None]] = defaultdict(dict)
    for key in keys:
        if key.task_name in tasks:
            digests[key.task_name][key.id] = leeway.digests.get(key.benchmark, {}).get(key.id)
    return digests


def _held_digests(saved: SavedRun) -> Mapping[TaskName, _Digests]:
    digests: dict[TaskName, dict[str, str | None]] = defaultdict(dict)
    for key in saved.skipped:
        digests[key.task_name][key.id] = None
    for key, line in saved.lines.items():
        digests[key.task_name][key.id] = line.get("digest")
    return digests
