"""A group's scores, which lm-eval takes as means of its tasks' scores."""

from collections.abc import Iterator, Mapping, Sequence

from pytest_edueval.benchmarks._harness.definitions import Group, GroupScore
from pytest_edueval.benchmarks._harness.measures import Measures
from pytest_edueval.benchmarks._harness.names import metric_name
from pytest_edueval.core.metrics import Average


def group_averages(
    benchmark: str, groups: Sequence[Group], tasks: Mapping[str, Measures]
) -> list[Average]:
    """The scores of these groups that are not simply means over all their items.

    The first group is the benchmark itself.
    """
    return [
        average
        for place, group in enumerate(groups)
        for score in group.scores
        for average in _averages(benchmark, group, score, tasks, is_root=place == 0)
        if not _is_pooled(average, group, tasks)
    ]


def groups_of(task: str, groups: Sequence[Group]) -> tuple[str, ...]:
    """The groups within a benchmark that hold a task."""
    return tuple(dict.fromkeys(group.name for group in groups[1:] if task in group.tasks))


def _averages(
    benchmark: str, group: Group, score: GroupScore, tasks: Mapping[str, Measures], *, is_root: bool
) -> Iterator[Average]:
    listing = [
        task for task in group.tasks if any(each.key == score.key for each in tasks[task].measures)
    ]
    # A task's own code may give a metric that its file does not list.
    having = listing or group.tasks
    filters = dict.fromkeys(name for task in having for name in tasks[task].filters)
    several = len(filters) > 1
    for filter_name in filters if score.filters is None else score.filters:
        parts = tuple(
            (f"{benchmark}/{task}", tasks[task].name(score.key, filter_name))
            for task in having
            if filter_name in tasks[task].filters
        )
        if parts:
            scope = benchmark if is_root else f"{benchmark}/{group.name}"
            name = metric_name(score.key, filter_name if several else None)
            yield Average(scope, parts, name=name, by_size=score.by_size)


def _is_pooled(average: Average, group: Group, tasks: Mapping[str, Measures]) -> bool:
    """Whether it equals the mean over the group's items, which every scope has anyway."""
    metrics = [
        metric
        for task in dict.fromkeys(group.tasks)
        for metric in tasks[task].metrics
        if metric.name == average.name
    ]
    plain = all(m.aggregate == "mean" and not (m.weight or m.optional) for m in metrics)
    same_parts = [name for _, name in average.parts] == [metric.name for metric in metrics]
    return average.by_size and plain and same_parts
