"""The report page, in Chromium."""

import json

from pytest_edueval.benchmarks import edueval, mmlu
from pytest_edueval.benchmarks._mmlu.subjects import SUBJECTS
from pytest_edueval.core.metrics import Metric
from pytest_edueval.core.outline import Outline, Task
from pytest_edueval.results.loading import load_run
from tests.report.browsing import listed
from tests.report.runs import MARKUP, edueval_marks, rate, save_run

CHINESE = "学生喜欢数学"


def test_every_subject_can_be_searched_filtered_and_paged(visit, tmp_path):
    def run(name, wrong, **more):
        marks = dict.fromkeys(SUBJECTS, rate(20 - wrong, 20))
        return save_run(tmp_path / name, marks, mmlu(), **more)

    outputs = {"virology-16": f"{MARKUP} {CHINESE}"}
    page = visit(run("new", 12, outputs=outputs), baseline=run("old", 10))
    assert page.inner_text("#count") == "1 to 25 of 1,140"
    page.select_option("#outcome", "wrong")
    page.click("#next")
    assert page.inner_text("#count") == f"26 to 50 of {12 * 57}"
    page.select_option("#task", "mmlu/astronomy")
    assert page.inner_text("#count") == "1 to 12 of 12"
    page.select_option("#flipped", "flipped")
    assert listed(page) == ["astronomy-8", "astronomy-9"]
    page.click("[data-scope='mmlu/other']")
    page.fill("#search", "喜欢")
    assert listed(page) == ["virology-16"]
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


def test_a_failed_threshold_opens_on_an_item_that_is_not_right(visit, tmp_path):
    page = visit(save_run(tmp_path / "run", {"a": "+-+?"}, gates=["quiz.accuracy >= 0.9"]))
    assert listed(page) == ["a-1", "a-3", "a-0", "a-2"]


def test_an_axis_in_percent_never_stands_above_a_loss(visit, tmp_path):
    metrics = (Metric("loss", high=None, better="lower"), Metric("agreement"))
    marks = {"a": [{"loss": 3.0, "agreement": 0.4}, {"loss": 9.0, "agreement": 0.7}]}
    page = visit(
        save_run(tmp_path / "run", marks, Outline("fit", 1, (Task("a", metrics=metrics),)))
    )
    head, loss, agreement = page.locator(".panel > div .plot").all_inner_texts()
    assert ["%" in each for each in (head, loss, agreement)] == [False, False, True]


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


def fields(page, item):
    """The labelled texts of an item, as this run's side shows them."""
    page.fill("#search", item)
    labelled = page.locator(".side").first.locator(".field").all_inner_texts()
    return dict(" ".join(text.replace("\n", "\0", 1).split()).split("\0") for text in labelled)


def test_likelihoods_programs_tools_and_assertions_are_shown_as_text(visit, tmp_path):
    def scored(text, logprob):
        return {"prompt": "Ice is", "continuation": text, "logprobs": [logprob], "scored_tokens": 1}

    asked = [{"role": "user", "content": "Weather?"}]
    call = {"name": "lookup", "arguments": {"city": "<img src=x>"}}
    answered = [*asked, {"role": "assistant", "content": ""}, {"role": "tool", "content": "rain"}]
    program = {"command": ["python", "main.py"], "files": {"main.py": "print('<img>')"}}
    edits = {
        "a-0": {"transcript": [scored(" cold", -0.5), scored(" hot", -4.25)]},
        "a-1": {"executions": [{"program": program, "exit_code": 1, "stderr": "\x1b[31mboom"}]},
        "a-2": {
            "transcript": [
                {"prompt": asked, "output": "", "tool_calls": [call]},
                {"prompt": answered, "output": "Take a coat."},
            ]
        },
        "a-3": {"message": "assert '<b>' == 'yes'"},
    }
    page = visit(save_run(tmp_path / "run", {"a": "+-+-"}, edits=edits))
    assert "cold -0.500 1 likeliest hot -4.250 1" in fields(page, "a-0")["likelihoods"]
    assert fields(page, "a-1").items() >= {
        ("file main.py", "print('<img>')"),
        ("command", "python main.py: exit status 1"),
        ("stderr", "\\x1b[31mboom"),
    }
    assert list(fields(page, "a-2").items())[:3] == [
        ("tool call", 'lookup({"city": "<img src=x>"})'),
        ("tool result", "rain"),
        ("output 2", "Take a coat."),
    ]
    assert fields(page, "a-3")["assertion"] == "assert '<b>' == 'yes'"
    assert page.locator("img").count() == 0


