import csv
import datetime
import json
import re
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from pytest_edueval import DataError
from pytest_edueval.data.questions import source
from pytest_edueval.data.questions import workbook as workbook_reader
from tests.support.questions import CLEAN, TABLE, delimited, lines, load, save, workbook

HEADER, *ROWS = TABLE
CSV = delimited(TABLE)
RECORDS = [
    {"id": id_, "subject": subject, "question": text, "options": options, "answer": answer}
    for id_, subject, text, *options, answer in ROWS
]
LINES = "".join(f"{json.dumps(record)}\n" for record in RECORDS)


@pytest.fixture
def read(tmp_path):
    def read(content, suffix=".csv", **settings):
        return load(save(tmp_path / f"quiz{suffix}", content), **settings)[0]

    return read


def targets(items):
    return [item[-1] for item in items]


SAVED = {
    "plain": (".csv", CSV),
    "bom": (".csv", CSV.encode("utf-8-sig")),
    "utf-16": (".csv", delimited(TABLE, "\t").encode("utf-16")),
    "utf-16 without a mark": (".csv", CSV.encode("utf-16-le")),
    "gbk": (".csv", CSV.encode("gbk")),
    "windows line ends": (".CSV", CSV.replace("\n", "\r\n")),
    "mac line ends": (".csv", CSV.replace("\n", "\r")),
    "semicolons": (".csv", delimited(TABLE, ";")),
    "decimal comma": (".csv", delimited(TABLE, ";").replace("3.5", "3,5")),
    "separator line": (".csv", "sep=;\n" + delimited(TABLE, ";")),
    "tabs": (".tsv", delimited(TABLE, "\t")),
    "unquoted tabs": (".tsv", "\n".join(map("\t".join, TABLE))),
    "all quoted": (".csv", delimited(TABLE, quoting=csv.QUOTE_ALL).replace("\n", " \n")),
    "spaces": (".csv", delimited([[f" {cell} " for cell in row] for row in TABLE])),
    "padding": (".csv", CSV.replace("3.5", "3.5\0\0").replace("北京", "北京\0")),
    "title": (".csv", 'Quiz; term 1,,\n\n# Exported, "today"\n' + CSV),
    "empty rows": (".csv", delimited([HEADER, [], ROWS[0], [""] * 7, *ROWS[1:], [" "], ["q5"]])),
    "repeated header": (".csv", delimited([*TABLE[:3], HEADER, *TABLE[3:]])),
    "totals": (".csv", CSV + "Total,,,,,,3.5\n"),
    "letter case": (".csv", CSV.replace("Science", "SCIENCE", 1).replace("Earth,B", "Earth,b")),
    "header case": (".csv", delimited([[name.swapcase() for name in HEADER], *ROWS])),
    "header words": (
        ".csv",
        delimited(
            [
                [
                    *("Question ID", "Category", "Question Text*"),
                    *("Option A", "option_b", "OptionC", "Correct Answer (required)"),
                ],
                *ROWS,
            ]
        ),
    ),
    "chinese header": (
        ".csv",
        delimited([["题号", "学科", "题目", "选项A", "选项B", "选项C", "答案"], *ROWS]),
    ),
    "reversed columns": (".csv", delimited([row[::-1] for row in TABLE])),
    "other columns": (".csv", delimited([["", *row, "n", ""] for row in TABLE])),
    "code fence": (".csv", f"```csv\n{CSV}```\n"),
    "json": (".json", json.dumps(RECORDS, indent=2, ensure_ascii=False)),
    "json in gbk": (".json", json.dumps(RECORDS, ensure_ascii=False).encode("gbk")),
    "wrapped json": (".json", "// v2\n" + json.dumps({"title": "Quiz", "questions": RECORDS})),
    "json table": (".json", json.dumps(TABLE)),
    "json lines": (".jsonl", LINES),
    "json lines as json": (".json", f"\n{LINES}\n\n".encode("utf-16")),
    "workbook": (".xlsx", workbook(Quiz=TABLE)),
    "workbook with notes": (
        ".xlsx",
        workbook(Notes=[["Read me"]], Quiz=[["A title"], [], *(["", *row] for row in TABLE)]),
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(read, form):
    suffix, content = SAVED[form]
    assert read(content, suffix) == CLEAN


def test_valid_utf8_is_never_taken_for_another_encoding(read):
    assert read("question,answer\n👩‍💻 ✅,ok\n")[0][2] == "👩‍💻 ✅"


def test_a_guessed_encoding_is_noted_and_can_be_named(tmp_path):
    assert "read as gb18030" in load(save(tmp_path / "a.csv", CSV.encode("gbk")))[1]
    russian = save(tmp_path / "b.csv", "question,answer\nСтолица?,Москва\n".encode("cp1251"))
    assert load(russian, encoding="cp1251") == ([("b", "0", "Столица?", (), "Москва")], "")


def test_mmlus_file_needs_no_header(read):
    items = read("Astronomy\nWhich is red?,Mars,Venus,None,NA,A\nType?,B,A,O,AB,A\n")
    assert [item[1:] for item in items] == [
        ("0", "Which is red?", ("Mars", "Venus", "None", "NA"), "A"),
        ("1", "Type?", ("B", "A", "O", "AB"), "A"),
    ]


def test_edueval_readme_format_is_recognised(read):
    record = {"subject": "sums", "ques_content": "2+3?", "options": ["4", "5"], "ques_answer": "B"}
    parts = {"subject": "sums", "ques_content": "Name both.", "ques_answer": ["one", {"b": "two"}]}
    assert read(lines(record | {"ques_analyze": "B"}, parts), ".jsonl") == [
        ("sums", "0", "2+3?", ("4", "5"), "B"),
        ("sums", "1", "Name both.", (), "one\ntwo"),
    ]


def test_columns_can_be_mapped_by_name_or_number(read):
    expected = [("quiz", "0", "Wer?", ("ich", "du"), "B")]
    named = {"question": "Frage", "answer": "lösung", "options": ["X", "Y"], "id": ""}
    assert read("id,Frage,X,Y,Lösung\n7,Wer?,ich,du,du\n", columns=named) == expected
    assert read("du;Wer?;ich;du\n", columns={"question": 2, "answer": 1, "options": [3, 4]}) == (
        expected
    )


def test_a_context_precedes_its_question(read):
    assert read("Context,Q,A\nAda is 9.,How old?,9\n")[0][2:] == ("Ada is 9.\n\nHow old?", (), 9)


@pytest.mark.parametrize(
    "options",
    [
        ["red", "dark blue"],
        ["A. red", "B. dark blue"],
        {"B": "dark blue", "A": "red"},
        {"label": ["1", "2"], "text": ["red", "dark blue"]},
        [{"label": "A", "text": "red"}, {"label": "B", "text": "dark blue"}],
        '["red", "dark blue"]',
        "['red', 'dark blue']",
        "['red' 'dark blue']",
        "red | dark blue",
        "red;dark blue;",
        "red, dark blue",
        "red\ndark blue",
        "(A) red (B) dark blue",
        "a) red; b) dark blue",
    ],
    ids=str,
)
def test_options_in_one_field_are_parted(read, options):
    [item] = read(lines({"question": "?", "choices": options, "answer": "B"}), ".jsonl")
    assert item[3:] == (("red", "dark blue"), "B")


@pytest.mark.parametrize(
    "key", ["B", "b", "(B)", "B.", "Ｂ", "Option B", "B. Blue", "blue", "Blue."]
)
def test_a_key_may_be_written_in_many_ways(read, key):
    assert targets(read(f"question,A,B,answer\n?,Red,Blue,{key}\n")) == ["B"]


@pytest.mark.parametrize(
    ("rows", "settings", "expected"),
    [
        ("x,y,z,0\nx,y,z,2", {}, "AC"),
        ("x,y,z,3\nx,y,z,1.0", {}, "CA"),
        ("x,y,z,1\nx,y,z,2", {"answer_base": 0}, "BC"),
        ("x,y,z,1\nx,y,z,2", {"answer_base": 1}, "AB"),
        ("2,4,6,2\n10,20,30,30", {}, "AC"),
        ("2,4,6,2\nx,y,z,z", {}, "AC"),
        ("2,4,6,2\nx,y,z,0", {}, "CA"),
        ("2,4,6,2", {"answer_as": "text"}, "A"),
        ("B,A,O,A\nx,y,z,C", {}, "AC"),
        ("B,A,O,A\nx,y,z,z", {}, "BC"),
        ("B,A,O,A", {"answer_as": "letter"}, "A"),
        ("CO,Co,C,Co", {}, "B"),
    ],
)
def test_other_rows_or_a_setting_settle_what_a_key_means(read, rows, settings, expected):
    text = "A,B,C,answer,question\n" + "".join(f"{row},?\n" for row in rows.split("\n"))
    assert targets(read(text, **settings)) == list(expected)


def test_numbers_are_read_by_value(read):
    text = 'question,answer\n?,"$1,450.00"\n?,−12\n?,1e3\n?,3/4\n?,１２\n?,12 apples\n'
    assert targets(read(text)) == [1450, -12, 1000, 0.75, 12, "12 apples"]
    assert targets(read('question,answer\n?,"9 * 2 = 18\n#### 18"\n?,#1')) == [18, "#1"]
    assert targets(read("question;answer\n?;1.234,5\n?;1,450\n")) == [1234.5, 1.45]
    assert targets(read('question,answer\n?,"2,5"\n', decimal="comma")) == [2.5]


CHOICE = "question,A,B,C,answer\n"
REFUSED = [
    (CHOICE + "?,x,y,z,1\n?,x,y,z,2", "line 2: the answer 1 is ambiguous.*quiz.answer_base=0"),
    (CHOICE + "?,2,4,6,2", "line 2: the answer 2 is ambiguous.*answer_as=text"),
    (CHOICE + "?,B,A,O,A", "line 2: the answer 'A' is ambiguous.*answer_as=letter"),
    (CHOICE + "?,x,y,z,0\n?,x,y,z,3", "line 2: the answer '0' is none of the options"),
    (CHOICE + "?,x,y,z,A\n?,x,y,z,D", "line 3: the answer 'D' is none of the options"),
    (CHOICE + "?,x,y,z,A. y", "line 2: the answer 'A. y' is none"),
    (CHOICE + "?,x,y,z,AC", "line 2: .* names several options"),
    (CHOICE + "?,x,x,z,x", "line 2: .* the text of two options"),
    (CHOICE + "?,x,,z,C", "line 2: option B is empty"),
    (CHOICE + "?,x,,,A", "line 2: there is only one option"),
    ("question,A,B,D,answer\n?,x,y,z,A", "line 1: the column for option C is missing"),
    ('question,options,answer\n?,"1,000,2,000",A', "line 2: cannot tell the options apart"),
    ("question,answer\n?,1\nWell, what?,2", "line 3: found 3 cells.*double quotes"),
    ('question,answer\n?,1\n"Open,2\n?,3', "line 3: a cell's quotes do not match"),
    ('question\tanswer\n"Open\t2\n?\t3', "line 2: a cell's quotes do not match"),
    ("question,answer\n?,1\n?,", "line 3: the answer is empty"),
    ("question,answer\n?,1\n,2", "line 3: the question is empty"),
    ("question,answer\n?,#DIV/0!", "line 2: the answer is the error"),
    ('question,answer\n?,"2,5"', "line 2: .* ambiguous.*decimal=comma"),
    ("question,answer\n?,5\n?,(12)", "line 3: .* ambiguous. Write -12 or 12"),
    ("question,answer\n?," + "word " * 30, "line 2: the answer has about 30 words.*scorer=rouge_l"),
    ("id,question,answer\n1,?,a\n1,?,b", "line 3: line 2 has the id '1' too"),
    ("id,question,answer\n1,?,a\n,?,b", "line 3: the id is empty"),
    ("question,answer,Correct Answer\n?,a,b", "line 1: both 'answer' and 'Correct Answer'"),
    ("Frage;Antwort\n?;a", "line 1: found no question among 'Frage', 'Antwort'.*quiz.columns="),
    ('question,answer,wrong answers\n?,a,"b, c"', "line 2: .* one wrong answer or several"),
    ("question,answer\n", "it holds no questions"),
    ("", "the file is empty"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[m[:40] for _, m in REFUSED])
def test_what_is_unclear_is_refused_with_its_line_and_a_remedy(read, text, message):
    with pytest.raises(DataError, match=rf"quiz\.csv[,:] {message}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINES + '{"question": "?"\n' + LINES, "line 5: this is not JSON"),
        (LINES + '{"question": "?"}', "line 5: found no answer"),
        (LINES + "7", "line 5: expected an object"),
        ('[{"question": {"a": 1}, "answer": 1}]', "record 1: the question is an object"),
        ('{"question": "?", "answer": NaN}', "line 1: the answer is empty"),
        ('{"question": "?", "answer": 1, "answer": 2}', "line 1: the answer is given twice"),
        ('{"dev": [{"a": 1}], "test": [{"a": 2}]}', "several lists: dev, test.*sheet=NAME"),
        ("[" * 70 + "]" * 70, "limit of 64 levels"),
        ("[" * 500_000, "limit of 64 levels"),
    ],
    ids=range(9),
)
def test_bad_json_is_refused_with_its_place(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text, ".json")


def test_json_numbers_keep_the_form_they_were_written_in(read):
    text = '{"id": 1.10, "question": "?", "options": [1.50, true], "answer": true}'
    assert read(text, ".jsonl") == [("quiz", "1.10", "?", ("1.50", "true"), "B")]


def test_a_workbooks_cells_are_read_as_shown(read):
    values = [0.1 + 0.2, 0.25, 1 / 3, 7, datetime.date(1969, 7, 20), True]
    book = workbook(Quiz=[["question", *"ABCDEF", "answer"], ["?", *values, "A"]])
    for cell, form in {"C2": "0%", "D2": "# ?/?", "E2": "000"}.items():
        book["Quiz"][cell].number_format = form
    assert read(book, ".xlsx")[0][3] == ("0.3", "25%", "1/3", "007", "1969-07-20", "TRUE")


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (1 / 3, "0.00", "0.33"),
        (4000 / 3, "#,##0", "1333"),
        (2 / 3, "0.0%", "66.7%"),
        (0.125, "0.00", "0.125"),
        (1 / 3, "General", "0.333333333333333"),
        (1 / 3, "0.00E+00", "0.333333333333333"),
    ],
)
def test_an_endless_fraction_has_the_digits_that_its_cell_shows(read, value, form, shown):
    book = workbook(Quiz=[["question", "A", "B", "answer"], ["?", value, "x", "A"]])
    book["Quiz"]["B2"].number_format = form
    assert read(book, ".xlsx")[0][3] == (shown, "x")


