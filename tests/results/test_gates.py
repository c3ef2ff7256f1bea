import re

import pytest
from pydantic import TypeAdapter
from statsmodels.stats.proportion import proportion_confint

from pytest_edueval import Metric, UsageError
from pytest_edueval.core.outline import Family
from pytest_edueval.results.gates import parse_gate
from pytest_edueval.results.run import Manifest
from tests.results.runs import RMSE, finish, first, number, quiz, start, task, verdict
from tests.support.project import MMLU, REPLAY, SAMPLE

MIXED = quiz(
    task("a", 10, groups=("group", "kind/x"), aliases=("first",)),
    task("b", 10, groups=("group", "kind/y")),
    task("essay", 10, Metric("rouge_l")),
    task("marks", 10, RMSE),
    task("absent", 0),
    facets={"grade": ("1", "2")},
    family=Family("all", ("quiz", "other")),
)


def texts(*gates, **options):
    return [gate.text for gate in start([MIXED, quiz(5, name="other")], *gates, **options).gates]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mmlu.accuracy >= 0.62", ("mmlu", "accuracy", True, 0.62, False, None)),
        ("a/3-5.rmse<=1e1", ("a/3-5", "rmse", False, 10, False, None)),
        ("a/v1.2.f1 drop <= .02 at 99.5%", ("a/v1.2", "f1", False, 0.02, True, 0.995)),
        ("a.accuracydrop<=0.02at95%", ("a", "accuracy", False, 0.02, True, 0.95)),
        ("a.accuracy drop <= -0.01", ("a", "accuracy", False, -0.01, True, None)),
        ("a.price_drop <= 3", ("a", "price_drop", False, 3, False, None)),
        ("a.drop drop <= 3", ("a", "drop", False, 3, True, None)),
    ],
)
def test_gates_are_read_with_or_without_spaces(text, expected):
    g = parse_gate(text, required=True)
    assert (g.scope, g.metric, g.at_least, g.threshold, g.drop, g.confidence) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("quiz.accuracy > 0.5", "cannot read"),
        ("quiz.accuracy", "cannot read"),
        ("quiz.accuracy drop >= 0.1", "cannot read"),
        ("quiz.accuracy >= 0.5 at 95", "cannot read"),
        ("quiz.accuracy >= 0.5 at 0.95%", "above 50%"),
        ("quiz.accuracy >= 0.5 at 0%", "above 50%"),
        ("quiz.accuracy >= 0.5 at 100%", "below 100%"),
        ("quiz.accuracy >= 62", "Did you mean 0.62"),
        ("quiz.accuracy drop <= 2", "Did you mean 0.02"),
        ("quiz.rmse <= -1", "from 0 to inf"),
        ("quiz.rmse drop <= 1e999", "from 0 to inf"),
        ("quiz.ability drop <= 1", "no drop"),
        ("quiz.acuracy >= 0.5", "Did you mean 'accuracy'"),
        ("quiz/essay.accuracy >= 0.5", "unknown metric"),
        ("essay.rouge_l >= 0.5", "Did you mean 'quiz/essay'"),
        ("quiz/z*.accuracy >= 0.5", "unknown scope"),
        ("quiz/*.acuracy >= 0.5", "Did you mean 'accuracy'"),
        ("quiz/*.accuracy >= 50", "Did you mean 0.5"),
    ],
)
def test_a_gate_that_no_run_could_judge_is_refused(text, message):
    with pytest.raises(UsageError, match=message):
        texts(text)


@pytest.mark.parametrize(
    ("pattern", "scopes"),
    [
        ("quiz/*.accuracy", ["quiz/a", "quiz/b"]),
        ("quiz/*.rouge_l", ["quiz/essay"]),
        ("quiz/*.rmse", ["quiz/marks"]),
        ("quiz/gr*.accuracy", ["quiz/group"]),
        ("quiz/fir*.accuracy", ["quiz/first"]),
        ("quiz/kind/*.accuracy", ["quiz/kind/x", "quiz/kind/y"]),
        ("quiz/grade/?.accuracy", ["quiz/grade/1", "quiz/grade/2"]),
        ("*.accuracy", ["quiz", "other"]),
    ],
)
def test_a_glob_makes_a_gate_for_each_scope_that_has_the_metric(pattern, scopes):
    metric = pattern.partition(".")[2]
    assert texts(f"{pattern} <= 0.5") == [f"{scope}.{metric} <= 0.5" for scope in scopes]


@pytest.mark.parametrize(
    ("arguments", "status", "verdicts"),
    [
        ([], 0, ["passed"] * 4),
        (["-k", "astronomy"], 0, ["passed", "skipped"]),
        (["-k", "astronomy", "--edueval-require-complete"], 1, ["passed", "failed"]),
    ],
)
def test_the_unselected_scopes_of_a_glob_share_one_verdict(project, arguments, status, verdicts):
    ran = project.run(MMLU, SAMPLE, REPLAY, "--edueval-gate=mmlu/*.accuracy >= 0.5", *arguments)
    assert (ran.status, ran.verdicts) == (status, verdicts)
    assert ran.junit["gate[mmlu/astronomy.accuracy >= 0.5]"] == "passed"


def test_a_glob_over_benchmarks_means_those_that_run(project):
    gate = "--edueval-gate=*.accuracy >= 0.5"
    ran = project.run(MMLU, SAMPLE, REPLAY, gate, "--edueval-require-complete")
    assert [(g["gate"], g["verdict"]) for g in ran.results["gates"]] == [
        ("mmlu.accuracy >= 0.5", "passed")
    ]


