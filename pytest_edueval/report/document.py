"""A few paragraphs and tables, which go to a terminal or into Markdown alike."""

from collections.abc import Iterable
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from pytest_edueval.report.grid import Grid, markdown_table, markdown_text, terminal_table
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


def show(text: Text | str) -> None:
    """Print without wrapping, in colour if there is a terminal, whatever its encoding."""
    console = Console()
    if isinstance(text, Text):
        with console.capture() as captured:
            console.print(text, soft_wrap=True)
        text = captured.get()
    print(text.encode(console.encoding, "backslashreplace").decode(console.encoding), end="")
