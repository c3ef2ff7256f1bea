import math
from dataclasses import replace

import pytest

from pytest_edueval import Average, Metric, UsageError
from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.hashing import fingerprint
from tests.results.runs import (
    RMSE,
    finish,
    first,
    flipped,
    number,
    quiz,
    saved,
    start,
    task,
    verdict,
)
from tests.support.project import MMLU, NUMBERS, REPLAY, SAMPLE

DROP = "quiz.accuracy drop <= 0.02"


@pytest.fixture(scope="module")
def gsm_sized(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("base"), quiz(1319), first(1000))


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ("0.02", "passed"),
        ("0.019", "failed"),
        ("0.02 at 95%", "inconclusive"),
        ("0.03 at 95%", "passed"),
        ("0.01 at 95%", "failed"),
    ],
)
def test_forty_newly_wrong_and_fourteen_newly_right(gsm_sized, limit, expected):
    answer = flipped(first(1000), wrong=range(40), right=range(1000, 1014))
    result = verdict(quiz(1319), f"quiz.accuracy drop <= {limit}", answer, baseline=gsm_sized)
    assert (result.verdict, result.value) == (expected, pytest.approx(26 / 1319))
    assert result.reason.startswith("a drop of 0.0197 on all 1,319 items, from 0.7582 to 0.7384")
    assert "40 newly wrong, 14 newly right, p = 0.0003" in result.reason


def test_a_part_is_compared_with_the_same_part_of_the_baseline(gsm_sized):
    options = {"baseline": gsm_sized, "keep": lambda key: number(key) >= 990}
    result = verdict(quiz(1319), "quiz.accuracy drop <= 0", first(1000), **options)
    assert (result.verdict, result.value, result.baseline) == ("passed", 0, 10 / 329)


def test_a_drop_is_toward_worse(tmp_path):
    outline = quiz(task("quiz", 40, RMSE))
    base = saved(tmp_path, outline, lambda key: {"rmse": 3 + number(key) % 2})
    worse = verdict(outline, "quiz.rmse drop <= 1", lambda key: {"rmse": 5}, baseline=base)
    assert (worse.verdict, worse.value) == ("failed", pytest.approx(5 - math.sqrt(12.5)))
    better = verdict(outline, "quiz.rmse drop <= -1 at 95%", lambda key: {"rmse": 1}, baseline=base)
    assert better.verdict == "passed"
    assert better.low < better.value < better.high
    silent = verdict(outline, "quiz.no_answer drop <= 0.5", lambda key: "no_answer", baseline=base)
    assert (silent.verdict, silent.value) == ("failed", 1)


@pytest.mark.parametrize(
    ("metric", "drop"), [("accuracy", 0.05), ("macro_accuracy", 0.25), ("average", 0.25)]
)
def test_an_average_drops_by_the_mean_of_its_parts_drops(tmp_path, metric, drop):
    average = Average("quiz", (("quiz/a", "accuracy"), ("quiz/b", "accuracy")))
    outline = quiz(task("a", 10), task("b", 90), averages=(average,))
    base = saved(tmp_path, outline, lambda key: True)
    gate = f"quiz.{metric} drop <= 0.1"
    result = verdict(outline, gate, lambda key: key.task == "b" or number(key) < 5, baseline=base)
    assert result.value == pytest.approx(drop)


PROMPT = {"file": "a.txt", "content": "0123456789"}
SETTINGS = {"protocol": "chat", "temperature": 0.0, "max_tokens": 256, "prompt": PROMPT}
JUDGED = quiz(task("quiz", 10, needs_judge=True), settings=SETTINGS)
JUDGE = ModelInfo("openai:one", {"concurrency": 4})


