"""The page as an engineer uses it: on a desktop and on a phone, and by keyboard alone."""

import shutil
from itertools import pairwise

import pytest

from pytest_edueval.benchmarks import edueval, mmlu
from pytest_edueval.cli.main import main
from pytest_edueval.core.metrics import Metric
from pytest_edueval.core.outline import Outline, Task
from pytest_edueval.formats import baseline as baseline_format
from tests.report.browsing import focus_is_on_screen, listed, opened, press, tab_to, words
from tests.report.runs import edueval_command, edueval_marks, rate, save_run
from tests.support.project import ROOT


@pytest.fixture(params=[1280, 390])
def width(request):
    return request.param


@pytest.fixture
def report(visit, width, tmp_path, capsys):
    """Opens the page that `edueval report` writes of these runs."""

    def report(*runs):
        paths = (getattr(run, "path", run) for run in runs)
        status, _, error = edueval_command(
            capsys, "report", *paths, "--out", tmp_path / "page.html"
        )
        assert status == 0, error
        return visit(width=width)

    return report


def curve(page):
    tips = page.locator(".line-chart").first.locator("circle title").all_text_contents()
    return [tip.split(", ", 1)[1].split(" (")[0] for tip in tips]


def test_the_address_holds_the_view(report, tmp_path):
    page = report(save_run(tmp_path / "run", {"a": rate(10, 80)}))
    tab_to(page, "#search")
    page.keyboard.type("no")
    tab_to(page, "#outcome")
    page.keyboard.type("w")
    press(page, "#next")
    page.keyboard.press("Enter")
    press(page, ".item:nth-child(3) > summary")
    view = page.inner_text("#count"), opened(page)
    assert view == ("26 to 50 of 70", ["a-37"])
    page.reload()
    assert (page.inner_text("#count"), opened(page)) == view
    assert (page.input_value("#search"), page.input_value("#outcome")) == ("no", "wrong")
    assert focus_is_on_screen(page)
    press(page, "text=Link to this item")
    assert (page.inner_text("#count"), opened(page)) == ("26 to 50 of 80", ["a-37"])
    page.go_back()
    assert (page.inner_text("#count"), opened(page)) == view
    for _ in range(5):
        page.go_back()
    assert (page.inner_text("#count"), page.input_value("#search")) == ("1 to 25 of 80", "")