def test_a_merged_subject_holds_for_each_of_its_rows(read):
    book = workbook(Quiz=[["subject", "question", "answer"], ["Art", "?", 1], ["", "?", 2]])
    book["Quiz"].merge_cells("A2:A3")
    assert [item[0] for item in read(book, ".xlsx")] == ["art", "art"]


@pytest.mark.parametrize(
    ("value", "form", "message"),
    [
        ("=1+1", "General", "is a formula without a saved value"),
        ("#REF!", "General", "is the error #REF!"),
        (datetime.date(2024, 1, 2), "d-mmm", "is a date without a year"),
    ],
)
def test_a_cell_without_a_true_value_is_refused_only_where_it_is_read(read, value, form, message):
    book = workbook(Quiz=[["question", "answer", "notes"], ["?", 1, value], ["?", value]])
    book["Quiz"]["B3"].number_format = book["Quiz"]["C2"].number_format = form
    with pytest.raises(DataError, match=f"sheet Quiz, row 3: the answer {message}"):
        read(book, ".xlsx")


def test_several_sheets_of_questions_need_a_choice(read):
    book = workbook(Art=[["Q", "A"], ["?", 1]], Law=[["Q", "A"], ["?", 2]])
    with pytest.raises(DataError, match=r"several sheets hold questions: Art, Law.*quiz\.sheet"):
        read(book, ".xlsx")
    assert targets(read(book, ".xlsx", sheet="law")) == [2]
    assert [item[:2] for item in read(book, ".xlsx", sheet="*")] == [("art", "0"), ("law", "1")]


