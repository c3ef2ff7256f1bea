import csv

import pytest

from pytest_edueval.benchmarks import crux, edueval, gsm, mmlu
from pytest_edueval.core.metrics import Metric
from pytest_edueval.core.outline import Outline, Task
from tests.report.runs import edueval_command, edueval_marks, rate, row_of, save_run
from tests.support.project import NUMBERS

TASKS = [f"{d}-{n + 1}" for d, size in enumerate((3, 5, 5, 4, 3, 4), 1) for n in range(size)]
# GPT-4o's zero-shot row in the EduEval paper (arXiv:2512.00290), whose average is 71.0.
GPT_4O = (
    "72.0,74.9,81.2,82.2,81.3,80.7,48.5,51.3,28.2,58.9,76.6,58.3,9.013,"
    "65.4,54.7,71.8,71.6,89.4,84.6,84.9,76.4,81.4,78.6,80.0"
)


@pytest.fixture
def board(capsys, tmp_path):
    """The CSV's rows by model, and the notes beside it."""

    def board(*runs, published=None):
        arguments = [run.path for run in runs]
        if published is not None:
            (tmp_path / "published.csv").write_bytes(published.encode())
            arguments += ["--published", tmp_path / "published.csv"]
        _, out, err = edueval_command(capsys, "leaderboard", *arguments, "--format=csv")
        return {row["model"]: row for row in csv.DictReader(out.splitlines())}, err

    return board


@pytest.fixture(scope="module")
def whole_edueval(tmp_path_factory):
    marks = edueval_marks(dict.fromkeys(TASKS, 30) | {"3-5": 12})
    return save_run(tmp_path_factory.mktemp("run"), marks, edueval(), name="ours")


@pytest.fixture(scope="module")
def two_of_zeroeval(tmp_path_factory):
    marks = {"gsm": rate(90), "crux": rate(50)}
    return save_run(tmp_path_factory.mktemp("run"), marks, gsm(), crux(), name="ours")


def ranks(rows):
    return {name: (row["rank"], row["tied with"]) for name, row in rows.items()}


def test_a_published_edueval_row_gets_its_published_average(board, whole_edueval):
    rows, _ = board(whole_edueval, published=f"Model,{','.join(TASKS)}\nGPT-4o,{GPT_4O}\n")
    theirs, ours = rows["GPT-4o"], rows["ours"]
    assert round(float(theirs["average"]), 1) == 71.0
    assert (theirs["source"], theirs["rank"], theirs["3-5"]) == ("published", "1", "9.013")
    assert (ours["source"], ours["rank"], ours["average"]) == ("run", "2", "30.0")


