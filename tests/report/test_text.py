import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from pytest_edueval.report.document import Heading, Remarks, as_markdown
from pytest_edueval.report.grid import Cell, Grid, split_to_fit, terminal_table
from pytest_edueval.report.text import one_line, printable

PIECES = [*"\\`*_[]()<>|~$&#!-+=.: \n1a学", "<b>", "&amp;", "http://a.example", "@a", "---", "1. "]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)


@pytest.mark.parametrize("text", ["\x1b[2J", "a\rb", "\x9b1m", "\u202eabc", "\ud800"])
def test_what_would_move_the_cursor_is_spelt_out(text):
    assert printable(text).isprintable()


def test_chinese_and_line_breaks_are_printed_as_they_are():
    assert printable("学生\n\tx") == "学生\n\tx"


@given(texts)
def test_any_text_stays_text_in_markdown(text):
    blocks = [Heading(text), Remarks((text,)), Grid([text, "b"], [[Cell(text), Cell("c")]])]
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(as_markdown(blocks))
    spans = [token.children for token in tokens if token.type == "inline"]
    assert {span.type for each in spans for span in each} == {"text"}
    shown = ["".join(span.content for span in each).replace("\u2060", "") for each in spans]
    assert shown == [*[one_line(text)] * 3, "b", one_line(text), "c"]


def test_markdown_makes_no_mention_or_link():
    text = as_markdown([Remarks(("@team, #12, https://a.example and www.a.example",))])
    assert not any(link in text for link in ("@team", "#12", "://", "www."))


def test_columns_line_up_around_chinese():
    rows = [[Cell("学生喜欢"), Cell("1")], [Cell("abc"), Cell("22")]]
    lines = terminal_table(Grid(["task", "n"], rows), 80).plain.splitlines()
    assert set(map(cell_len, lines)) == {12}


def test_a_wide_table_continues_with_its_first_column():
    grid = Grid(["model", *(f"task-{n}" for n in range(30))], [[Cell("x")] * 31])
    blocks = split_to_fit(grid, 80)
    assert [title for block in blocks for title in block.header[1:]] == grid.header[1:]
    assert all(block.header[0] == "model" for block in blocks)
    assert max(len(terminal_table(block, 80).plain.split("\n")[1]) for block in blocks) <= 80
