"""`edueval prompts`: write what a benchmark would ask, without a model."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_edueval.benchmarks import built_in
from pytest_edueval.benchmarks._mathfish.base import MathFish
from pytest_edueval.benchmarks._mathfish.task_files import file_stem
from pytest_edueval.core import background
from pytest_edueval.core.benchmark import Benchmark, configure, load_items, outline_of
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import EduevalError, SaveError, UsageError, unknown
from pytest_edueval.core.hashing import plain
from pytest_edueval.core.outline import find_scopes, scopes_of
from pytest_edueval.core.records import Key
from pytest_edueval.core.requests import GenerateRequest, OptionScores, OptionsRequest, Reply
from pytest_edueval.core.sampling import sample_items
from pytest_edueval.core.settings import Given
from pytest_edueval.core.solving import Case, solve
from pytest_edueval.data.paths import missing_path
from pytest_edueval.data.project import find_project
from pytest_edueval.formats.writing import write_files

_Layer = dict[str, dict[str, Given]]


class _Asked(EduevalError):
    """Ends an attempt at its first request, since any later one may depend on the reply."""


class _Listener(Engine):
    def __init__(self) -> None:
        self.heard: dict[str, Any] = {}

    async def generate(self, request: GenerateRequest) -> Reply:
        self.heard = self.heard or {"prompt": request.prompt, "sampling": request.sampling}
        raise _Asked

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        self.heard = self.heard or {"prompt": request.prompt, "options": request.options}
        raise _Asked


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("prompts", help="write a benchmark's prompts as JSON Lines, without a model")
    parser.add_argument("scopes", nargs="+", metavar="SCOPE", help="a benchmark, group or task")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="BENCHMARK.KEY=VALUE",
        help="a benchmark setting; * is every benchmark; repeatable",
    )
    parser.add_argument("--data", type=Path, metavar="DIR", help="local data, as --edueval-data")
    parser.add_argument("--limit", type=int, metavar="N", help="a sample, as --edueval-limit")
    parser.add_argument("--seed", type=int, metavar="S", help="as --edueval-seed (default: 0)")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="PATH",
        help="a folder, or a .jsonl file for one benchmark (default: standard output)",
    )
    return parser


def run(options: Namespace) -> int:
    """The project's `set`, `data` and `seed` apply, so that these are the prompts of its runs."""
    file, table = find_project(Path.cwd()) or (Path("pyproject.toml"), {})
    try:
        data = options.data or (file.parent / table["data"] if "data" in table else None)
        seed = int(table.get("seed", 0)) if options.seed is None else options.seed
        configured = {
            name: {key: Given(value, file.parent) for key, value in values.items()}
            for name, values in table.get("set", {}).items()
        }
    except (AttributeError, TypeError, ValueError) as error:
        raise UsageError(f"{file}: cannot read `data`, `seed` or `set` ({error}).") from None
    if data and not (data := data.expanduser()).is_dir():
        raise UsageError(f"the data folder {missing_path(data.absolute())}")
    if options.limit is not None and options.limit < 1:
        raise UsageError(f"--limit must be a whole number above 0, not {options.limit}.")
    benchmarks = _benchmarks(options.scopes, configured, _typed(options.set))
    if not (cases := list(_cases(benchmarks, options.scopes, data))):
        raise UsageError(f"{' and '.join(options.scopes)} has no items in this data.")
    if options.limit:
        kept = sample_items((case.key for case in cases), options.limit, seed)
        cases = [case for case in cases if case.key in kept]
    _write(background.wait_for(_lines(cases, seed)), options.out)
    return 0


def _typed(pairs: Sequence[str]) -> _Layer:
    layer: _Layer = defaultdict(dict)
    for pair in pairs:
        key, equals, value = pair.partition("=")
        benchmark, _, setting = key.strip().rpartition(".")
        if not (equals and benchmark and setting):
            raise UsageError(f"--set takes BENCHMARK.KEY=VALUE, not {pair!r}.")
        layer[benchmark][setting] = Given(value, Path.cwd(), typed=True)
    return dict(layer)


def _benchmarks(patterns: Sequence[str], configured: _Layer, typed: _Layer) -> list[Benchmark]:
    """Those that the patterns name. Settings come before tasks, which can depend on them."""
    known = {benchmark.name: benchmark for benchmark in built_in()}
    scopes = scopes_of(map(outline_of, known.values()))
    heads = (pattern.partition("/")[0] for pattern in patterns)
    named = {name for head in heads for s in find_scopes(head, scopes) for name, _ in s.tasks}
    if stray := sorted(typed.keys() - named - {"*"}):
        raise unknown("benchmark among these scopes", stray[0], named)
    keys = {key for name in named for key in known[name].settings()}
    if stray := sorted(typed.get("*", {}).keys() - keys):
        raise unknown("benchmark setting", stray[0], keys)
    return [configure(each, [configured, typed]) for name, each in known.items() if name in named]


def _cases(
    benchmarks: Sequence[Benchmark], patterns: Sequence[str], data: Path | None
) -> Iterator[Case]:
    outlines = [outline_of(benchmark, data) for benchmark in benchmarks]
    scopes = scopes_of(outlines)
    wanted = {
        task for pattern in patterns for s in find_scopes(pattern, scopes) for task in s.tasks
    }
    for benchmark, outline in zip(benchmarks, outlines, strict=True):
        for task in outline.tasks:
            if (outline.name, task.name) in wanted and task.size != 0:
                for item in load_items(benchmark, task.name, data):
                    if not item.left_out:
                        yield Case(Key(outline.name, task.name, item.id), benchmark, item)


async def _lines(cases: Sequence[Case], seed: int) -> dict[str, list[str]]:
    """By the name of their file."""
    files = defaultdict(list)
    for case in cases:
        key = case.key
        if isinstance(case.benchmark, MathFish):
            name = f"{file_stem(key.benchmark, key.task)}.tasks.jsonl"
            record = case.benchmark.task_line(case.item)
        else:
            listener = _Listener()
            with suppress(_Asked):
                await solve(case, listener, seed)
            name = f"{key.benchmark}.prompts.jsonl"
            about = {"benchmark": key.benchmark, "task": key.task, "id": key.id}
            record = plain({**about, **listener.heard, "target": case.item.target})
        files[name].append(f"{json.dumps(record, ensure_ascii=False)}\n")
    return files


def _write(files: dict[str, list[str]], out: Path | None) -> None:
    texts = {name: "".join(lines) for name, lines in files.items()}
    if out is None:
        sys.stdout.buffer.write("".join(texts.values()).encode(errors="backslashreplace"))
        return
    try:
        for path, lines in zip(write_files(out, texts), files.values(), strict=True):
            print(f"{path}: {len(lines):,} prompts")
    except OSError as error:
        raise SaveError(f"cannot write {error.filename or out}: {error.strerror}.") from None
