"""`edueval fetch`: download benchmarks ahead of a run, and check them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_edueval.benchmarks import _harness, built_in
from pytest_edueval.core.benchmark import load_items, outline_of
from pytest_edueval.core.errors import unknown
from pytest_edueval.core.given import Given
from pytest_edueval.core.outline import Scope, find_scopes, scopes_of
from pytest_edueval.data.downloads import home
from pytest_edueval.running.configuration import load_options


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("fetch", help="download benchmark data now, for runs without a network")
    parser.add_argument(
        "scopes",
        nargs="*",
        metavar="SCOPE",
        help="or an lm-eval task; default: every built-in benchmark, and the project's tasks",
    )
    parser.add_argument("--tasks", action="store_true", help="fetch lm-eval's tasks alone")
    return parser


def run(options: Namespace) -> int:
    benchmarks = {} if options.tasks else {benchmark.name: benchmark for benchmark in built_in()}
    scopes = scopes_of(map(outline_of, benchmarks.values()))
    tasks = [Given(name, Path.cwd()) for name in options.scopes if _is_task(name, scopes)]
    names = [name for name in options.scopes or benchmarks if not _is_task(name, scopes)]
    wanted = [scope for name in names for scope in find_scopes(name, scopes)]
    project = load_options({}, Path.cwd(), only=("tasks", "data"))
    if not options.scopes:
        tasks = list(project.tasks)
    _fetch_tasks(tasks, project.data)
    for scope in wanted:
        count = sum(len(load_items(benchmarks[name], task, None)) for name, task in scope.tasks)
        print(f"{scope.name}: {count:,} items")
    if wanted:
        print(f"The data is in {home() / 'data'}.")
    return 0


def _is_task(name: str, scopes: Mapping[str, Scope]) -> bool:
    """A name that is both is the built-in benchmark's. Raises `UsageError` if it is neither."""
    if any(fnmatchcase(scope, name) for scope in scopes):
        return False
    if not scopes or _harness.is_task_file(name) or "," in name:
        return True
    if "/" in name or not _harness.is_installed():
        return False
    if not _harness.matching_names(name):
        raise unknown("scope", name, [*scopes, *_harness.installed_index()])
    return True


def _fetch_tasks(tasks: Sequence[Given], data: Path | None) -> None:
    benchmarks = [each for task in tasks for each in _harness.benchmarks_for(task.value, task.base)]
    outlines = list(map(outline_of, benchmarks))
    for benchmark, outline in zip(benchmarks, outlines, strict=True):
        count = sum(len(load_items(benchmark, task.name, data)) for task in outline.tasks)
        print(f"{outline.name}: {count:,} items")
    if benchmarks:
        print("The data of lm-eval's tasks is in the cache of Hugging Face's datasets.")