def set_up(**settings):
    return {"outlines": replace(JUDGED, settings=SETTINGS | settings)}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (set_up(protocol="plain"), 'protocol is "chat" in the baseline and "plain" in this run'),
        (set_up(temperature=0.7), "quiz.temperature is 0.0 in the baseline and 0.7"),
        (set_up(max_tokens=64), "quiz.max_tokens is 256"),
        (set_up(system="Be brief"), "quiz.system is not set in the baseline"),
        (set_up(prompt=PROMPT | {"content": "abc"}), r"quiz.prompt is a.txt \(content 01234567\)"),
        ({"outlines": replace(JUDGED, version=2)}, "the version of quiz is 1"),
        ({"data": "other"}, "the data of quiz differs"),
        ({"judge": ModelInfo("openai:two")}, "the judge is openai:one in the baseline"),
        ({"judge": None}, "and not set in this run"),
    ],
)
def test_a_baseline_that_was_set_up_otherwise_is_refused(tmp_path, change, named):
    base = saved(tmp_path, JUDGED, first(5), judge=JUDGE)
    options = {"outlines": JUDGED, "judge": JUDGE} | change
    with pytest.raises(UsageError, match=named):
        start(options.pop("outlines"), DROP, baseline=base, **options)


def test_a_renamed_prompt_file_a_seed_and_a_judges_concurrency_do_not_matter(tmp_path):
    base = saved(tmp_path, JUDGED, first(5), judge=JUDGE)
    outline = set_up(prompt=PROMPT | {"file": "b.txt"})["outlines"]
    options = {"baseline": base, "judge": replace(JUDGE, settings={}), "seed": 7}
    assert verdict(outline, DROP, first(5), **options).verdict == "passed"


def test_a_judge_that_was_given_a_revision_since_is_the_same_judge(tmp_path):
    base = saved(tmp_path, JUDGED, first(5), judge=JUDGE)
    pinned = ModelInfo(JUDGE.spec, {"revision": "june"}, fingerprint="abc")
    assert verdict(JUDGED, DROP, first(5), baseline=base, judge=pinned).verdict == "passed"


def test_a_new_setting_voids_a_baseline_only_if_it_is_given_a_value(tmp_path):
    base = saved(tmp_path, quiz(10), first(5))
    left_alone = quiz(10, settings={"top_k": 0}, defaults=("top_k",))
    assert verdict(left_alone, DROP, first(5), baseline=base).verdict == "passed"
    with pytest.raises(UsageError, match=r"quiz\.top_k is not set in the baseline and 5"):
        start(quiz(10, settings={"top_k": 5}), DROP, baseline=base)


@pytest.mark.parametrize("key", ["max_tokens", "quiz.max_tokens"])
def test_an_allowed_setting_may_differ_and_the_verdict_says_so(tmp_path, key):
    options = {"baseline": saved(tmp_path, JUDGED, first(5), judge=JUDGE), "judge": JUDGE}
    longer = set_up(max_tokens=512)["outlines"]
    with pytest.raises(UsageError, match="add --edueval-baseline-allow=max_tokens"):
        start(longer, DROP, **options, allow=("other.max_tokens", "items"))
    with pytest.raises(UsageError, match=r"baseline: quiz\.system is not set"):
        start(set_up(max_tokens=512, system="Hi")["outlines"], DROP, **options, allow=(key,))
    result = verdict(longer, DROP, first(5), **options, allow=(key, "system"))
    assert result.verdict == "passed"
    assert result.reason.endswith("; it differs from the baseline in quiz.max_tokens")


def asking(*questions):
    """The options of a run whose items are these questions, in order."""
    own = {f"quiz-{n}": fingerprint(text, (), None)[:12] for n, text in enumerate(questions)}
    return {"digests": {"quiz": own}, "data": "".join(questions)}


def knowing(known, *questions):
    def answer(key):
        return {"outcome": questions[number(key)] in known, "question": questions[number(key)]}

    return answer


def test_allowing_items_pairs_the_questions_that_both_runs_share_wherever_they_moved(tmp_path):
    base = saved(tmp_path, quiz(6), knowing("abc", *"abcdxx"), **asking(*"abcdxx"))
    options = {"baseline": base, "require_complete": True, **asking(*"NabCdxx")}
    with pytest.raises(UsageError, match="add --edueval-baseline-allow=items"):
        start(quiz(7), DROP, **options)
    result = verdict(quiz(7), DROP, knowing("aNC", *"NabCdxx"), **options, allow=("items",))
    assert (result.verdict, result.value) == ("failed", 1 / 5)
    assert [key.id for key in result.items] == ["quiz-2"]
    assert "of which 5 have this metric in both runs" in result.reason
    assert result.reason.endswith("its items (2 new or changed, and left out)")
    with pytest.raises(UsageError, match="shares no item"):
        start(quiz(2), DROP, baseline=base, allow=("items",), **asking(*"YZ"))


