"""The models on a leaderboard, and whether two of them can be told apart."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pytest_edueval.core.outline import Scope, scopes_of
from pytest_edueval.core.records import Key, Record
from pytest_edueval.report.overview import about_of, labels_of
from pytest_edueval.results.differences import Difference, difference, pair_tallies
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.scores import ScopeScores, Tally, TaskName, score_scopes, tally_tasks


@dataclass(frozen=True)
class Entrant:
    """One run, or one model's runs of different benchmarks. `entrants_of` makes it."""

    name: str
    runs: Sequence[SavedRun]

    @cached_property
    def scopes(self) -> dict[str, Scope]:
        return scopes_of(outline for run in self.runs for outline in run.outlines)

    @cached_property
    def records(self) -> dict[Key, Record]:
        return {key: record for run in self.runs for key, record in run.records.items()}

    @cached_property
    def scores(self) -> dict[str, ScopeScores]:
        saved = {name: own for run in self.runs for name, own in run.scores.items()}
        if len(self.runs) == 1:
            return saved
        joint = score_scopes(self.scopes, self.records, self.records)
        return saved | {n: own for n, own in joint.items() if self.scopes[n].kind == "family"}

    @cached_property
    def tallies(self) -> Mapping[TaskName, Tally]:
        return tally_tasks(self.scopes, self.records, self.records)

    def tasks_of(self, benchmark: str) -> set[TaskName]:
        """Those that its score stands for, which for a plan's sample include some it never met."""
        ran = {task for task, tally in self.tallies.items() if tally.items and task[0] == benchmark}
        sampled = (run.data.get(benchmark, {}) for run in self.runs if _chose_items(run))
        return ran | {(benchmark, task) for loaded in sampled for task in loaded}

    @property
    def is_sample(self) -> bool:
        """Whether a limit or a plan chose its items, so that they stand for the others."""
        return any(run.results.get("limit") or _chose_items(run) for run in self.runs)

    @property
    def step(self) -> int | None:
        """The training step, if its runs saved one."""
        return about_of(self.runs[0]).step

    @cached_property
    def questions(self) -> dict[TaskName, set[tuple[Key, str | None]]]:
        """The items of each task, with a digest of what they asked."""
        found = defaultdict(set)
        for run in self.runs:
            for key, line in run.lines.items():
                found[key.task_name].add((key, line.get("digest")))
        return dict(found)


def entrants_of(runs: Sequence[SavedRun]) -> list[Entrant]:
    """Runs of one name and one model share a row, if no benchmark is in two of them."""
    by_name: dict[str, list[SavedRun]] = {}
    for run in runs:
        by_name.setdefault(run.name, []).append(run)
    entrants = []
    for name, own in by_name.items():
        if _complement_each_other(own):
            entrants.append(Entrant(name, own))
        else:
            entrants += [Entrant(*each) for each in zip(labels_of(own), zip(own), strict=True)]
    return entrants


def paired_difference(a: Entrant, b: Entrant, scope: str, metric: str) -> Difference | None:
    """None unless both answered the very same questions, chosen without regard to the answers."""
    own = b.scopes[scope]
    if any(map(_chose_items, (*a.runs, *b.runs))):
        return None
    if any(a.questions.get(task) != b.questions.get(task) for task in own.tasks):
        return None
    tallies = {task: b.tallies[task] for task in own.tasks if task in b.tallies}
    return difference(b.scopes, own, metric, pair_tallies(a.tallies, tallies))


def _chose_items(run: SavedRun) -> bool:
    return run.stopped_early or bool(run.bias)


def _complement_each_other(runs: Sequence[SavedRun]) -> bool:
    benchmarks = [outline.name for run in runs for outline in run.outlines]
    weights = {run.weights for run in runs if run.weights}
    disjoint = len(set(benchmarks)) == len(benchmarks)
    steps = {about_of(run).step for run in runs}
    return disjoint and len(weights) <= 1 and len(steps) == 1 and not any(map(_chose_items, runs))
