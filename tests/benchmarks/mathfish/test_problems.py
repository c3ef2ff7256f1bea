import json

import pytest

from pytest_edueval import DataError
from pytest_edueval.benchmarks._mathfish.elements import fill_elements
from pytest_edueval.benchmarks._mathfish.files import load_tree
from pytest_edueval.benchmarks._mathfish.problems import read_problems
from tests.support.mathfish import FIXTURES, write_lines

TABLE = (
    "<table><tr><th>Pet</th><th>a|b</th></tr>\n<tr><td>Fish <b>x</b></td><td>04</td></tr></table>"
)


@pytest.fixture
def read(tmp_path):
    def read(*records, text=None):
        path = write_lines(tmp_path / "own.json", records)
        if text is not None:
            path.write_text(text)
        return read_problems([path], load_tree(FIXTURES), "special_token")

    return read


def labelled(*standards):
    return {"id": "p", "text": "Add.", "elements": {}, "standards": standards}


@pytest.mark.parametrize(
    ("standards", "positives"),
    [
        ([["Addressing", "4.NF.B.3d"], ["Alignment", "4.NF.B.3"]], ["4.NF.B.3"]),
        ([["Alignment", "3.OA.A"]], ["3.OA.A.1", "3.OA.A.3"]),
        ([["Alignment", "3.MD"]], ["3.MD.B.3", "3.MD.D.8"]),
        ([["Building On", "3.NF.A.1"], ["Building Towards", "8.F.B.4"]], []),
        ([["Building On", "3.NF.A.1"], ["addressing", "3.nf.1"]], ["3.NF.A.1"]),
    ],
)
def test_positives_are_inherited_and_chosen_by_relation(read, standards, positives):
    found = read(labelled(*standards))
    assert (list(found.problems[0].positives), found.notes) == (positives, ())


@pytest.mark.parametrize(
    ("standards", "positives", "note"),
    [
        ([["Alignment", "9.ZZ.1"], ["Alignment", "7.G.B.4"]], ["7.G.B.4"], "standards: 9.ZZ.1"),
        ([["Alignment", "4"]], [], "whole grade or category: 4"),
        ([["Adressing", "7.G.B.4"]], [], "ignored: Adressing"),
        (["Alignment", "7.G.B.4"], [], "one flat pair"),
        (["7.G.B.4", "7.G.B.5"], ["7.G.B.4", "7.G.B.5"], "without a relation"),
    ],
)
def test_doubtful_labels_are_named_in_a_note(read, standards, positives, note):
    found = read(labelled(*standards))
    assert list(found.problems[0].positives) == positives
    assert note in found.notes[0]


def test_json_may_be_lines_an_array_or_an_object_by_id(read):
    records = [{"id": 1, "text": "One."}, {"id": "2", "text": "Two.", "standards": None}]
    lines = read(*records).problems
    assert [(problem.id, problem.positives) for problem in lines] == [("1", ()), ("2", ())]
    assert read(text=json.dumps(records, indent=2)).problems == lines
    assert read(text=json.dumps({r["id"]: {"text": r["text"]} for r in records})).problems == lines
    assert read(text=json.dumps(records[0], indent=2)).problems == lines[:1]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([labelled(), {"id": "q"}], "own.json, line 2: text is missing"),
        ([labelled(), labelled()], "line 2: the id 'p' appears twice"),
        ([labelled() | {"text": " "}], 'needs an "id" and a "text"'),
        ([labelled(["Alignment"])], "standards: A label is like"),
        ([labelled() | {"elements": ["x"]}], "elements: Input should be"),
        ([], "has no problems"),
    ],
)
def test_a_bad_file_is_refused_by_line(read, records, message):
    with pytest.raises(DataError, match=message):
        read(*records)


@pytest.mark.parametrize(
    ("style", "table"),
    [
        ("special_token", "[TAB]"),
        ("html", TABLE),
        (
            "json",
            '{"table": [{"tr": [{"th": [{"_value": "Pet"}, {"_value": "a|b"}]}, '
            '{"td": [{"_value": "Fish", "b": [{"_value": "x"}]}, {"_value": "04"}]}]}]}',
        ),
        ("markdown", "| Pet    | a\\|b   |\n|--------|--------|\n| Fish x | 04     |"),
        (
            "rst",
            "+--------+-------+\n| Pet    | a|b   |\n+========+=======+\n"
            "| Fish x | 04    |\n+--------+-------+",
        ),
    ],
)
def test_each_table_style(style, table):
    elements = {"###IMAGE0###": "a.png", "###TABLE0###": TABLE}
    assert fill_elements("###IMAGE0###\n###TABLE0###", elements, style) == f"[IMG]\n{table}"


def test_merged_unclosed_and_pictured_cells_keep_their_columns():
    html = "<table><tr><th colspan=2>a<th>b<tr><td rowspan=2>c<td>d<br>e<td><img><tr><td>f</table>"
    lines = fill_elements("###TABLE0###", {"###TABLE0###": html}, "markdown").split("\n")
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    assert [cells[0], *cells[2:]] == [["a", "", "b"], ["c", "d e", "[IMG]"], ["", "f", ""]]


@pytest.mark.parametrize("style", ["json", "markdown", "rst"])
@pytest.mark.parametrize("html", ["7 </div> 8", "<table><tr><td>7 8", "<!-- x -->7\x0b 8"])
def test_broken_html_loses_no_text(style, html):
    shown = fill_elements("###TABLE0###", {"###TABLE0###": html}, style)
    assert "7" in shown
    assert "8" in shown
