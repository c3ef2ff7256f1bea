"""One item in full, for a terminal: what the model was asked, what it said, and what was wanted."""

from collections.abc import Iterator

from pytest_edueval.report.grid import Cell, Grid, screen_width, terminal_table
from pytest_edueval.report.item_fields import (
    Field,
    MarkedField,
    OptionsField,
    TableField,
    TextField,
    fields_of,
    first_prompt,
    logprob_text,
)
from pytest_edueval.report.text import one_line, printable
from pytest_edueval.results.lines import Line

_HEAD_LINES, _TAIL_LINES = 2, 14
_LEAST_LABEL_WIDTH = 9
_CELL_WIDTH = 100


def item_detail(line: Line, *, whole: bool) -> Iterator[str]:
    """Lines to print. Unless `whole`, the middle of a long text is left out, but for an output."""
    prompt = first_prompt(line)
    fields = [
        *([TextField("prompt", prompt)] if prompt else []),
        *fields_of(line),
        TextField("answer", "(none)" if line["answer"] is None else str(line["answer"])),
        TextField("target", str(line["target"])),
        *(TextField(name, f"{score:.4g}") for name, score in line["scores"].items()),
        TextField("outcome", line["outcome"]),
    ]
    texts = [_as_text(field, whole) for field in fields]
    width = max(_LEAST_LABEL_WIDTH, *(len(one_line(field.label)) for field in texts))
    for field in texts:
        lines = printable(field.text).split("\n")
        hidden = len(lines) - _HEAD_LINES - _TAIL_LINES
        if hidden > 1 and not (whole or field.label.startswith("output")):
            lines[_HEAD_LINES:-_TAIL_LINES] = [f"... {hidden} lines; -vv shows them ..."]
        for number, text in enumerate(lines):
            yield f"  {'' if number else one_line(field.label):<{width}} | {text}".rstrip()


def _as_text(field: Field, whole: bool) -> TextField:
    if isinstance(field, OptionsField):
        return TextField("logprobs", "  ".join(map(logprob_text, field.logprobs)))
    if isinstance(field, MarkedField):
        marked = (f"[[{text}]]" if kl else text for text, kl in field.pieces)
        return TextField(field.label, "".join(marked))
    if isinstance(field, TableField):
        most = None if whole else _CELL_WIDTH
        rows = [[Cell(one_line(text, most)) for text in row] for row in field.rows]
        grid = Grid(field.header, rows, frozenset(range(len(field.header))))
        return TextField(field.label, terminal_table(grid, screen_width()).plain)
    return field
