"""What users of pytest expect: messages, -x and --lf, and a way from a failure to its test."""

import re
import shlex

import pytest

from tests.support.project import FORTY_PERCENT, GATE, MMLU, REPLAY, SAMPLE, suite_with

FAIL_WRONG = "--edueval-fail-wrong"


def test_an_assertions_message_is_saved_and_shown(project):
    body = "assert attempt.answer == item.target, f'<b>wanted {item.target}</b>'"
    project.script(FORTY_PERCENT, suite=suite_with(body))
    ran = project.run("test_numbers.py", "-v", "--edueval-html=page.html")
    assert ran.items["5"]["message"] == "<b>wanted 5</b>"
    assert "message" not in ran.items["1"]
    assert "<b>wanted 5</b>" in ran.text
    assert "&lt;b&gt;wanted 5" in ran.folder.with_suffix(".xml").read_text()
    bare = project.run("test_numbers.py", "--edueval-no-junit-properties")
    assert "<propert" not in bare.folder.with_suffix(".xml").read_text()


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_wrong_answer_can_be_an_ordinary_failure(project, workers):
    project.script(FORTY_PERCENT)
    ran = project.run("test_numbers.py", FAIL_WRONG, "-rf", "-n", workers)
    assert (ran.status, ran.scores["numbers"]["accuracy"]["value"]) == (1, 0.4)
    assert len(re.findall(r"(?m)^FAILED test_numbers.py::test_numbers\[", ran.text)) == 6
    assert sorted(project.run("test_numbers.py", FAIL_WRONG, "--lf").items) == list("456789")


def test_x_and_pdb_stop_at_the_first_wrong_answer(project):
    project.script(FORTY_PERCENT)
    assert list(project.run("test_numbers.py", FAIL_WRONG, "-x").items) == list("01234")
    calls = project.pytester.inline_run("test_numbers.py", FAIL_WRONG, "-x")
    assert len(calls.getcalls("pytest_exception_interact")) == 1


def test_a_failed_gate_names_tests_that_can_be_run_and_the_command_for_the_rest(project):
    project.script("return str(n) if n != 9 else 'no'")
    baseline = f"--edueval-baseline={project.run('test_numbers.py').folder}"
    project.script(FORTY_PERCENT)
    ran = project.run("test_numbers.py", baseline, "--edueval-gate=numbers.accuracy drop <= 0.1")
    nodeids = re.findall(r"(?m)^  (test_numbers.py::\S+)$", ran.text)
    assert sorted(project.run(*nodeids).items) == list("45678")
    [command] = re.findall("see them all with: edueval (.*)", ran.text)
    status, text = project.edueval(*shlex.split(command))
    assert (status, "ewly wrong" in text) == (0, True)
    assert "test_numbers[numbers/4]" in project.run("test_numbers.py", GATE).text


def test_a_second_model_gets_a_warning(project):
    ran = project.run(MMLU, SAMPLE, "--edueval-model=hf:another", REPLAY)
    assert (ran.status, "only the last" in ran.text) == (0, True)


def test_a_misspelt_key_that_may_differ_is_refused(project):
    project.script()
    baseline = f"--edueval-baseline={project.run('test_numbers.py').folder}"
    ran = project.run("test_numbers.py", baseline, "--edueval-baseline-allow=sytem")
    assert (ran.status, "Did you mean 'system'" in ran.text) == (4, True)


def test_a_subset_is_fixed_and_complete(project):
    strict = ("--edueval-gate=mmlu.accuracy >= 0", "--edueval-require-complete")
    subset = (MMLU, SAMPLE, REPLAY, "--edueval-set=mmlu.subset=12")
    ran = project.run(*subset, *strict)
    assert (ran.status, len(ran.lines), ran.scores["mmlu"]["total"]) == (0, 12, 12)
    assert set(project.run(*subset, "--edueval-seed=5").items) == set(ran.items)
    part = project.run(*subset, *strict, "-k", "astronomy")
    assert part.status == 1
    assert set(part.items) == {id_ for id_ in ran.items if "astronomy" in id_}


def test_the_reasons_for_skips_are_counted(project):
    body = "if item.id < '3':\n    pytest.skip('too easy')\nassert attempt.answer"
    project.script(suite=suite_with(body))
    assert project.run("test_numbers.py").results["skip_reasons"] == {"too easy": 3}