def test_a_file_beyond_a_limit_is_refused_unread(tmp_path, read, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(source.MOST_BYTES + 1)
    with pytest.raises(DataError, match="limit of 100 MB"):
        load(tmp_path / "huge.csv")
    with pytest.raises(DataError, match=r"line 2: .*limit of 1,000,000 characters"):
        read("question,answer\n" + "x" * 1_000_001 + ",1")
    assert len(read("question,answer\n" + "x" * 900_000 + ",1")[0][2]) == 900_000
    monkeypatch.setattr(workbook_reader, "MOST_UNPACKED_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2 * 10**6)
    with pytest.raises(DataError, match="1 MB unpacked"):
        load(tmp_path / "bomb.xlsx")


_PIECES = [*'[]{}",;:\t\n\x00 A1', "question", "answer", "options", '"question":', '"answer":', "é"]


@given(
    st.sampled_from([".csv", ".json", ".xlsx"]),
    st.sampled_from([b"", CSV.encode(), b"question,options,answer\n", b'{"question": 1, ']),
    st.binary(max_size=40) | st.lists(st.sampled_from(_PIECES)).map(lambda p: "".join(p).encode()),
)
def test_any_bytes_give_questions_or_a_message(tmp_path_factory, suffix, start, rest):
    path = save(tmp_path_factory.getbasetemp() / f"any{suffix}", start + rest)
    try:
        outcome = str(len(load(path)[0]))
    except DataError as error:
        outcome = str(error)
    assert re.match(rf"[1-9]|{re.escape(str(path))}", outcome)


SHAPES = {
    "numbered answers": (".csv", "Question,Answer 1,Answer 2,Correct\nWell?,x,y,2\n"),
    "numbered columns": (".csv", "Question #,Question,1,2,Answer\n7,Well?,x,y,y\n"),
    "a column's name": (".csv", "question,Option 1,Option 2,answer\nWell?,x,y,Option 2\n"),
    "a letter and its text": (".csv", "question,A,B,answer\nWell?,x,y,B - y\n"),
    "answers on offer": (".json", '[{"question": "Well?", "answers": ["x", "y"], "correct": "y"}]'),
    "arc": (".jsonl", '{"question": {"stem": "Well?", "choices": ["x", "y"]}, "answerKey": "B"}'),
    "by id": (".json", '{"0": {"question": "Well?", "options": ["x", "y"], "answer": "B"}}'),
    "by column": (".json", '{"question": ["Well?"], "options": [["x", "y"]], "answer": ["B"]}'),
    "pandas": (
        ".json",
        '{"question": {"5": "Well?"}, "options": {"5": "x|y"}, "answer": {"5": "B"}}',
    ),
}


@pytest.mark.parametrize(("suffix", "content"), SHAPES.values(), ids=SHAPES)
def test_other_tools_shapes_give_the_same_question(read, suffix, content):
    assert read(content, suffix) == [("quiz", "0", "Well?", ("x", "y"), "B")]


def test_a_row_of_mmlu_is_not_taken_for_a_header(read):
    rows = "Which part is green?,leaf,root,bark,seed,A\nWhich bears it?,stem,root,sap,seed,A\n"
    assert targets(read(rows + "And this?,w,x,y,z,C\n")) == ["A", "A", "C"]


def test_wrong_answers_become_options_among_which_the_right_one_moves(read):
    rows = [(f"Question {n}?", "right", "wrong", "worse") for n in range(20)]
    items = read(delimited([("question", "correct answer", "distractor1", "distractor2"), *rows]))
    assert {options["ABC".index(target)] for *_, options, target in items} == {"right"}
    assert set(targets(items)) == set("ABC")


def test_an_instruction_is_followed_by_its_input(read):
    record = {"instruction": "In French:", "input": "cat", "output": "chat"}
    assert read(lines(record), ".jsonl") == [("quiz", "0", "In French:\n\ncat", (), "chat")]


@pytest.mark.parametrize("key", ["b", "(B)", "b) y"])
def test_the_key_to_options_within_a_question_may_be_dressed(read, key):
    assert targets(read(f"question,answer\nWhich? (a) x (b) y,{key}\n")) == ["B"]


def test_letters_without_options_are_refused_unless_they_are_meant(read):
    content = "question,first,second,answer\n" + "Which?,x,y,B\n" * 3
    with pytest.raises(DataError, match="line 2: every answer is a letter, but there are no opt"):
        read(content)
    assert targets(read(content, scorer="exact")) == ["B"] * 3


def test_parquet_is_read_as_json_is(tmp_path):
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "quiz.parquet")
    assert load(tmp_path / "quiz.parquet")[0] == CLEAN
    table = pa.table({"question": ["?"], "answer": pa.array([0.1], pa.float32())})
    pq.write_table(table, tmp_path / "quiz.parquet")
    assert targets(load(tmp_path / "quiz.parquet")[0]) == [0.1]
    with pytest.raises(DataError, match="not readable Parquet"):
        load(save(tmp_path / "quiz.parquet", CSV))


def test_rows_from_python_are_read_as_a_file_is():
    from datasets import Dataset

    assert load(iter(RECORDS))[0] == load(Dataset.from_list(RECORDS))[0] == CLEAN
    with pytest.raises(DataError, match=r"row 1: expected a dictionary.*one split"):
        load({"test": RECORDS})


def test_points_between_semicolons_may_mark_thousands(read):
    text = "question;answer\n?;1.450\n?;12.500\n"
    with pytest.raises(DataError, match=r"line 2: .* ambiguous.*decimal=comma"):
        read(text)
    assert targets(read(text, decimal="comma")) == [1450, 12500]
    assert targets(read("question;answer\n?;1\u00a0450\n")) == [1450]


def test_a_superscript_in_a_workbook_stays_raised(read):
    book = workbook(Quiz=[["question", "answer"], ["", 1000]])
    raised = TextBlock(InlineFont(vertAlign="superscript"), "3")
    book["Quiz"]["A2"] = CellRichText("What is 10", raised, "?")
    assert read(book, ".xlsx")[0][2] == "What is 10³?"


def test_what_a_spreadsheet_has_spoilt_is_named(tmp_path):
    rows = "?,6-Jan,x,y,A\n?,x,#NAME?,y,A\n?,,,,7/20/1969\n?,,,,NaN\n"
    notes = load(save(tmp_path / "a.csv", CHOICE + rows))[1]
    assert "'7/20/1969' in line 4" in notes
    assert "'NaN' in line 5" in notes
    assert "'6-Jan' in line 2" in notes
    assert "'#NAME?' in line 3" in notes


def test_latex_in_a_list_keeps_its_backslashes(read):
    row = ["?", r"['\frac{1}{2}', '\beta']", "A"]
    items = read(delimited([["question", "options", "answer"], row]))
    assert items[0][3] == (r"\frac{1}{2}", r"\beta")