def test_edueval_fits_a_terminal_and_is_one_table_in_markdown(whole_edueval, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    out = edueval_command(capsys, "leaderboard", whole_edueval.path)[1]
    assert max(map(len, out.splitlines())) <= 80
    headers = [line.split() for line in out.splitlines() if line.startswith("model")]
    assert [title for header in headers for title in header if title in TASKS] == TASKS
    out = edueval_command(capsys, "leaderboard", whole_edueval.path, "--format=markdown")[1]
    assert out.count("| model |") == 1
    assert "| 3-4 | 3-5 rmse | 4-1 |" in out


def test_ranks_are_told_apart_by_pairing_items(board, tmp_path, capsys):
    # Both trail by 10 points. One loses on the leader's own items, and one on others.
    marks = {"lead": rate(60), "nested": rate(50), "crossed": rate(49)[::-1]}
    runs = [save_run(tmp_path / name, {"a": own}) for name, own in marks.items()]
    assert ranks(board(*runs)[0]) == {
        "lead": ("1", "3"),
        "nested": ("2", "3"),
        "crossed": ("3", "1 2"),
    }
    out = edueval_command(capsys, "leaderboard", *(run.path for run in runs))[1]
    assert row_of(out, "crossed")[:3] == ["3=", "1-2", "49.0"]


def test_equal_scores_share_a_rank(board, tmp_path):
    marks = {"a": rate(90), "b": rate(90), "c": rate(10)}
    rows, _ = board(*(save_run(tmp_path / name, {"a": own}) for name, own in marks.items()))
    assert ranks(rows) == {"a": ("1", "1"), "b": ("1", "1"), "c": ("3", "")}


def test_the_lowest_error_leads(board, tmp_path):
    essays = Outline("essays", 1, (Task("a", metrics=(Metric("e", high=None, better="lower"),)),))
    runs = [save_run(tmp_path / f"off-{e}", {"a": [{"e": e}] * 3}, essays) for e in (9, 2)]
    assert list(board(*runs)[0]) == ["off-2", "off-9"]


def test_a_score_over_fewer_tasks_is_not_ranked(board, tmp_path, two_of_zeroeval):
    rows, notes = board(two_of_zeroeval, save_run(tmp_path / "easy", {"gsm": rate(99)}, gsm()))
    assert ranks(rows) == {"ours": ("1", ""), "easy": ("", "")}
    assert "easy: not ranked" in notes
    assert "ours: its average (*) is over 2 of 4 parts" in notes


def test_one_models_runs_of_different_benchmarks_share_a_row(board, tmp_path):
    first = save_run(tmp_path / "1", {"gsm": rate(90)}, gsm(), name="m")
    second = save_run(tmp_path / "2", {"crux": rate(50)}, crux(), name="m")
    assert board(first, second)[0]["m"]["average"] == "70.0"
    again = save_run(tmp_path / "3", {"gsm": rate(80)}, gsm(), name="m")
    assert list(board(first, again)[0]) == ["m (1)", "m (3)"]


def test_errors_and_other_settings_are_noted(board, tmp_path):
    zero = save_run(tmp_path / "zero", {"anatomy": "++!"}, mmlu(shots=0))
    _, notes = board(zero, save_run(tmp_path / "five", {"anatomy": "+--"}, mmlu()))
    assert "zero: 1 error in mmlu" in notes
    assert "mmlu.shots is 0 in zero and 5 in five" in notes


def test_its_own_csv_is_safe_in_a_spreadsheet_and_reads_back(board, tmp_path, capsys):
    run = save_run(tmp_path / "run", {"a": rate(70), "b": rate(50)}, name="=1+1")
    out = edueval_command(capsys, "leaderboard", run.path, "--format=csv")[1]
    assert "quiz,'=1+1,run" in out
    rows, notes = board(save_run(tmp_path / "other", {"a": "+", "b": "-"}), published=out)
    assert (rows["'=1+1"]["accuracy"], rows["'=1+1"]["b"], notes) == ("60.0", "50.0", "")


@pytest.mark.parametrize(
    "text",
    [
        "model,gsm,crux\nbig,95.5,80.5\n",
        "\ufeffModel, GSM, CRUX, MMLU-Redux\r\nbig, 95.5%, 80.5 %, -\r\n",
        "Table 2;;\n\nmodel;gsm;crux\nbig;95,5;80,5\n",
        "model\tgsm.accuracy\tcrux acc\nbig\t0.955\t0.805\n",
        "task,model,metric,value\ngsm,big,Acc,95.5\ngsm,big,No answer,1\ncrux,big,Acc,80.5\n",
    ],
)
def test_published_scores_are_read_in_the_usual_layouts(board, two_of_zeroeval, text):
    row = board(two_of_zeroeval, published=text)[0]["big"]
    assert (row["gsm"], row["average"], row["rank"], row["tied with"]) == ("95.5", "88.0", "1", "")


def test_a_published_score_within_the_noise_is_tied(board, two_of_zeroeval):
    rows, _ = board(two_of_zeroeval, published="model,gsm,crux\nnear,91,52\n")
    assert ranks(rows) == {"near": ("1", "2"), "ours": ("2", "1")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header row"),
        ("name,gsm\nbig,90\n", "a column called model"),
        ("model,hellaswag\nbig,90\n", "Use the columns gsm, "),
        ("model,gsm\nbig,high\n", "line 2: gsm is 'high', not a number"),
        ("model,gsm\nbig,950\n", "line 2: gsm cannot be 950"),
        ("model,gsm\nbig,95,5\n", "line 2: found 3 cells under 2 columns"),
        ("model,gsm\n,95\n", "line 2: this row names no model"),
        ("model,gsm\nbig,95\nbig,90\n", "line 3: big has a second score for gsm"),
    ],
)
def test_a_bad_published_file_is_refused_with_its_line(board, two_of_zeroeval, text, message):
    rows, error = board(two_of_zeroeval, published=text)
    assert not rows
    assert message in error


def test_a_run_that_lacks_items_has_no_rank(project):
    project.write("test_numbers.py", NUMBERS)
    runs = {"few": {"0": "0", "1": "1"}, "whole": {str(n): str(n or "no") for n in range(10)}}
    for name, replies in runs.items():
        named = (f"--edueval-name={name}", f"--edueval-out={name}")
        project.run("test_numbers.py", project.replies(replies, f"{name}.jsonl"), *named)
    _, out = project.edueval("leaderboard", *runs)
    assert [row_of(out, name)[0] for name in runs] == ["-", "1"]
    assert "it lacks 8 of the items" in " ".join(out.split())
