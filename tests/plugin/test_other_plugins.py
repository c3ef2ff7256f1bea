"""Benchmarks beside other plugins, as the real packages, and beside a project's own fixtures."""

import pytest

from tests.support.project import FORTY_PERCENT, GATE, NUMBERS, suite_with


@pytest.mark.parametrize("workers", ["0", "2"])
def test_an_item_that_a_rerun_recovers_has_one_count_and_one_line(project, workers):
    body = """
        if n in (1, 7) and not os.path.exists(f"tried-{n}"):
            open(f"tried-{n}", "w").close()
            raise RuntimeError("a hiccup")
        return str(n) if n < 4 else "no"
    """
    project.script(body)
    ran = project.run("test_numbers.py", "-p", "pytest_rerunfailures", "--reruns=2", "-n", workers)
    assert (ran.status, len(ran.lines), ran.scores["numbers"]["errors"]) == (0, 10, 0)
    assert all(count in ran.text.splitlines()[-1] for count in ("4 right", "6 wrong", "2 rerun"))
    assert len(project.asked) == 12, "a wrong answer is not asked again"


@pytest.mark.skipif(not hasattr(pytest, "Subtests"), reason="pytest has subtests from 9.0")
def test_subtests_make_one_outcome(project):
    body = """
        with subtests.test("some"):
            assert attempt.answer
        with subtests.test("right"):
            assert attempt.answer == item.target
    """
    project.script(FORTY_PERCENT, suite=suite_with(body, "subtests"))
    ran = project.run("test_numbers.py", GATE)
    assert (len(ran.lines), ran.scores["numbers"]["accuracy"]["value"]) == (10, 0.4)
    assert "4 right, 6 wrong" in ran.text


def test_a_random_order_changes_no_record_and_no_sample(project):
    project.script(FORTY_PERCENT)
    arguments = ("test_numbers.py", "--edueval-limit=7")
    plain = project.run(*arguments)
    shuffled = project.run(*arguments, "-p", "pytest_randomly", "--randomly-seed=3")
    assert shuffled.items == plain.items
    assert list(shuffled.items) != list(plain.items)


def test_a_test_that_times_out_is_an_error(project):
    project.script("await asyncio.sleep(60 if n == 3 else 0)\nreturn str(n)")
    ran = project.run("test_numbers.py", GATE, "-p", "pytest_timeout", "--timeout=2", process=True)
    assert (ran.status, ran.outcomes["3"], ran.verdicts) == (1, "error", ["failed"])


def test_an_assert_in_a_helper_decides_even_if_the_test_records(project):
    helper = "\ndef same(a, b):\n    assert a == b\n"
    body = "record(length=len(attempt.answer))\nsame(attempt.answer, item.target)"
    project.script(FORTY_PERCENT, suite=suite_with(body, "record") + helper)
    assert sorted(project.run("test_numbers.py").outcomes.values()) == ["right"] * 4 + ["wrong"] * 6


def test_the_marker_can_say_that_items_are_right_or_wrong(project):
    body = "record(length=1)\nCHECKS[0](attempt.answer, item.target)"
    suite = suite_with(body, "record").replace("Numbers())", "Numbers(), graded=False)")
    project.script(
        FORTY_PERCENT, suite=f"{suite}\ndef same(a, b):\n    assert a == b\nCHECKS = [same]"
    )
    assert project.run("test_numbers.py").scores["numbers"]["accuracy"]["value"] == 0.4


def test_a_projects_item_fixture_is_refused_with_the_remedy(project):
    project.script(suite=NUMBERS + "\n@pytest.fixture\ndef item(item):\n    return item\n")
    ran = project.run("test_numbers.py")
    assert (ran.status, "in the benchmark's load()" in ran.text) == (4, True)


def test_the_saved_row_is_the_attempt_that_was_judged(project):
    wrapper = "\n@pytest.fixture\ndef attempt(attempt):\n    return Attempt(attempt.answer[1:])\n"
    project.script("return f'*{n}'", suite=NUMBERS + wrapper)
    line = project.run("test_numbers.py").items["3"]
    assert (line["outcome"], line["answer"], line["output"]) == ("right", "3", "*3")


def test_escape_codes_in_an_engines_error_are_shown_as_text(project):
    project.script("raise EngineError('busy \\x1b[2J\\x1b[32m10 passed')")
    text = project.run("test_numbers.py", "-rA", process=True).text
    assert "\\x1b[2J" in text
    assert "\x1b" not in text
