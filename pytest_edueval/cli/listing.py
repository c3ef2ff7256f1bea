"""`edueval list`: the built-in benchmarks, or the scopes, settings and metrics within one."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from pytest_edueval.benchmarks import built_in
from pytest_edueval.core.benchmark import outline_of
from pytest_edueval.core.outline import find_scopes, scopes_of


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("list", help="show the benchmarks, or the groups, tasks and settings of one")
    parser.add_argument("scope", nargs="?", help="a benchmark, group or task; takes globs")
    return parser


def run(options: Namespace) -> int:
    benchmarks = {benchmark.name: benchmark for benchmark in built_in()}
    scopes = scopes_of(map(outline_of, benchmarks.values()))
    if options.scope is None:
        asked, shown = [], [scopes[name] for name in benchmarks]
    else:
        asked = find_scopes(options.scope, scopes)
        tasks = {task for scope in asked for task in scope.tasks}
        inside = (scope for scope in scopes.values() if scope.tasks.keys() <= tasks)
        shown = sorted(inside, key=lambda scope: (scope.kind, scope.name.count("/"), scope.name))
    width = max(len(scope.name) for scope in shown)
    print(f"{'scope':{width}}  {'kind':9}  tasks   items")
    for scope in shown:
        size = "" if scope.size is None else f"{scope.size:,}"
        print(f"{scope.name:{width}}  {scope.kind:9}  {len(scope.tasks):5}  {size:>6}")
    if options.scope is None:
        print("\n`edueval list BENCHMARK` shows its groups, tasks, settings and metrics.")
    for scope in asked:
        if benchmark := benchmarks.get(scope.name):
            settings = (f"{k}={v!r}" for k, v in benchmark.settings().items() if k != "name")
            print(f"\nsettings of {scope.name}: {', '.join(settings)}")
            print(f"metrics of {scope.name}: {', '.join(sorted(scope.metrics))}")
    return 0