@pytest.mark.parametrize("scope", ["quiz/a", "quiz/[ab]"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"required": True}, "failed"),
        ({"required": False}, "skipped"),
        ({"required": False, "require_complete": True}, "failed"),
    ],
)
def test_a_gate_with_nothing_selected_never_passes(scope, options, expected):
    only = {"keep": lambda key: key.task == "essay", **options}
    assert verdict(MIXED, f"{scope}.accuracy >= 0", lambda key: {}, **only).verdict == expected


def test_errors_fail_a_gate_and_stand_beside_the_score(project):
    project.script("""
        if n >= 6:
            raise EngineError("no")
        return str(n)
    """)
    ran = project.run("test_numbers.py", "--edueval-gate=numbers.accuracy >= 0.5")
    assert (ran.status, ran.verdicts) == (1, ["failed"])
    assert (ran.scores["numbers"]["n"], ran.scores["numbers"]["errors"]) == (6, 4)
    assert re.search(r"numbers +6 +accuracy +100.0% .* 4\n", ran.text)
    assert "of 10 selected items, 4 with an error" in ran.text


def test_a_value_that_equals_its_threshold_passes():
    outline = quiz(task("quiz", 3, Metric("f1")))
    scores = [0.1, 0.2, 0.6]
    for gate in ("quiz.f1 >= 0.3", "quiz.f1 <= 0.3"):
        assert verdict(outline, gate, lambda key: {"f1": scores[number(key)]}).verdict == "passed"


def test_a_near_miss_shows_enough_digits():
    result = verdict(quiz(3), "quiz.accuracy >= 0.66667", first(2))
    assert (result.verdict, result.reason) == ("failed", "0.666667 on all 3 items")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda key: None, "every item was skipped"),
        (lambda key: True, "no item recorded it"),
        (lambda key: {"outcome": True, "f1": 1} if number(key) else True, "1 of 5 items did not"),
    ],
)
def test_an_undefined_value_fails(answer, reason):
    result = verdict(quiz(5), "quiz.f1 >= 0", answer)
    assert result.verdict == "failed"
    assert reason in result.reason


@pytest.mark.parametrize("gate", ["quiz.accuracy >= 0.5", "quiz.accuracy >= 0.9 at 95%"])
def test_skipped_items_make_a_gate_partial(gate):
    def answer(key):
        return True if number(key) else None

    assert "on 9 of 10 items (1 skipped)" in verdict(quiz(10), gate, answer).reason
    assert verdict(quiz(10), gate, answer).verdict != "failed"
    assert verdict(quiz(10), gate, answer, require_complete=True).verdict == "failed"


@pytest.mark.parametrize(
    ("gate", "expected"),
    [
        (">= 0.55", "passed"),
        (">= 0.58", "inconclusive"),
        (">= 0.62", "inconclusive"),
        (">= 0.65", "failed"),
        ("<= 0.65", "passed"),
        ("<= 0.62", "inconclusive"),
        ("<= 0.55", "failed"),
    ],
)
def test_with_a_confidence_only_one_sided_bounds_decide(gate, expected):
    result = verdict(quiz(400), f"quiz.accuracy {gate} at 95%", first(240))
    assert result.verdict == expected
    assert (result.low, result.high) == pytest.approx(proportion_confint(240, 400, 0.1, "wilson"))


def test_an_inconclusive_gate_says_about_how_many_items_would_settle_it():
    gate = "quiz.accuracy >= 0.57 at 95%"
    reason = verdict(quiz(100), gate, first(60)).reason
    needed = int(re.search(r"about (\d+) items would settle it", reason)[1])
    for size, expected in ((needed * 8 // 10, "inconclusive"), (needed * 11 // 10, "passed")):
        assert verdict(quiz(size), gate, first(0.6 * size)).verdict == expected
    assert "too near" in verdict(quiz(100), gate, first(57)).reason


def test_bounds_are_corrected_for_the_number_of_gates_that_use_them():
    outline = quiz(*(task(name, 400) for name in "abcde"))
    run = start(outline, "quiz/*.accuracy >= 0.55 at 95%", "quiz.accuracy >= 0.55")
    *each, plain = finish(run, first(240)).gates
    assert ({result.verdict for result in each}, plain.verdict) == ({"inconclusive"}, "passed")
    assert each[0].low == pytest.approx(proportion_confint(240, 400, 0.02, "wilson")[0])


@pytest.mark.parametrize(
    ("threshold", "option", "status", "case"),
    [(0.9, "fail", 1, "failure"), (0.9, "pass", 0, "skipped"), (1, "pass", 1, "failure")],
)
def test_inconclusive_gates_fail_the_run_unless_excused(project, threshold, option, status, case):
    project.script("return str(n or 'x')")
    gate = f"numbers.accuracy >= {threshold} at 95%"
    ran = project.run(
        "test_numbers.py", f"--edueval-gate={gate}", f"--edueval-inconclusive={option}"
    )
    assert (ran.status, ran.junit[f"gate[{gate}]"]) == (status, case)


def test_a_manifest_crosses_between_processes_unchanged():
    manifest = start(MIXED, "quiz/*.accuracy >= 0.5 at 90%").manifest
    adapter = TypeAdapter(Manifest)
    assert adapter.validate_json(adapter.dump_json(manifest)) == manifest


def test_a_limit_of_one_on_a_rate_is_pointed_out():
    gates = ("quiz/*.no_answer <= 1", "quiz/a.accuracy >= 1", "quiz/marks.rmse <= 1")
    [note] = finish(start(MIXED, *gates), first(5)).notes
    assert "every score passes 'quiz/*.no_answer <= 1'" in note


def test_a_threshold_in_percent_is_given_as_a_rate():
    with pytest.raises(UsageError, match=r"For 62%, write 0\.62"):
        parse_gate("mmlu.accuracy >= 62% at 95%", required=True)
