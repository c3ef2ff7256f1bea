"""`edueval show`: how a question file is read, and what the model would be asked."""

import json
import textwrap
import warnings
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_edueval.benchmarks._questions.benchmark import Questions
from pytest_edueval.core.benchmark import configure, load_items, outline_of
from pytest_edueval.core.errors import DataError, DataWarning, UsageError, some, unknown
from pytest_edueval.core.hashing import plain
from pytest_edueval.core.items import Item
from pytest_edueval.core.messages import Message, Prompt
from pytest_edueval.data.questions import Column
from pytest_edueval.report.grid import Cell, Grid, screen_width, terminal_table
from pytest_edueval.report.text import answer_text, counted, one_line, printable
from pytest_edueval.running.configuration import load_options

_SAMPLE_WIDTH = 50
_MARKED_AS = {
    "choice": "as a choice",
    "number": "as a number",
    "calls": "as tool calls",
}


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    """Declare the command and its options."""
    parser = add("show", help="show how a question file is read, and its first prompts")
    parser.add_argument("file", type=Path, metavar="FILE")
    # Messages offer settings as pytest takes them, and those must work here when pasted.
    parser.add_argument(
        "--set",
        "--edueval-set",
        action="append",
        metavar="BENCHMARK.KEY=VALUE",
        help="a setting of the file's benchmark; repeatable",
    )
    parser.add_argument(
        "--limit", type=int, default=3, metavar="N", help="show this many prompts (default: 3)"
    )
    return parser


def run(arguments: Namespace) -> int:
    """The project's `set` applies, so that these are the prompts of its runs."""
    if arguments.limit < 0:
        raise UsageError(f"--limit must be 0 or more, not {arguments.limit}.")
    benchmark = _configured(arguments.file, arguments.set)
    try:
        outline = outline_of(benchmark)
    except DataError:
        with suppress(UsageError):
            _print_columns(benchmark.column_uses(), [])
        raise
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        tasks = [load_items(benchmark, task.name, None) for task in outline.tasks]
    items = [item for task in tasks for item in task]
    scopes = some((outline.task_scope(task.name) for task in outline.tasks), 8)
    _say(f"{counted(len(items), 'question')} in {scopes}")
    kinds = Counter(_marked(item) for item in items)
    _say(f"marked {', '.join(f'{how} ({count:,})' for how, count in kinds.items())}\n")
    _print_columns(benchmark.column_uses(), items)
    for note in dict.fromkeys(str(each.message) for each in caught):
        _say(f"note: {note}\n")
    for item in items[: arguments.limit]:
        _say(_described(item, benchmark.prompt_for(item), benchmark.system))
    return 0


def _say(text: str) -> None:
    print(printable(text))


def _configured(file: Path, assignments: list[str] | None) -> Questions:
    options = load_options({"set": assignments}, Path.cwd(), prefix="--", only=["set"])
    benchmark = Questions(file)
    typed = options.set[-1] if assignments else {}
    if stray := sorted(typed.keys() - {benchmark.name, "*"}):
        raise unknown("benchmark", stray[0], [benchmark.name])
    configured = configure(benchmark, options.set)
    assert isinstance(configured, Questions)
    return configured


def _print_columns(uses: Mapping[Column, str], items: Sequence[Item]) -> None:
    rows = []
    for column, use in uses.items():
        values = (_cell_text(item.row.get(str(column))) for item in items)
        first = one_line(next(filter(None, values), "")[: 10 * _SAMPLE_WIDTH], _SAMPLE_WIDTH)
        rows.append([Cell(str(column)), Cell(use), Cell(first)])
    grid = Grid(["column", "taken as", "first value"], rows, frozenset({0, 1, 2}))
    _say(f"{terminal_table(grid.without_empty_columns(), screen_width()).plain}\n")


def _cell_text(value: object) -> str:
    if isinstance(value, list | dict):
        return answer_text(plain(value))
    return "" if value is None else str(value)


def _marked(item: Item) -> str:
    return _MARKED_AS.get(item.meta["kind"], f"by the scorer {item.meta['kind']}")


def _described(item: Item, prompt: Prompt, system: str | None) -> str:
    if isinstance(prompt, str):
        parts = [("text", f"{system}\n\n{prompt}" if system else prompt)]
    else:
        if system is not None:
            prompt = (Message("system", system), *prompt[prompt[0].role == "system" :])
        parts = [(message.role, _content(message)) for message in prompt]
    tools = (tool["function"]["name"] for tool in item.meta.get("tools", ()))
    keys = item.meta["answers"] or [answer_text(item.target)]
    parts += [("tools", ", ".join(tools)), ("rubric", item.meta["rubric"])]
    parts += [("key", key) for key in keys]
    lines = (
        f"{label + ':':11}{textwrap.indent(text, ' ' * 11).lstrip(' ')}"
        for label, text in parts
        if text
    )
    return "\n".join([f"--- {item.id} ---", *lines, ""])


def _content(message: Message) -> str:
    calls = (
        f"{call.name}({json.dumps(dict(call.arguments), ensure_ascii=False)})"
        for call in message.tool_calls
    )
    return "\n".join(filter(None, [message.content, *calls]))
