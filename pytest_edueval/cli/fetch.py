"""`edueval fetch`: download benchmarks ahead of a run, and check them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from pytest_edueval.benchmarks import built_in
from pytest_edueval.core.benchmark import load_items, outline_of
from pytest_edueval.core.outline import find_scopes, scopes_of
from pytest_edueval.data.downloads import home


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("fetch", help="download benchmark data now, for runs without a network")
    parser.add_argument("scopes", nargs="*", metavar="SCOPE", help="default: every benchmark")
    return parser


def run(options: Namespace) -> int:
    benchmarks = {benchmark.name: benchmark for benchmark in built_in()}
    scopes = scopes_of(map(outline_of, benchmarks.values()))
    wanted = [scope for name in options.scopes or benchmarks for scope in find_scopes(name, scopes)]
    for scope in wanted:
        count = sum(len(load_items(benchmarks[name], task, None)) for name, task in scope.tasks)
        print(f"{scope.name}: {count:,} items")
    print(f"The data is in {home() / 'data'}.")
    return 0
