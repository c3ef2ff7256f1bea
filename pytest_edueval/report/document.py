"""A few paragraphs and tables, which go to a terminal or into Markdown alike."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from pytest_edueval.report.grid import (
    Cell,
    Grid,
    markdown_table,
    markdown_text,
    screen_width,
    terminal_table,
)
from pytest_edueval.report.text import one_line


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Remarks:
    lines: tuple[str, ...]


Block = Heading | Remarks | Grid


def as_markdown(blocks: Iterable[Block]) -> str:
    def text(block: Block) -> str:
        if isinstance(block, Heading):
            return f"### {markdown_text(block.text)}"
        if isinstance(block, Remarks):
            return "\n".join(f"- {markdown_text(line)}" for line in block.lines)
        return markdown_table(block) if block.rows else ""

    return "".join(f"{each}\n\n" for each in map(text, blocks) if each)


def as_terminal(blocks: Iterable[Block], width: int) -> Text:
    def text(block: Block) -> Text:
        if isinstance(block, Heading):
            return Text(one_line(block.text), "bold")
        if isinstance(block, Remarks):
            return Text("\n".join(map(one_line, block.lines)))
        return terminal_table(block, width) if block.rows else Text()

    return Text("\n\n").join(filter(None, map(text, blocks)))


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[int] = (0,)
) -> None:
    """Print a table of plain text. The columns `left` hold words, and the others numbers."""
    cells = [[Cell(text) for text in row] for row in rows]
    show(terminal_table(Grid(header, cells, frozenset(left)), screen_width()))


def show(text: Text | str) -> None:
    """Print without wrapping, in colour if there is a terminal."""
    if isinstance(text, Text):
        console = Console()
        with console.capture() as captured:
            console.print(text, soft_wrap=True)
        text = captured.get()
    print(text, end="")
