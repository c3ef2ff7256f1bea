"""`edueval list`: the benchmarks, a search of lm-eval's tasks, or what lies within one."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_edueval.benchmarks import _harness, built_in, questions
from pytest_edueval.core.benchmark import Benchmark, outline_of
from pytest_edueval.core.errors import UsageError, unknown
from pytest_edueval.core.outline import Scope, find_scopes, scopes_of
from pytest_edueval.report.text import printable
from pytest_edueval.running.configuration import load_options
from pytest_edueval.running.project import project_benchmarks

_MORE = (
    "`edueval list BENCHMARK` shows its groups, tasks, settings and metrics.\n"
    "`edueval list WORD` also searches the tasks of lm-evaluation-harness."
)


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("list", help="show the benchmarks, search lm-eval's tasks, or look into one")
    parser.add_argument("scope", nargs="?", help="a name, a part of one, a glob or a task file")
    parser.add_argument("--tasks", action="store_true", help="look among lm-eval's tasks alone")
    return parser


def run(options: Namespace) -> int:
    name = options.scope
    if options.tasks or (name and _harness.is_task_file(name)):
        if not _show_tasks(name or "*"):
            raise unknown("lm-eval task", name, _harness.installed_index())
        return 0
    benchmarks = {benchmark.name: benchmark for benchmark in built_in()}
    scopes = scopes_of(map(outline_of, benchmarks.values()))
    if name is None:
        _show_scopes([scopes[each] for each in benchmarks])
        _show_own({k: v for k, v in _own_benchmarks().items() if k not in benchmarks})
        print(f"\n{_MORE}")
    elif name in scopes:
        _show_inside(name, scopes, benchmarks)
    else:
        _search(name, scopes, benchmarks)
    return 0


def _search(name: str, scopes: Mapping[str, Scope], benchmarks: Mapping[str, Benchmark]) -> None:
    """Among the built-in scopes, the project's benchmarks and lm-eval's tasks."""
    own = _own_benchmarks()
    matching = {each: place for each, place in own.items() if fnmatchcase(each, name)}
    is_built_in = any(fnmatchcase(each, name) for each in scopes)
    if is_built_in:
        _show_inside(name, scopes, benchmarks)
    is_task = _harness.is_installed() and _show_tasks(name)
    _show_own(matching)
    if is_built_in or is_task or matching:
        return
    if _harness.is_installed():
        whole = [each for each in scopes if each.endswith(f"/{name}")]
        raise unknown("scope", name, whole or [*scopes, *own, *_harness.installed_index()])
    try:
        find_scopes(name, scopes)
    except UsageError as error:
        raise UsageError(f"{error} The tasks of lm-eval need the 'lm-eval' extra.") from None


def _show_tasks(text: str) -> bool:
    """One of lm-eval's tasks in detail, or else the names that match. False if there are none."""
    name = text.partition("/")[0]
    if _harness.is_task_file(text):
        [benchmark] = _harness.benchmarks_for(text, Path.cwd())
        text = benchmark.name
    elif name in _harness.installed_index():
        [benchmark] = _harness.benchmarks_for(name, Path.cwd())
        text = text.replace(name, benchmark.name, 1)
    else:
        names = _harness.matching_names(text) or _harness.matching_names(f"*{text.lower()}*")
        kinds = {each: _harness.installed_index()[each].kind.removeprefix("py_") for each in names}
        _show_pairs(("lm-eval task", "kind"), kinds)
        return bool(names)
    assert isinstance(benchmark, _harness.Harness)
    outline = outline_of(benchmark)
    scopes = scopes_of([outline])
    asked = find_scopes(text, scopes)
    _show_scopes(_inside(asked, scopes))
    settings = {key: value for key, value in outline.settings.items() if value is not None}
    shown = {k: "by task" if isinstance(v, dict) else v for k, v in settings.items() if k != "task"}
    print(printable(f"\nsettings of {benchmark.name}: {_assignments(shown)}"))
    for scope in asked:
        declared = (metric.name for task in scope.tasks.values() for metric in task.metrics)
        metrics = dict.fromkeys([*declared, *scope.averages])
        print(printable(f"metrics of {scope.name}: {', '.join(metrics)}"))
    for sentence in benchmark.requirements():
        print(printable(sentence))
    return True


def _own_benchmarks() -> dict[str, str]:
    """The project's, each with the file that defines it or names it."""
    options = load_options({}, Path.cwd(), only=("tasks", "files"))
    files = project_benchmarks(options.root)
    files |= {questions(path).name: path for path in options.question_files}
    if options.config_file:
        files |= dict.fromkeys((task.value for task in options.tasks), options.config_file)
    return {
        name: str(path.relative_to(options.root) if path.is_relative_to(options.root) else path)
        for name, path in sorted(files.items())
    }


def _show_own(places: Mapping[str, str]) -> None:
    if places:
        print()
    _show_pairs(("this project's", "in"), places)


def _show_inside(
    pattern: str, scopes: Mapping[str, Scope], benchmarks: Mapping[str, Benchmark]
) -> None:
    asked = find_scopes(pattern, scopes)
    _show_scopes(_inside(asked, scopes))
    for scope in asked:
        if benchmark := benchmarks.get(scope.name):
            settings = {key: value for key, value in benchmark.settings().items() if key != "name"}
            print(f"\nsettings of {scope.name}: {_assignments(settings)}")
            print(f"metrics of {scope.name}: {', '.join(sorted(scope.metrics))}")


def _inside(asked: Iterable[Scope], scopes: Mapping[str, Scope]) -> list[Scope]:
    tasks = {task for scope in asked for task in scope.tasks}
    inside = (scope for scope in scopes.values() if scope.tasks.keys() <= tasks)
    return sorted(inside, key=lambda scope: (scope.kind, scope.name.count("/"), scope.name))


def _show_scopes(shown: Sequence[Scope]) -> None:
    width = max(len("scope"), *(len(scope.name) for scope in shown))
    print(f"{'scope':{width}}  {'kind':9}  tasks   items")
    for scope in shown:
        size = "" if scope.size is None else f"{scope.size:,}"
        print(f"{scope.name:{width}}  {scope.kind:9}  {len(scope.tasks):5}  {size:>6}".rstrip())


def _show_pairs(heading: tuple[str, str], rows: Mapping[str, str]) -> None:
    if rows:
        width = max(map(len, [heading[0], *rows]))
        for first, second in [heading, *rows.items()]:
            print(printable(f"{first:{width}}  {second}"))


def _assignments(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in settings.items())
