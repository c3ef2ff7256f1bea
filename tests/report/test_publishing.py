import json

import pytest

from pytest_edueval.report.publishing import publish, publish_refusal, publish_start
from tests.report.runs import MARKUP, save_run


@pytest.fixture
def green(tmp_path):
    run = save_run(tmp_path / "run", {"a": "++"}, gates=["quiz.accuracy >= 0.5"])
    publish(run.path, tmp_path / "page.html", None)
    assert "1 gate passed" in (tmp_path / "page.html").read_text()
    return tmp_path / "page.html"


def test_a_refusal_replaces_the_last_page(green):
    publish_refusal(green, f"unknown scope {MARKUP}")
    page = green.read_text()
    assert "The run was refused" in page
    assert "unknown scope &lt;/script&gt;" in page
    assert "gate passed" not in page


def test_a_run_that_never_ends_leaves_a_page_that_says_so(green):
    publish_start(green)
    assert "has started and not finished" in green.read_text()


def test_a_notice_is_never_written_over_another_file(tmp_path):
    thesis = tmp_path / "thesis.html"
    thesis.write_text("<!doctype html>\n<p>Chapter 1")
    publish_refusal(thesis, "why")
    publish_start(tmp_path)
    assert thesis.read_text() == "<!doctype html>\n<p>Chapter 1"


@pytest.mark.parametrize("problems", [[], ["1 other test failed"]])
def test_passed_gates_are_not_green_in_a_run_that_failed(green, tmp_path, monkeypatch, problems):
    file = tmp_path / "run/results.json"
    failure = {"exit_code": 1, "problems": problems}
    file.write_text(json.dumps(json.loads(file.read_text()) | failure))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    publish(file.parent, green, None)
    summary = (tmp_path / "summary.md").read_text()
    assert summary.startswith("\n### ❌")
    assert 'class="card failed"' in green.read_text()
    assert all(problem in text for problem in problems for text in (summary, green.read_text()))