def test_a_text_has_its_most_changed_tokens_marked(visit, tmp_path):
    pieces = ["The", " <b>", *[" word"] * 17, " end"]
    details = {"pieces": pieces, "token_kl": [0.002, 0.9, *[0.002] * 17, 0.4], "window": 8}
    edits = {"a-0": {"details": details, "distributions": "opaque-blob"}}
    page = visit(save_run(tmp_path / "run", {"a": "+"}, edits=edits))
    assert page.locator(".moved").all_text_contents() == [" <b>", " end"]
    assert page.locator(".moved").first.get_attribute("title") == "KL 0.9"
    assert "".join(pieces) in page.text_content(".side")
    assert "opaque-blob" not in page.content()


def test_flips_and_kl_are_shown_and_their_gates_lead_to_the_items(visit, tmp_path):
    def odds(*firsts):
        return {f"a-{n}": {"logprobs": [first, -1.0]} for n, first in enumerate(firsts)}

    old = save_run(tmp_path / "old", {"a": "++-+"}, edits=odds(-1, -1, -1, -1))
    gates = ["quiz.kl <= 0.001", "quiz.flips <= 0.1"]
    marks, edits = {"a": "+-++"}, odds(-1, -2, -1.5, -9)
    page = visit(
        save_run(tmp_path / "new", marks, edits=edits, gates=gates, baseline=old), baseline=old
    )
    assert "flips 50.0%" in " ".join(page.inner_text("#drift").split())
    page.click("text=quiz.kl <= 0.001")
    assert listed(page) == ["a-3", "a-1", "a-2", "a-0"]
    page.click("text=quiz.flips <= 0.1")
    assert listed(page) == ["a-1", "a-2"]


def test_items_drawn_by_margins_never_show_their_share_of_right_answers(visit, tmp_path):
    old = save_run(tmp_path / "old", {"a": rate(30, 40)})
    plan = {"kind": "early_stop", "stopped_early": True, "by_margins": ["quiz"]}
    estimate = {"value": 0.72, "low": 0.7, "high": 0.74, "n": 40, "estimated": True}
    scores = {"quiz": {"n": 40, "total": 900, "accuracy": estimate}}
    new = save_run(tmp_path / "new", {"a": rate(13, 40)}, plan=plan, scores=scores)
    text = visit(old, new, baseline=old).inner_text("main")
    assert "~72.0%" in text
    assert "not a fair sample" in text
    assert [each for each in ("32.5", "13 right", "-42.5") if each in text] == []


def test_any_two_runs_are_compared_item_by_item(visit, tmp_path):
    marks = {"first": "++++", "second": "+--+", "third": "--++", "last": "++++"}
    page = visit(*(save_run(tmp_path / name, {"a": own}) for name, own in marks.items()))
    page.click("#ranking a:text('third') >> nth=0")
    page.select_option("#against", "second")
    page.select_option("#flipped", "flipped")
    assert listed(page) == ["a-0", "a-2"]
    findings = page.inner_text("#findings")
    assert "1 newly wrong, 1 newly right" in findings
    assert "quiz accuracy changed by 0 points: within noise" in findings
    assert [side.split()[:2] for side in page.locator(".side h3").all_inner_texts()] == [
        ["third", "wrong"],
        ["second", "right"],
    ]


def test_an_id_that_means_another_question_is_not_paired(visit, tmp_path):
    other = {"a-0": {"digest": "other", "question": "Another question"}}
    old = save_run(tmp_path / "old", {"a": "++"}, edits=other)
    page = visit(save_run(tmp_path / "new", {"a": "--"}), baseline=old)
    page.select_option("#flipped", "flipped")
    assert listed(page) == ["a-1"]