def test_an_allowed_setting_may_change_the_examples_but_not_the_questions(tmp_path):
    five, none = (quiz(3, settings={"shots": shots}) for shots in (5, 0))
    options = {"baseline": saved(tmp_path, five, knowing("a", *"abc")), "allow": ("shots",)}
    assert verdict(none, DROP, knowing("a", *"abc"), **options, **asking(*"abc")).value == 0
    with pytest.raises(UsageError, match="the data of quiz differs"):
        start(none, DROP, **options, **asking(*"abX"))


def test_another_number_of_samples_pairs_whole_items(tmp_path):
    base = saved(tmp_path, quiz(4, settings={"samples": 2}), lambda key: key.sample == 0)
    options = {"baseline": base, "allow": ("samples",)}
    for samples in (1, 3):
        outline = quiz(4, settings={"samples": samples})
        assert verdict(outline, DROP, first(4), **options).value == -0.5


def test_a_complete_run_needs_leave_for_a_changed_test(tmp_path):
    options = {"baseline": saved(tmp_path, quiz(4, test="a"), first(2)), "require_complete": True}
    with pytest.raises(UsageError, match="add --edueval-baseline-allow=test"):
        start(quiz(4, test="b"), DROP, **options)
    result = verdict(quiz(4, test="b"), DROP, first(2), **options, allow=("test",))
    assert result.reason.endswith("it differs from the baseline in the test of quiz")


def test_only_what_a_drop_gate_covers_must_match(tmp_path):
    base = saved(tmp_path, quiz(10), first(5))
    run = start([quiz(10), quiz(4, name="new")], DROP, "new.accuracy >= 0.5", baseline=base)
    assert [gate.verdict for gate in finish(run, first(5)).gates] == ["passed", "passed"]
    with pytest.raises(UsageError, match="lacks 4 of the 4 selected items"):
        start([quiz(10), quiz(4, name="new")], "new.accuracy drop <= 0.1", baseline=base)


@pytest.mark.parametrize(
    ("gate", "answer", "keep", "named"),
    [
        (DROP, first(5), first(8), r"lacks 2 of the 10 selected items \(quiz-8, quiz-9\)"),
        (DROP, lambda key: bool(number(key)) or "error", None, "has an error for 1 of the 10"),
        ("quiz.f1 drop <= 0.1", first(5), None, "did not record quiz.f1"),
    ],
)
def test_a_baseline_with_gaps_is_refused(tmp_path, gate, answer, keep, named):
    base = saved(tmp_path, quiz(10), answer, keep=keep)
    with pytest.raises(UsageError, match=named):
        start(quiz(10), gate, baseline=base)


def test_an_item_that_the_baseline_skipped_must_be_skipped_again(tmp_path):
    def skipping(key):
        return True if number(key) else None

    base = saved(tmp_path, quiz(10), skipping)
    assert verdict(quiz(10), DROP, skipping, baseline=base).verdict == "passed"
    result = verdict(quiz(10), DROP, lambda key: bool(number(key)), baseline=base)
    assert (result.verdict, result.reason) == ("failed", "the baseline has no accuracy for 1 items")


@pytest.mark.parametrize(("optional", "expected"), [(True, "passed"), (False, "failed")])
def test_only_an_optional_metric_may_pair_on_some_items(tmp_path, optional, expected):
    outline = quiz(task("quiz", 10, Metric("mark", optional=optional)))
    base = saved(tmp_path, outline, lambda key: {"mark": 1} if number(key) < 6 else {})
    result = verdict(outline, "quiz.mark drop <= 0", lambda key: {"mark": 1}, baseline=base)
    assert result.verdict == expected
    assert ("of which 6 have this metric" in result.reason) == optional


