"""The zeroeval, alpaca-eval, lemonade and csv exports, and `replay:` on them."""

import csv
import json

import pytest

from pytest_edueval import DataError, UsageError
from pytest_edueval.formats import formats_with
from pytest_edueval.formats.replayable import read_outputs
from pytest_edueval.results.loading import load_run
from tests.support.project import MMLU, REPLAY, SAMPLE
from tests.support.zeroeval import REPLIES, SUITE, as_json

SCORED = (SUITE, SAMPLE, "--edueval-select=zeroeval")
GSM = (SUITE, SAMPLE, "--edueval-select=gsm")


def export(ran, name):
    out = ran.folder / name
    formats_with("export")[name].export(load_run(ran.folder), out)
    return out


def replay(path):
    return f"--edueval-model=replay:{path}"


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("name", "model", "options"),
    [
        ("zeroeval", REPLIES, SCORED),
        ("zeroeval", REPLIES, (*SCORED, "--edueval-set=*.protocol=published")),
        ("alpaca-eval", REPLIES, (SUITE, SAMPLE, "--edueval-select=alpaca-eval")),
        ("lemonade", REPLAY, (MMLU, SAMPLE)),
        ("csv", REPLIES, (SUITE, SAMPLE)),
    ],
)
def test_an_export_replays_with_the_same_scores(project, name, model, options):
    first = project.run(*options, model)
    again = project.run(*options, replay(export(first, name)))
    assert (again.status, again.scores, again.outcomes) == (0, first.scores, first.outcomes)


@pytest.mark.parametrize("name", ["zeroeval", "csv"])
def test_samples_reasoning_and_awkward_text_survive(project, name):
    replies = [
        {"output": "<think>Perhaps 168", "finish_reason": "length"},
        {"output": "<think>24 * 7</think>" + as_json(168)},
        {"output": '=1+1,"x"\r\n学生 ' + "long " * 40_000 + "168"},
        {"output": "'-168"},
    ]
    lines = (json.dumps({"id": "gsm-sample-#0", "sample": n, **x}) for n, x in enumerate(replies))
    options = (*GSM, "--edueval-set=gsm.samples=4")
    first = project.run(*options, replay(project.write("r.jsonl", "\n".join(lines))))
    again = project.run(*options, replay(export(first, name)))
    assert [line["outcome"] for line in first.lines] == ["cut_off", "right", "right", "wrong"]
    assert again.lines == first.lines


def test_zeroeval_records_have_the_fields_that_its_scorers_read(project):
    out = export(project.run(*SCORED, REPLIES), "zeroeval")
    first = {file.stem: json.loads(file.read_text())[0] for file in out.iterdir()}
    shared = {"session_id", "chat_history", "model_input", "output", "generator", "configs"}
    assert all(shared <= record.keys() and record["dataset"] == n for n, record in first.items())
    assert (first["gsm"]["answer"], first["crux"]["answer"]) == ("168", "['rats', 'loop']")
    assert first["math-l5"]["problem"] in first["math-l5"]["chat_history"][0]
    assert first["mmlu-redux"]["correct_answer"] == "Humerus"
    assert first["zebra-grid"]["size"] == "2*2"
    assert first["zebra-grid"]["solution"]["rows"][0] == ["1", "omar", "gecko"]


def test_the_generator_of_a_result_file_is_the_name_that_upstream_looks_at(project):
    record = {"session_id": 9000, "dataset": "math-l5", "output": ["\\boxed{30}"]}
    file = project.write("o.json", json.dumps([record | {"generator": "Meta-Llama-3.1-8B"}]))
    options = (SUITE, SAMPLE, "--edueval-set=*.protocol=published")
    first = project.run(*options, replay(file))
    again = project.run(*options, replay(export(first, "zeroeval")))
    assert first.outcomes == again.outcomes == {"9000": "right"}


def test_alpaca_eval_gets_its_four_keys(project):
    out = export(project.run(SUITE, SAMPLE, REPLIES), "alpaca-eval")
    records = json.loads((out / "alpaca-eval.json").read_text())
    assert [list(r) for r in records] == [["instruction", "output", "generator", "dataset"]] * 3


def test_lemonade_gets_its_columns(project):
    ran = project.run(MMLU, SAMPLE, REPLAY)
    out = export(ran, "lemonade")
    details = table(out / "astronomy_detailed_results.csv")
    assert list(details[0]) == [
        "Question",
        "Prompt",
        "Correct Answer",
        "Generated Answer",
        "Correct",
    ]
    right = [row["Correct"] for row in details].count("True")
    assert table(out / "summary_results.csv")[0] == {
        "Subject": "astronomy",
        "Accuracy": str(ran.scores["mmlu/astronomy"]["accuracy"]["value"]),
        "Total Questions": "8",
        "Evaluated Questions": "8",
        "Correct Answers": str(right),
    }


def test_a_sample_of_mmlu_keeps_its_rows_in_lemonade(project):
    first = project.run(MMLU, SAMPLE, REPLAY, "--edueval-limit=12")
    assert project.run(MMLU, SAMPLE, replay(export(first, "lemonade"))).outcomes == first.outcomes


def test_a_cell_that_starts_like_a_formula_stays_text(project):
    outputs = {f"gsm-sample-#{n}": text for n, text in enumerate(["=A1", "+1", "-3", "@x", "\t=1"])}
    rows = table(export(project.run(*GSM, project.replies(outputs)), "csv") / "items.csv")
    assert [row["output"] for row in rows] == [f"'{text}" for text in outputs.values()]
    assert rows[2]["answer"] == "-3"


def test_errors_stay_errors_in_csv_and_are_left_out_of_other_formats(project):
    lines = [
        {"id": "gsm-sample-#0", "output": "168"},
        {"id": "gsm-sample-#1", "output": None, "outcome": "error", "error": "timed out"},
    ]
    file = project.write("r.jsonl", "\n".join(map(json.dumps, lines)))
    first = project.run(*GSM, replay(file))
    again = project.run(*GSM, replay(export(first, "csv")))
    assert (again.status, list(again.outcomes.values())) == (1, ["right", "error"])
    assert len(json.loads((export(first, "zeroeval") / "gsm.json").read_text())) == 1


def test_a_run_with_nothing_for_a_format_says_so(project):
    ran = project.run(*GSM, REPLIES)
    for name in ("lemonade", "alpaca-eval"):
        with pytest.raises(UsageError, match="nothing that this format holds"):
            export(ran, name)


RECORD = {"session_id": "a", "output": ["1"], "generator": "m"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("o.json", json.dumps([RECORD, RECORD]), "record 2: the id 'a' appears twice"),
        ("o.json", json.dumps([RECORD, {"session_id": "b"}]), "record 2: expected"),
        ("o.json", json.dumps([RECORD, RECORD | {"generator": "n"}]), "mixes m and n"),
        ("o.json", json.dumps([{"instruction": "a", "output": 1}]), "record 1: expected text"),
        ("o.csv", "Question,Generated Answer\nq,A", "only its name tells the subject"),
        ("o.csv", "id,output,sample\na,1,first", "record 1: invalid literal"),
    ],
)
def test_a_damaged_file_is_explained(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=message):
        read_outputs(tmp_path / name)


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16")]
)
def test_a_sheet_of_replies_is_read_as_a_spreadsheet_saves_it(tmp_path, separator, encoding):
    path = tmp_path / "items.csv"
    path.write_text(f'ID{separator}Output\n7{separator}"Café, ""4"";\nno more"\n', encoding)
    assert read_outputs(path).turns[None, "7", 0][0].text == 'Café, "4";\nno more'
