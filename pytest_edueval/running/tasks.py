"""The benchmarks that options name, without a suite file, and the test that they share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pytest_edueval.benchmarks import _harness
from pytest_edueval.benchmarks._text import text
from pytest_edueval.core.benchmark import Benchmark
from pytest_edueval.core.items import Attempt, Item
from pytest_edueval.results.custom import Aggregator
from pytest_edueval.running.options import Options


def benchmarks_of(options: Options) -> list[Benchmark]:
    """Those of `tasks` and of `text`."""
    tasks = dict.fromkeys(options.tasks)
    found = [each for task in tasks for each in _harness.benchmarks_for(task.value, task.base)]
    return [*found, text(options.text)] if options.text else [*found]


def grade(benchmark: Benchmark, item: Item, attempt: Attempt, record: Callable[..., None]) -> None:
    """Record an item's scores and, if it is to be right or wrong, assert that it is right."""
    __tracebackhide__ = True
    if not benchmark.scores_itself:
        _harness.grade(benchmark, item, attempt, record)


def is_configured(name: str, options: Options) -> bool:
    """Whether the options could mean a benchmark of this name, in a run that collects them."""
    if options.text and name == "text":
        return True
    return any(task.value == name for task in options.tasks) or any(
        benchmark.name == name for benchmark in benchmarks_of(options)
    )


def task_files(benchmarks: Iterable[Benchmark]) -> tuple[str, ...]:
    """The users' own task files behind these benchmarks."""
    return tuple(map(str, _harness.task_files(benchmarks)))


def aggregator(files: Sequence[str], options: Options) -> Aggregator:
    """What computes a task's own aggregations. Only this command can name the files it loads."""
    named = (task.base / task.value for task in options.tasks if _harness.is_task_file(task.value))
    return _harness.aggregator([*map(Path, files), *named], options.data)
