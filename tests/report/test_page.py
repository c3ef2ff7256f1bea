"""The report page, in Chromium."""

import json
import shutil

import pytest

from pytest_edueval.benchmarks import edueval, mmlu
from pytest_edueval.benchmarks._mmlu.subjects import SUBJECTS
from pytest_edueval.formats import baseline
from pytest_edueval.report.page import write_page
from pytest_edueval.results.loading import load_run
from tests.report.runs import MARKUP, edueval_marks, rate, save_run

CHINESE = "学生喜欢数学"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        pytest.skip("these tests need chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def visit(tab, tmp_path):
    """Writes a page and opens it. Any script error, refusal or further request fails the test."""
    file, mishaps = tmp_path / "page.html", []
    listeners = {
        "pageerror": lambda error: mishaps.append(error),
        "console": lambda message: mishaps.append(message.text),
        "request": lambda request: request.url == file.as_uri() or mishaps.append(request.url),
    }

    def visit(*runs, baseline=None, width=1200):
        write_page(runs, file, baseline)
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(file.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert mishaps == []


def listed(page):
    return page.locator(".item > summary code").all_inner_texts()


def test_all_of_mmlu_can_be_searched_filtered_and_paged(visit, tmp_path):
    def run(name, wrong, **more):
        marks = {task: rate(own.size - wrong, own.size) for task, own in SUBJECTS.items()}
        return save_run(tmp_path / name, marks, mmlu(), **more)

    outputs = {"virology-165": f"{MARKUP} {CHINESE}"}
    page = visit(run("new", 12, outputs=outputs), baseline=run("old", 10))
    assert page.inner_text("#count") == "1 to 25 of 14,042"
    page.select_option("#outcome", "wrong")
    page.click("#next")
    assert page.inner_text("#count") == f"26 to 50 of {12 * 57}"
    page.select_option("#task", "mmlu/astronomy")
    assert page.inner_text("#count") == "1 to 12 of 12"
    page.select_option("#flipped", "flipped")
    assert listed(page) == ["astronomy-140", "astronomy-141"]
    page.click("[data-scope='mmlu/other']")
    page.fill("#search", "喜欢")
    assert listed(page) == ["virology-165"]
    shown = page.locator(".side pre").first.inner_text()
    assert shown == f"{MARKUP} {CHINESE}".replace("\x1b", "\\x1b")
    assert page.locator("img").count() == 0


def test_names_stay_text_too(visit, tmp_path):
    name = "</title><img src=x>\ud800"
    runs = [save_run(tmp_path / n, {"<img src=y>": "+-", "b": "+"}, name=name) for n in "ab"]
    page = visit(*runs, baseline=runs[0])
    assert page.inner_text("h1") == "</title><img src=x>\\ud800"
    page.click("#scores >> text=<img src=y>")
    assert listed(page) == ["<img src=y>-0", "<img src=y>-1"]
    assert page.locator("img").count() == 0


def test_verdicts_come_first_and_lead_to_what_broke(visit, tmp_path):
    old = save_run(tmp_path / "old", {"a": "-+++"})
    gates = ["quiz.accuracy >= 0.1", "quiz.accuracy >= 0.9"]
    page = visit(save_run(tmp_path / "new", {"a": "++?+"}, gates=gates), baseline=old)
    assert page.locator("section").first.inner_text().startswith("1 of 2 gates failed")
    assert page.locator(".gates code").all_inner_texts() == gates[::-1]
    assert listed(page)[0] == "a-2"
    page.click("text=1 newly right")
    assert listed(page) == ["a-0"]
    now, was = (side.locator("pre").first for side in page.locator(".side").all())
    assert (now.inner_text(), was.inner_text()) == ("I say yes", "I say no")
    assert now.bounding_box()["y"] == was.bounding_box()["y"]


def test_shared_examples_are_folded_and_not_searched(visit, tmp_path):
    page = visit(save_run(tmp_path / "run", {"a": "+-"}))
    assert "zebras" not in page.inner_text("#list")
    page.click(".unfold")
    assert "zebras.\nQuestion 0 of a?\nAnswer:" in page.inner_text("#list")
    page.fill("#search", "zebras")
    assert page.inner_text("#count") == "No item matches"
    page.fill("#search", "QUESTION 1")
    assert listed(page) == ["a-1"]


def test_an_error_is_listed_first_with_its_cause(visit, tmp_path):
    page = visit(save_run(tmp_path / "run", {"a": "+!"}))
    assert "the server went away" in page.inner_text(".item[open]")


def test_an_exported_baseline_shows_outcomes_without_text(visit, tmp_path):
    [file] = baseline.export(save_run(tmp_path / "old", {"a": "++"}), tmp_path / "old.jsonl")
    page = visit(save_run(tmp_path / "new", {"a": "+-"}), baseline=load_run(file))
    assert "exported file" in page.locator(".side").last.inner_text()
    assert listed(visit(load_run(file))) == ["a-0", "a-1"]


def test_dimensions_and_checkpoints_are_charted_on_a_phone_in_the_dark(visit, tmp_path):
    def run(name, recall):
        values = {"1-1": recall, "1-2": 40, "2-1": 80, "2-4": 20, "3-2": 70, "3-5": 9}
        return save_run(tmp_path / name, edueval_marks(values), edueval())

    page = visit(run("step-1", 40), run("step-2", 90), width=360)
    radar = " ".join(page.text_content(".radar svg").split())
    for spoke in ("memory 65.0%", "understanding 50.0%", "application 70.0%", "ethics not run"):
        assert spoke in radar
    tips = page.locator(".line-chart").first.locator("circle title").all_text_contents()
    assert [tip.split(" (")[0] for tip in tips] == [
        "average, step-1: 50.0%",
        "average, step-2: 60.0%",
    ]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    backgrounds = set()
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_an_adaptive_run_plots_its_estimate_item_by_item(visit, tmp_path):
    results = save_run(tmp_path / "run", {"a": "+-"}).results
    trace = [{"items": n, "estimate": 0.6, "low": 0.5, "high": 0.7} for n in (1, 2)]
    results["plan"] = {"kind": "adaptive", "benchmarks": {"quiz": {"trace": trace}}}
    results["scores"]["quiz"]["accuracy"] |= {"value": 0.6, "estimated": True}
    (tmp_path / "run/results.json").write_text(json.dumps(results))
    page = visit(load_run(tmp_path / "run"))
    assert page.inner_text(".tile b") == "~60.0%"
    assert page.locator(".line-chart circle title").all_text_contents() == [
        f"estimated accuracy, {n}: 60.0% (50.0% to 70.0%)" for n in (1, 2)
    ]
