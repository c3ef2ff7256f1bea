"""No column is dropped unseen, and every remedy works when it is pasted.

The sample rows are model-written, in the shapes of public data sets.
"""

import json
import re
import sys
from io import BytesIO, TextIOWrapper
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_edueval import DataError
from pytest_edueval.cli.main import main
from tests.support.questions import delimited, lines, load, remedies, save, workbook

FILES = Path(__file__).with_name("question_files")


def shown(project, path):
    """What `edueval show` prints, under the first remedy if the file is refused."""
    status, text = project.edueval("show", path)
    if status:
        status, text = project.edueval("show", path, *remedies(text)[0])
    assert status == 0, text
    return " ".join(text.split())


SAMPLES = {
    "all-of-the-above.csv": r"D\. All of the above .* key: D",
    "ans-columns.jsonl": r"kitchen\. Who dropped the plate\? A\. The cook .* key: C .* key: A",
    "body-dropped.json": r"user: A baker makes 48 .* How many rolls are left\?",
    "chat-input.jsonl": r"system: Reply with one word\. user: What .* lemon\? key: yellow",
    "decimal-comma-replies.csv": r"as a number \(2\).* key: 2\.5",
    "glued-distractors.csv": r"A\. Oxygen B\. Steam C\. Helium D\. Argon",
    "headerless-tsv.tsv": r"user: Lena kauft Brot, Milch, .* key: 8",
    "null-answer-with-label.jsonl": r"C\. 11 .* key: C",
    "number-with-unit.jsonl": r"as a number \(2\)",
    "pair-among-numbers.jsonl": r"key: \(4,7\)",
    "pipes-in-options.csv": r"A\. \|x\| B\. x - 1 C\. -x",
    "premise-dropped.jsonl": r"user: The kettle began to whistle\. cause A\. The water",
    "semicolon-lists.csv": r"user: Are bats blind\? .* No, bats can see",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_that_was_misread_is_read_or_leads_to_its_reading(project, name):
    assert re.search(SAMPLES[name], shown(project, FILES / name))


@pytest.mark.parametrize("name", ["squad-nested.json", "target-scores.json"])
def test_a_shape_that_no_setting_reads_leads_to_rows_from_python(project, name):
    status, text = project.edueval("show", FILES / name)
    assert (status, remedies(text)) == (4, [])
    assert 'questions([{"question": ..., "answer": ...}, ...], name=' in text


# Rows, and what the first prompt must hold.
INCOMPLETE = {
    "a reading": (
        [{"article": "It sails at six.", "answer": "B", "question": "When?", "options": "5|6"}],
        "It sails at six. When?",
    ),
    "a short premise": (
        [{"premise": "It rained.", "question": "effect", "options": "wet|dry", "answer": "A"}],
        "It rained. effect",
    ),
    "paragraphs in lists": (
        [{"pre_text": ["Sales were 40 in May."], "question": "Twice that?", "answer": 80}],
        "Sales were 40 in May. Twice that?",
    ),
    "numbers under any name": (
        [{"question": "How many?", "answer": 5, "Sachtext": "Ann has 7 plums and eats 2."}],
        "How many? Ann has 7 plums",
    ),
    "a passage in chinese": (
        [{"短文": "小明有五个苹果，吃了两个。", "问题": "还剩几个？", "答案": "3"}],
        "吃了两个。 还剩几个？",
    ),
    "one question for all rows": (
        [
            {"question": "Next word?", "answer": "window", "x": "She opened the"},
            {"question": "Next word?", "answer": "shoe", "x": "He tied his"},
        ],
        "Next word? She opened the",
    ),
    "two sentences": (
        [{"premise": "A man sleeps outside.", "hypothesis": "He is running.", "label": 2}],
        "A man sleeps outside. He is running.",
    ),
    "options, a passage and a key under other names": (
        [{"its_passage": "It opened in May.", "question": "When?", "m1": "May", "m2": "July"}
         | {"correct_num": "2"}],
        "It opened in May. When? A. May B. July",
    ),
    "options in one cell": (
        [{"question": "Which is red?", "Optionen": "Mars|Venus", "answer": "A"}],
        "A. Mars B. Venus",
    ),
    "options under names that are no series": (
        [{"question": "Which?", "left": "x", "right": "y", "answer": "B"}] * 3,
        "A. x B. y",
    ),
    "names in another language": (
        [{"Nr": 1, "Frage": "Wo liegt Lima?", "Antwort": "Peru", "Thema": "Erdkunde"}],
        "key: Peru",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("rows", "expected"), INCOMPLETE.values(), ids=INCOMPLETE)
def test_a_question_that_would_lack_a_part_is_refused_until_it_has_it(project, rows, expected):
    path = project.write("quiz.jsonl", lines(*rows))
    assert project.edueval("show", path)[0] == 4
    assert expected in shown(project, path)


ASKED = {"question": "How long is the warranty?", "answer": "Two years"}
SENTENCE = "All our kettles have a warranty of two years."


@pytest.mark.parametrize(
    "row",
    [
        ASKED | {"contexts": [SENTENCE]},
        ASKED | {"support": SENTENCE},
        ASKED | {"article": "Warranty terms"},
        {"description": "Checks that the bot knows our terms."} | ASKED,
        {"question_de": "Wie lange gilt die Garantie denn?"} | ASKED,
        {"Explanation": SENTENCE} | ASKED,
    ],
    ids=lambda row: min(row.keys() - ASKED.keys()),
)
def test_a_column_beside_a_whole_question_is_only_noted(tmp_path, row):
    [column] = row.keys() - ASKED.keys()
    path = save(tmp_path / "quiz.jsonl", lines(row))
    [item], notes = load(path)
    assert item[2] == ASKED["question"]
    assert f"does not see the column {column!r}" in notes
    assert load(path, ignore=column) == ([item], "")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("answer,wrong answers\nWhich?,Neon,Iron / Tin", r"[ABC]\. Tin"),
        ('answer,options\nWhich?,A,"a || b, !a"', r"A\. a \|\| b B\. !a"),
        ("answer,options\nWhich?,A,\"['a \\to b', '\\top']\"", r"A\. a \\to b B\. \\top"),
        ("answer,distractor 1,distractor 2\nWhich?,Both A and B,x,y", "letters are shuffled"),
        ("key\nWho?,1001\nWhy?,1002\nHow?,1005", "'key' are taken as the answers"),
        ("answer\nArea?,12 (cm2)", "as a number"),
    ],
)
def test_a_cell_that_can_be_taken_two_ways_is_read_rightly_or_named(project, cells, expected):
    assert re.search(expected, shown(project, project.write("quiz.csv", f"question,{cells}")))


