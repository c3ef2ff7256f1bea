import os
import pty
import subprocess
import sys
from contextlib import suppress
from functools import partial

from pytest_edueval.plugin import terminal
from tests.support.project import FORTY_PERCENT, GATE, MMLU, REPLAY, SAMPLE


def test_a_log_has_no_dot_for_each_item(project):
    text = project.run(MMLU, SAMPLE, REPLAY).text
    assert "...." not in text.replace("collecting ...", "")
    assert "75.0%" in text


def test_one_item_is_shown_in_full(project):
    text = project.run(f"{MMLU}::test_mmlu[mmlu/astronomy/0]", SAMPLE, REPLAY).text
    for shown in ("The following are", "output    | Answer: C", "answer    | C", "target    | C"):
        assert shown in text


def test_v_shows_every_item_and_keeps_replies_as_text(project):
    project.script("return '\\x1b[2J[red]'")
    text = project.run("test_numbers.py", "-v").text
    assert text.count("WRONG") == 10
    assert "\\x1b[2J[red]" in text
    assert "\x1b" not in text


def test_a_failed_gates_tests_are_named_from_the_working_directory(project, monkeypatch):
    project.script(FORTY_PERCENT)
    project.configure("")
    monkeypatch.chdir(project.pytester.mkdir("below"))
    text = project.run("../test_numbers.py", GATE).text
    assert "\n  ../test_numbers.py::test_numbers[numbers/4]\n" in text


def test_a_terminal_gets_a_bar_with_running_accuracy(project):
    project.script("await asyncio.sleep(0.1)\nreturn str(n)", concurrency=1)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "pytest", "test_numbers.py"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    screen = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert "/10 items, accuracy 100.0%" in screen.decode()


def test_progress_has_no_accuracy_over_items_that_a_plan_chose(project, monkeypatch):
    monkeypatch.setattr(terminal, "LogLines", partial(terminal.LogLines, every=0))
    project.edueval("irt", "fit", "fixtures/irt/heldout.csv", "--out=bank.json")
    arguments = ["fixtures/irt/sums.csv", "--edueval-model=replay:fixtures/irt/replies.jsonl"]
    arguments.append("--edueval-limit=5")
    assert " items, accuracy " in project.run(*arguments).text
    text = project.run(*arguments, "--edueval-adaptive", "--edueval-bank=bank.json").text
    assert "edueval: 5/" in text
    assert " items, accuracy " not in text
