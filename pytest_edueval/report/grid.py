"""A table of text, laid out for a terminal or as Markdown."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text

from pytest_edueval.report.text import one_line

_GAP = "  "
_LEAST_WIDTH, _LOG_WIDTH, _LEAST_FIRST_COLUMN = 80, 100, 12
# An underscore within a word, and a comparison with a space after it, mean nothing to Markdown.
_MARKUP = re.compile(r"[\\`*\[\]|~$&#]|<(?!= )|(?<![^\W_])_|_(?![^\W_])|^>|^[-+](?![\d.])")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub makes links and mentions of these even when escaped. A word joiner breaks them unseen.
_LINK = re.compile(r"@|#\d|://|www\.", re.IGNORECASE)


@dataclass(frozen=True)
class Cell:
    text: str = ""
    style: str = ""
    """For a terminal, as Rich names it."""


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    left: frozenset[int] = frozenset({0})
    """The columns of words. The others hold numbers, and are aligned to the right."""

    def only(self, columns: Sequence[int]) -> "Grid":
        return Grid(
            [self.header[n] for n in columns],
            [[row[n] for n in columns] for row in self.rows],
            frozenset(place for place, n in enumerate(columns) if n in self.left),
        )

    def without_empty_columns(self) -> "Grid":
        return self.only([n for n in range(len(self.header)) if any(r[n].text for r in self.rows)])

    def widths(self) -> list[int]:
        return [
            max(cell_len(one_line(text)) for text in (title, *(row[n].text for row in self.rows)))
            for n, title in enumerate(self.header)
        ]


def screen_width() -> int:
    return max(_LEAST_WIDTH, shutil.get_terminal_size((_LOG_WIDTH, 24)).columns)


def terminal_table(grid: Grid, width: int) -> Text:
    """Nothing is cut short: a first cell that would overflow `width` gets a line to itself."""
    widths = grid.widths()
    room = max(_LEAST_FIRST_COLUMN, width - sum(widths[1:]) - len(_GAP) * (len(widths) - 1))
    firsts = (cell_len(one_line(row[0].text)) for row in grid.rows)
    widths[0] = max([len(grid.header[0]), *(length for length in firsts if length <= room)])

    def line(row: Sequence[Cell]) -> Text:
        cells = [Text(one_line(cell.text), cell.style) for cell in row]
        above = Text()
        if cells[0].cell_len > widths[0]:
            above, cells[0] = Text.assemble(cells[0], "\n"), Text()
        for n, cell in enumerate(cells):
            cell.align("left" if n in grid.left else "right", widths[n])
        whole = above + Text(_GAP).join(cells)
        whole.rstrip()
        return whole

    rule = Text("-" * (sum(widths) + len(_GAP) * (len(widths) - 1)), "dim")
    header = line([Cell(title, "bold") for title in grid.header])
    return Text("\n").join([header, rule, *map(line, grid.rows)])


def split_to_fit(grid: Grid, width: int) -> list[Grid]:
    """Tables that each fit `width`, and each begin with the first column."""
    widths = grid.widths()
    blocks = [[0]]
    for n in range(1, len(widths)):
        used = sum(widths[each] + len(_GAP) for each in blocks[-1])
        if len(blocks[-1]) > 1 and used + widths[n] > width:
            blocks.append([0])
        blocks[-1].append(n)
    return [grid.only(block) for block in blocks]


def markdown_table(grid: Grid) -> str:
    rows = [
        [markdown_text(title) for title in grid.header],
        [":--" if n in grid.left else "--:" for n in range(len(grid.header))],
        *([markdown_text(cell.text) for cell in row] for row in grid.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def markdown_text(text: str) -> str:
    """Text that stays text in a heading, a list or a table's cell."""
    text = one_line(text)
    text = _LINK.sub(lambda match: f"{match[0][0]}\u2060{match[0][1:]}", text)
    text = _MARKUP.sub(lambda match: "&lt;" if match[0] == "<" else f"\\{match[0]}", text)
    return _LIST_NUMBER.sub(r"\1\\\2", text)