def test_four_runs_are_ranked_with_ties_as_in_the_terminal(report, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    names = [f"replay:results/Model-{size}B-Instruct.json.gz" for size in (1, 8, 70, 405)]
    runs = [
        save_run(tmp_path / str(right), {"a": rate(right)}, name=name)
        for name, right in zip(names, (20, 50, 79, 80), strict=True)
    ]
    page = report(*runs)
    ranking = page.locator("#ranking table").first
    rows = [row.split() for row in ranking.locator("tr:has(td)").all_inner_texts()]
    assert [row[:2] for row in rows] == list(
        map(list, zip(names[::-1], ["1=", "2=", "3", "4"], strict=True))
    )
    terminal = edueval_command(capsys, "leaderboard", *(run.path for run in runs))[1].split()
    assert all(" ".join(row) in " ".join(terminal) for row in rows)
    assert page.locator(".names li").all_inner_texts() == names
    press(page, f"#ranking a:text('{names[1]}')")
    assert page.input_value("#run") == names[1]


@pytest.mark.parametrize("key", ["step", "started"])
def test_runs_are_in_the_order_of_their_steps_or_else_of_time(report, tmp_path, key):
    for step in (1000, 200, 600):
        order = step if key == "step" else f"2026-01-{step // 100:02}T00:00:00+00:00"
        save_run(tmp_path / f"runs/{step}", {"a": rate(step // 20)}, **{key: order})
    page = report(*sorted(tmp_path.glob("runs/*")))
    assert [point.replace(",", "") for point in curve(page)] == [
        "200: 10.0%",
        "600: 30.0%",
        "1000: 50.0%",
    ]
    assert (page.input_value("#run"), page.input_value("#against")) == ("1000", "200")
    press(page, ".line-chart summary")
    assert "50.0% (40.4% to 59.6%)" in page.inner_text(".line-chart table")


def test_an_adaptive_run_shows_no_difference_over_its_chosen_items(report, tmp_path):
    old = save_run(tmp_path / "old", {"a": rate(36, 40)})
    estimated = {"n": 40, "estimated": True}
    scores = {
        "accuracy": {"value": 0.79, "low": 0.7, "high": 0.85, **estimated},
        "ability": {"value": 0.3, "low": 0.1, "high": 0.5, **estimated},
    }
    scores = {"quiz": {"n": 40, "total": 900, **scores}}
    new = save_run(tmp_path / "new", {"a": rate(20, 40)}, plan={"kind": "adaptive"}, scores=scores)
    page = report(old, new)
    assert page.locator(".change.worse").count() == 0
    assert "-40" not in page.inner_text("main")
    assert "estimated from 40 of 900 items" in words(page, ".tile")
    notes = words(page, "#verdicts")
    assert "90.0% for old and ~79.0% for new" in notes
    assert "an adaptive test asks the items that tell most" in notes
    assert "ability is the model's place" in notes
    press(page, "[data-flip='newly wrong']")
    assert "new chose its items adaptively" in page.inner_text("#findings")


def test_runs_that_do_not_compare_are_left_off_the_line_and_marked(report, tmp_path):
    def run(name, right, tasks=("anatomy", "virology"), shots=5, **more):
        marks = dict.fromkeys(tasks, rate(right, 10))
        return save_run(tmp_path / name, marks, mmlu(shots=shots), **more)

    page = report(
        run("first", 5),
        run("rerun", 0, plan={"kind": "rerun"}),
        run("one-subject", 10, tasks=["anatomy"]),
        run("zero-shot", 1, shots=0),
        run("second", 6),
    )
    assert curve(page) == ["first: 50.0%", "second: 60.0%"]
    assert "one-subject, zero-shot" in page.inner_text(".line-chart figcaption")
    ranking = words(page, "#ranking")
    assert "rerun is left out" in ranking
    assert "one-subject: not ranked" in ranking
    assert "10.0†" in ranking
    press(page, "#ranking a:text('zero-shot')")
    assert "mmlu.shots is 5" in page.inner_text("#findings")


def test_a_part_of_edueval_is_not_drawn_with_the_whole(report, tmp_path):
    def run(name, **values):
        marks = edueval_marks(
            {"1-1": 90} | {task[1:].replace("_", "-"): v for task, v in values.items()}
        )
        return save_run(tmp_path / name, marks, edueval())

    page = report(run("first", t2_1=10), run("part"), run("second", t2_1=30))
    assert curve(page) == ["first: 50.0%", "second: 60.0%"]
    assert "part: not ranked" in words(page, "#ranking")


def test_it_says_when_the_changes_are_not_from_the_gates_baseline(report, tmp_path):
    release = save_run(tmp_path / "release", {"a": rate(90)})
    other = save_run(tmp_path / "other", {"a": rate(20)})
    gates = ["quiz.accuracy drop <= 0.02"]
    new = save_run(tmp_path / "new", {"a": rate(51)}, gates=gates, baseline=release)
    assert report(other, new).locator(".warnings").count() == 0
    shutil.rmtree(release.path)
    page = report(other, new)
    warning = page.inner_text("#verdicts .warnings")
    assert "judged against release" in warning
    assert "the changes shown are from another run, other" in warning
    press(page, ".gates a")
    assert page.input_value("#against") == "other"


def test_an_exported_baseline_says_why_it_has_no_output(report, tmp_path):
    old = save_run(tmp_path / "old", {"a": "++"})
    [file] = baseline_format.export(old, tmp_path / "old.jsonl")
    page = report(save_run(tmp_path / "new", {"a": "+-"}), "--baseline", file)
    press(page, "[data-flip='newly wrong']")
    side = page.locator(".side").last.inner_text()
    assert "an exported file, which keeps outcomes and scores but no text" in side
    assert "--baseline FOLDER" in side
    assert listed(report(file)) == ["a-0", "a-1"]


@pytest.mark.parametrize(
    ("metric", "scores", "gist"),
    [
        (Metric("judge"), [0.5, 0.4, 0.9, 0.1], "judge: 0.5 → 0.1"),
        (
            Metric("rmse", high=None, better="lower", aggregate="root_mean_square"),
            [0.5, 2, 0, 7],
            "rmse: 0.5 → 7",
        ),
    ],
    ids=["judge", "rmse"],
)
def test_a_failed_gate_on_a_score_leads_to_the_items_that_fell_most(
    report, tmp_path, metric, scores, gist
):
    def run(name, scores, **more):
        outline = Outline("essays", 1, (Task("a", metrics=(metric,)), Task("b", metrics=(metric,))))
        marks = {"a": [{metric.name: score} for score in scores], "b": [{metric.name: 0.5}]}
        return save_run(tmp_path / name, marks, outline, **more)

    old = run("old", [0.5] * 4)
    page = report(run("new", scores, gates=[f"essays/a.{metric.name} drop <= 0.01"], baseline=old))
    assert page.locator(".verdict .tag").all_inner_texts() == ["2 scored worse", "1 scored better"]
    assert listed(page)[:2] == ["a-3", "a-1"]
    press(page, ".gates a")
    assert listed(page) == ["a-3", "a-1", "a-0", "a-2"]
    assert page.locator(".answer").first.inner_text() == gist
    assert focus_is_on_screen(page)


def test_a_long_id_is_shown_whole(report, tmp_path):
    task = "high_school_government_and_politics_" * 3
    page = report(save_run(tmp_path / "run", {task: "++"}))
    press(page, ".item:nth-child(2) > summary")
    code = page.locator(".item[open] > summary code").last
    assert code.inner_text() == f"{task}-1"
    assert code.evaluate("node => node.scrollWidth <= node.clientWidth")
    box = code.bounding_box()
    assert box["x"] + box["width"] <= page.viewport_size["width"]


def test_search_finds_words_in_any_order_in_the_items_own_text(report, tmp_path):
    questions = ["A red fox jumps.", "The fox is not red.", "Mind the step.", "A red hen."]
    edits = {
        f"a-{n}": {
            "question": question,
            "prompt": f"Solve each step: {question}\nHint {n}x\nThink step by step.",
        }
        for n, question in enumerate(questions)
    }
    page = report(save_run(tmp_path / "run", {"a": "++++"}, edits=edits))
    page.focus("#search")
    page.keyboard.type("RED fox")
    assert listed(page) == ["a-0", "a-1"]
    assert page.locator(".question mark").all_inner_texts() == ["red", "fox", "fox", "red"]
    for search, found in {"step": ["a-2"], "3x": ["a-3"], "(fox": []}.items():
        page.fill("#search", search)
        assert listed(page) == found


def test_a_change_is_coloured_only_where_the_ranking_has_no_tie(report, tmp_path):
    """35 items gained and 20 lost give a two-sided p of 0.058."""
    old = save_run(tmp_path / "old", {"a": "-" * 35 + "+" * 20 + rate(1000, 1264)})
    new = save_run(tmp_path / "new", {"a": "+" * 35 + "-" * 20 + rate(1000, 1264)})
    page = report(old, new)
    assert "+1.14 points from the baseline: within noise" in words(page, ".tile")
    assert "two-sided p 0.058" in words(page, ".tile")
    assert page.locator(".change.better").count() == 0
    assert "new 1= 2" in words(page, "#ranking table")
    press(page, "[data-flip='newly right']")
    assert "within noise" in page.inner_text("#findings")


def test_a_judges_criteria_task_names_and_skips_are_spelt_out(report, tmp_path):
    grades = {"clarity": {"score": 7.0, "points": 10, "reason": "Plain enough."}}
    edit = {
        "details": {"judge": 0.7, "grades": grades},
        "judgement": [{"output": '{"clarity": 7}'}],
    }
    marks, skips = edueval_marks({"5-1": 70}), {"the key is not among the options": 3}
    page = report(
        save_run(tmp_path / "run", marks, edueval(), edits={"5-1-1": edit}, skip_reasons=skips)
    )
    press(page, ".item:nth-child(2) > summary")
    assert words(page, ".side table") == "criterion score reason clarity 7 of 10 Plain enough."
    assert "{" not in page.inner_text("#list")
    [name] = next(task.aliases for task in edueval().declare_tasks(None) if task.name == "5-1")
    assert f"edueval/5-1 {name}" in page.locator("#task option").all_inner_texts()
    assert f"5-1 {name}" in page.inner_text("#scores")
    assert "3 items skipped: the key is not among the options" in page.inner_text("#verdicts")


@pytest.fixture(scope="module")
def simulation(tmp_path_factory):
    """The page of a bank that is tested on the models that it was fitted to."""
    folder, models = tmp_path_factory.mktemp("simulation"), ROOT / "fixtures/irt/heldout.csv"
    bank, page = folder / "bank.json", folder / "page.html"
    assert main(["irt", "fit", str(models), "--out", str(bank)]) == 0
    assert main(["irt", "simulate", str(bank), str(models), "--items=4", f"--html={page}"]) == 0
    return page


def test_simulated_strategies_have_labels_a_table_and_the_warning(
    visit, width, simulation, tmp_path
):
    shutil.copy(simulation, tmp_path / "page.html")
    page = visit(width=width)
    assert "are the bank's own, so the errors are lower" in page.inner_text(".warnings")
    strategies = set(page.locator(".document td:first-child").all_inner_texts())
    labels = page.locator(".line-chart").first.locator(".label")
    assert set(labels.all_text_contents()) == strategies >= {"random", "mixed"}
    heights = sorted(float(label.get_attribute("y")) for label in labels.all())
    assert min(lower - upper for upper, lower in pairwise(heights)) >= 12
    press(page, ".line-chart summary")
    assert page.locator(".line-chart table").first.is_visible()


def test_enter_on_next_moves_the_focus_to_the_new_items(report, tmp_path):
    page = report(save_run(tmp_path / "run", {"a": rate(60, 60)}))
    for first in ("a-25", "a-50"):
        press(page, "#next")
        assert first in page.evaluate("document.activeElement.innerText")
        assert focus_is_on_screen(page)