@pytest.mark.parametrize(
    ("weights", "right", "warned"), [("new", 5, True), ("new", 6, False), ("w", 5, False)]
)
def test_the_same_outputs_from_other_weights_are_pointed_out(tmp_path, weights, right, warned):
    base = saved(tmp_path, quiz(10), first(5))
    notes = finish(start(quiz(10), DROP, baseline=base, weights=weights), first(right)).notes
    assert any("every output equals the baseline's" in note for note in notes) == warned


GATE = "--edueval-gate=numbers.accuracy drop <= 0.1"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("-q", "needs a baseline"),
        ("--edueval-baseline=nowhere", "nowhere does not exist"),
        ("--edueval-baseline=suites", "is not a saved run"),
        ("--edueval-baseline=conftest.py", "is neither a saved run nor"),
    ],
)
def test_a_missing_baseline_is_refused_before_the_model_is_asked(project, option, message):
    project.script()
    ran = project.run("test_numbers.py", GATE, option)
    assert (ran.status, project.asked) == (4, [])
    assert message in ran.text


def test_a_configured_baseline_is_recorded_with_no_gates_and_ordinary_runs_need_none(project):
    project.script()
    project.write("test_plain.py", "def test_plain(): pass")
    project.configure('baseline = "base"\ngates = ["numbers.accuracy drop <= 0"]')
    assert project.run("-m", "not evaluate").status == 0
    assert project.run("test_numbers.py", "--edueval-no-gates", "--edueval-out=base").status == 0
    assert project.run("test_numbers.py").verdicts == ["passed"]


def test_an_inserted_row_is_refused_and_never_mispaired(project):
    base = project.run(MMLU, SAMPLE, REPLAY).folder
    rows = project.path / "fixtures/mmlu/test/astronomy_test.csv"
    rows.write_text("Which is a star?,Mars,Vega,Io,Ceres,B\n" + rows.read_text())
    gated = [f"--edueval-baseline={base}", "--edueval-gate=mmlu.accuracy drop <= 0.5"]
    ran = project.run(MMLU, SAMPLE, REPLAY, *gated)
    assert ran.status == 4
    assert "the data of mmlu/astronomy differs" in ran.text
    assert project.run(MMLU, SAMPLE, REPLAY, *gated, "-k", "philosophy").verdicts == ["passed"]


def test_a_changed_test_is_pointed_out_and_a_new_comment_is_not(project):
    project.script()
    gated = ["test_numbers.py", GATE, f"--edueval-baseline={project.run('test_numbers.py').folder}"]
    project.write("test_numbers.py", NUMBERS + "    # exact\n")
    assert "has changed" not in project.run(*gated).text
    project.write("test_numbers.py", NUMBERS.replace("== item.target", "in item.target"))
    ran = project.run(*gated)
    assert ran.status == 0
    assert "the body of the test of numbers has changed since the baseline" in ran.text


def test_a_rerun_takes_what_was_not_right_and_judges_no_gate(project):
    project.script("""
        if n == 3:
            raise EngineError("no")
        return {1: "wrong", 2: ""}.get(n, str(n))
    """)
    earlier = project.run("test_numbers.py").folder
    project.script()
    project.configure('gates = ["numbers.accuracy drop <= 0"]')
    ran = project.run("test_numbers.py", f"--edueval-rerun={earlier}")
    assert (ran.status, ran.verdicts) == (0, [])
    assert ran.outcomes == dict.fromkeys("123", "right")


def test_a_baseline_that_no_gate_uses_is_pointed_out(tmp_path):
    base = saved(tmp_path, quiz(4), first(4), weights="older")
    [note] = finish(start(quiz(4), "quiz.accuracy >= 0", baseline=base), first(1)).notes
    assert note.startswith("no gate compares with the baseline")
    assert not finish(start(quiz(4), DROP, baseline=base), first(1)).notes


def test_a_sampled_baseline_is_refused_with_the_options_that_match_it(tmp_path):
    base = saved(tmp_path, quiz(4), first(4), keep=first(2), limit=2, seed=7)
    with pytest.raises(UsageError, match="it ran with --edueval-limit=2 and --edueval-seed=7"):
        start(quiz(4), DROP, baseline=base)
