import pytest
from markdown_it import MarkdownIt

from pytest_edueval.report.markdown import run_summary
from pytest_edueval.report.overview import overview_of
from tests.report.runs import MARKUP, rate, save_run
from tests.support.project import MMLU, REPLAY, SAMPLE

PASSES, FAILS = "quiz.accuracy >= 0.1", "quiz.accuracy >= 0.9"


@pytest.mark.parametrize(
    ("marks", "gates", "status", "state", "headline"),
    [
        ("+-", [PASSES], "finished", "passed", "1 gate passed"),
        ("+-", [PASSES, FAILS], "finished", "failed", "1 of 2 gates failed"),
        ("+-", [], "finished", "ungated", "No gate was judged"),
        ("+!", [], "finished", "failed", "1 item ended in an error"),
        ("++", [], "interrupted", "failed", "The run did not finish"),
        ("+-", ["quiz.accuracy >= 0.4 at 95%"], "finished", "inconclusive", "1 gate inconclusive"),
    ],
)
def test_only_a_sound_run_whose_gates_passed_is_green(
    tmp_path, marks, gates, status, state, headline
):
    run = save_run(tmp_path, {"a": marks}, gates=gates, status=status)
    assert (overview_of(run).state, overview_of(run).headline) == (state, headline)
    assert ("✅" in run_summary(run).split("\n")[1]) == (state == "passed")


def test_failed_gates_come_first_and_scores_after(tmp_path):
    text = run_summary(save_run(tmp_path, {"a": rate(50)}, gates=[PASSES, FAILS]))
    assert text.index(FAILS) < text.index(PASSES) < text.index("| 50.0% | 40.4 to 59.6 |")


def test_with_a_baseline_it_names_what_broke_and_quotes_no_question(tmp_path):
    old, new = save_run(tmp_path / "old", {"a": "++-"}), save_run(tmp_path / "new", {"a": "+--"})
    text = run_summary(new, old)
    assert "| 66.7% | 33.3% | -33.33 |" in text
    assert "| a-1 | yes | no |" in text
    assert "Question" not in text


def test_names_and_answers_stay_text(tmp_path):
    old = save_run(tmp_path / "old", {"a": "+"})
    new = save_run(tmp_path / "new", {"a": "-"}, name=MARKUP, outputs={"a-0": "<img src=x>"})
    html = MarkdownIt().enable("table").render(run_summary(new, old))
    assert not any(markup in html for markup in ("<img", "<a ", "<code", "<!--", "\x1b"))
    assert "&lt;img src=x&gt;" in html


def test_a_run_appends_its_summary_for_github_and_writes_its_page(project, monkeypatch):
    summary = project.write("summary.md", "An earlier step")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    gate = "--edueval-gate=mmlu.accuracy >= 0.9"
    ran = project.run(MMLU, SAMPLE, REPLAY, gate, "--edueval-html=out/page.html")
    assert ran.status == 1
    assert summary.read_text().startswith("An earlier step\n### ❌")
    assert "| mmlu | 32 | accuracy | 75.0% |" in summary.read_text()
    assert "1 gate failed" in (project.path / "out/page.html").read_text()
