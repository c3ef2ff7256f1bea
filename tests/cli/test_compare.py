import csv

import pytest
from scipy.stats import binomtest

from pytest_edueval.benchmarks import mmlu
from tests.report.runs import MARKUP, edueval_command, rate, row_of, save_run


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """1,319 items, of which 40 are newly wrong and 14 newly right."""
    folder, same = tmp_path_factory.mktemp("runs"), rate(1000, 1265)
    marks = {"old": "+" * 40 + "-" * 14 + same, "new": "-" * 40 + "+" * 14 + same}
    return [save_run(folder / name, {"a": own}).path for name, own in marks.items()]


def test_it_shows_the_change_its_evidence_and_every_flipped_item(pair, capsys):
    status, out, _ = edueval_command(capsys, "compare", *pair)
    n, _, a, b, change, low, _, high, *rest = row_of(out, "quiz/a")
    assert (status, n, a, b, change) == (0, "1,319", "78.8%", "76.9%", "-1.97")
    assert float(low) < -1.97 < float(high) < 0
    assert rest == ["40", "14", "0.0005"]
    assert "0.0003 one-sided" in out
    wrong, right = out.split("Newly wrong: 40")[1].split("Newly right: 14")
    assert [line.split()[0] for line in wrong.strip().split("\n")[2:]] == [
        f"a-{n}" for n in range(40)
    ]
    assert row_of(right, "a-53") == ["yes", "no", "yes", "Question", "53", "of", "a?"]


def test_csv_has_the_unrounded_figures(pair, capsys):
    _, out, _ = edueval_command(capsys, "compare", *pair, "--format=csv")
    row = next(csv.DictReader(out.splitlines()))
    assert (row["scope"], row["metric"]) == ("quiz", "accuracy")
    assert float(row["difference"]) == pytest.approx(-26 / 1319)
    assert float(row["p_two_sided"]) == pytest.approx(binomtest(14, 54).pvalue)


def test_a_long_list_is_cut_unless_all_is_asked_for(tmp_path, capsys):
    runs = [save_run(tmp_path / name, {"a": name * 60}).path for name in "+-"]
    assert "a-59" not in edueval_command(capsys, "compare", *runs)[1]
    assert "| a-59 |" in edueval_command(capsys, "compare", *runs, "--all", "--format=markdown")[1]


def test_what_else_differs_is_said_before_the_scores(tmp_path, capsys):
    runs = [save_run(tmp_path / f"{n}-shot", {"anatomy": "+-"}, mmlu(shots=n)).path for n in (0, 5)]
    out = edueval_command(capsys, "compare", *runs)[1]
    assert out.index("mmlu.shots is 0 in 0-shot and 5 in 5-shot") < out.index("scope")


def test_runs_with_nothing_in_common_are_refused(tmp_path, capsys):
    runs = [save_run(tmp_path / task, {task: "+"}).path for task in "ab"]
    status, _, err = edueval_command(capsys, "compare", *runs)
    assert status == 4
    assert "no scored item in common" in err


def test_a_reply_or_a_name_cannot_move_the_cursor(tmp_path, capsys):
    old = save_run(tmp_path / "old", {"a": "+"})
    new = save_run(tmp_path / "new", {"a": "-"}, name=MARKUP, outputs={"a-0": "\x1b[2J[red]"})
    out = edueval_command(capsys, "compare", old.path, new.path)[1]
    assert "\x1b" not in out
    assert row_of(out, "a-0")[2] == "\\x1b[2J[red]"


def test_two_benchmarks_of_one_run_are_paired_by_their_questions(project):
    project.write("sums.csv", "question,answer\n1+1?,2\n1+2?,3\n0+2?,2\n")
    project.write("app.py", "def answer(messages):\n    return str(1 + len(messages))\n")
    suite = """
        import pytest
        from pytest_edueval.benchmarks import questions

        @pytest.mark.evaluate(questions("sums.csv", name="plain"))
        def test_plain(item, attempt):
            assert attempt.answer == item.target

        @pytest.mark.evaluate(questions("sums.csv", name="terse", system="Be terse."))
        def test_terse(item, attempt):
            assert attempt.answer == item.target
    """
    folder = project.run(
        project.write("test_two.py", suite), "--edueval-model=python:app:answer"
    ).folder
    command = ["compare", folder, "--html=page.html", "--benchmarks", "plain"]
    status, out = project.edueval(*command, "terse")
    assert status == 0
    assert row_of(out, "terse")[:5] == ["3", "accuracy", "66.7%", "33.3%", "-33.33"]
    assert "system is not set in plain" in out
    assert "2 newly wrong" in (project.path / "page.html").read_text()
    status, out = project.edueval(*command, "ters")
    assert status == 4
    assert "Did you mean 'terse'?" in out
