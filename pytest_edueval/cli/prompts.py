"""`edueval prompts`: write what a benchmark would ask, without a model."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_edueval.benchmarks import built_in
from pytest_edueval.benchmarks._mathfish.base import MathFish
from pytest_edueval.benchmarks._mathfish.task_files import file_stem
from pytest_edueval.core import background
from pytest_edueval.core.benchmark import outline_of
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import EduevalError, SaveError, UsageError, unknown
from pytest_edueval.core.files import utf8
from pytest_edueval.core.given import Given
from pytest_edueval.core.hashing import plain
from pytest_edueval.core.messages import prompt_to_wire
from pytest_edueval.core.outline import find_scopes, scopes_of
from pytest_edueval.core.requests import GenerateRequest, OptionScores, OptionsRequest, Reply
from pytest_edueval.core.solving import Case, solve
from pytest_edueval.formats.writing import write_files
from pytest_edueval.running.assertions import Assertions
from pytest_edueval.running.configuration import load_options
from pytest_edueval.running.options import Options
from pytest_edueval.running.selection import keep_sample
from pytest_edueval.running.suites import Suite


class _Asked(EduevalError):
    """Ends an attempt at its first request, since any later one may depend on the reply."""


class _Listener(Engine):
    """Keeps the first request of one attempt, and answers none."""

    def __init__(self) -> None:
        self.heard: dict[str, Any] = {}

    async def generate(self, request: GenerateRequest) -> Reply:
        self.heard = self.heard or {
            "prompt": prompt_to_wire(request.prompt),
            "sampling": request.sampling,
        }
        raise _Asked

    async def score_options(self, request: OptionsRequest) -> OptionScores:
        self.heard = self.heard or {
            "prompt": prompt_to_wire(request.prompt),
            "options": request.options,
        }
        raise _Asked


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("prompts", help="write a benchmark's prompts as JSON Lines, without a model")
    parser.add_argument("scopes", nargs="+", metavar="SCOPE", help="a benchmark, group or task")
    parser.add_argument(
        "--set",
        action="append",
        metavar="BENCHMARK.KEY=VALUE",
        help="a benchmark setting; * is every benchmark; repeatable",
    )
    parser.add_argument("--data", metavar="DIR", help="local data, as --edueval-data")
    parser.add_argument("--limit", metavar="N", help="a sample, as --edueval-limit")
    parser.add_argument("--seed", metavar="S", help="as --edueval-seed (default: 0)")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="PATH",
        help="a folder, or a .jsonl file for one benchmark (default: standard output)",
    )
    return parser


def run(arguments: Namespace) -> int:
    """The project's `set`, `data` and `seed` apply, so that these are the prompts of its runs."""
    typed = {key: getattr(arguments, key) for key in ("set", "data", "limit", "seed")}
    options = load_options(typed, Path.cwd(), prefix="--")
    options = replace(options, select=tuple(Given(each, Path()) for each in arguments.scopes))
    tests = [test for suite in _suites(options) for test in suite.tests()]
    for test in tests:
        if test.problem:
            raise test.problem
    if not tests:
        raise UsageError(f"{' and '.join(arguments.scopes)} has no items in this data.")
    if "limit" in options.typed and options.limit:
        tests = keep_sample(tests, options.limit, options.seed)
    cases = [test.case for test in tests if test.case.key.sample == 0]
    _write(background.wait_for(_lines(cases, options.seed)), arguments.out)
    return 0


def _suites(options: Options) -> list[Suite]:
    """Those that the scopes name. Settings come before tasks, which can depend on them."""
    patterns = [pattern.value for pattern in options.select]
    known = {benchmark.name: benchmark for benchmark in built_in()}
    scopes = scopes_of(map(outline_of, known.values()))
    heads = (pattern.partition("/")[0] for pattern in patterns)
    named = {name for head in heads for s in find_scopes(head, scopes) for name, _ in s.tasks}
    typed = options.set[-1] if "set" in options.typed else {}
    if stray := sorted(typed.keys() - named - {"*"}):
        raise unknown("benchmark among these scopes", stray[0], named)
    keys = {key for name in named for key in known[name].settings()}
    if stray := sorted(typed.get("*", {}).keys() - keys):
        raise unknown("benchmark setting", stray[0], keys)
    suites = [Suite(name, known[name], Assertions(), options) for name in known if name in named]
    for pattern in patterns:
        find_scopes(pattern, scopes_of(suite.outline for suite in suites))
    return suites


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
        sys.stdout.buffer.write(utf8("".join(texts.values())))
        return
    try:
        for path, lines in zip(write_files(out, texts), files.values(), strict=True):
            print(f"{path}: {len(lines):,} prompts")
    except OSError as error:
        raise SaveError(f"cannot write {error.filename or out}: {error.strerror}.") from None