def test_no_note_offers_to_show_the_model_other_right_answers(tmp_path):
    notes = load(save(tmp_path / "quiz.jsonl", lines(ASKED | {"Other answers": "24 months"})))[1]
    assert remedies(notes) == [["--edueval-set", 'quiz.ignore=["Other answers"]']]


def test_show_escapes_what_the_terminal_cannot_print(project, monkeypatch):
    path = save(project.path / "quiz.csv", "question,answer\nWhere?,Zürich")
    terminal = TextIOWrapper(BytesIO(), encoding="ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    assert main(["show", str(path)]) == 0
    assert rb"Z\xfcrich" in terminal.buffer.getvalue()


def test_a_second_fault_that_no_setting_mends_is_named_with_the_first(tmp_path):
    rows = "Body,question,answer\nAnn has 7 plums.,How many?,7\nBo has 2 figs.,How many?,\n"
    with pytest.raises(DataError, match=r"'Body'.*line 3: the answer is empty"):
        load(save(tmp_path / "quiz.csv", rows))


def test_a_sheet_that_is_passed_over_is_named(tmp_path):
    book = workbook(Art=[["Question", "Answer"], ["?", 1]], Law=[["Qeustion", "Answer"], ["?", 2]])
    assert "passed over the sheet 'Law'" in load(save(tmp_path / "a.xlsx", book), sheet="*")[1]


_NAMES = [
    *("question", "Question Text", "prompt", "answer", "label", "Correct Answer", "options"),
    *("A", "B", "C", "ans0", "ans1", "distractor 1", "incorrect answers", "id", "subject"),
    *("context", "Body", "premise", "rubric", "tools", "notes", "Frage", "it's", "12", "题目"),
]
_COLUMNS = [
    ["Who wrote it?", "What is left of 9?", "Why?"],
    ["Ann has 7 plums and eats 2.", "The kettle began to whistle.", "It sails at six today."],
    *(["A", "B", "A"], ["0", "1", "1"], ["1", "2", "2"], ["2,5", "1.450", "(12)"], ["", "", ""]),
    *(["x|y", "p|q|r", "1|2"], ["|x|; y; z", "a; b", "c; d"], ["red", "blue", ""], ["7", "7", "8"]),
    ["a long reply " * 6] * 3,
]
_WRITERS = {
    "quiz.csv": delimited,
    "semi.csv": lambda rows: delimited(rows, ";"),
    "quiz.jsonl": lambda rows: lines(*(dict(zip(rows[0], row, strict=True)) for row in rows[1:])),
    "quiz.json": json.dumps,
}


@st.composite
def tables(draw):
    usual = draw(st.sampled_from([[], ["question"], *[["question", "answer"]] * 4]))
    others = draw(st.lists(st.sampled_from(_NAMES), min_size=1, max_size=4))
    names = draw(st.permutations(list(dict.fromkeys(usual + others))))
    columns = [
        _COLUMNS[0] if name == "question" else draw(st.sampled_from(_COLUMNS)) for name in names
    ]
    return [names, *map(list, zip(*columns, strict=True))][: draw(st.integers(2, 4))]


@settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(tables(), st.sampled_from(list(_WRITERS)))
def test_each_column_is_used_or_listed_and_each_remedy_works(project, table, name):
    path = save(project.path / name, _WRITERS[name](table))
    status, text = project.edueval("show", path)
    readings = [] if status else [text]
    for options in remedies(text):
        status, reading = project.edueval("show", path, *options)
        assert status == 0, f"{text}\n{options}\n{reading}"
        readings.append(reading)
    for reading in readings:
        prompts = " ".join(reading.partition("\n--- ")[2].split())
        for column, *cells in zip(*table, strict=True):
            use = re.search(rf"(?m)^{re.escape(column)}  +(\w+)", reading)[1]
            if use in ("question", "context"):
                assert all(" ".join(cell.split()) in prompts for cell in cells)
            if use == "unused" and any(cells):
                assert re.search(f"does not see the column.*{re.escape(repr(column))}", reading)
