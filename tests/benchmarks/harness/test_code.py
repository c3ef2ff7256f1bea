"""Tasks that run the model's code. Every file and server here is the test's own."""

import json
import shutil
import socket

import pytest

from pytest_edueval.benchmarks._harness import sandboxing

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
SANDBOX = "--edueval-sandbox=bubblewrap"
PROBLEM = {
    "prompt": "def double(n):\n",
    "test": "def check(candidate):\n    assert candidate(2) == 4",
    "entry_point": "double",
}
RIGHT = "    return 2 * n"


@pytest.fixture
def humaneval(project):
    """Run lm-eval's own task on a stand-in problem, once for each reply."""

    def run(replies, *more):
        rows = "\n".join([json.dumps(PROBLEM)] * len(replies))
        project.write("data/hub/openai/openai_humaneval/test.jsonl", rows)
        replay = project.replies({f"humaneval-{n}": text for n, text in enumerate(replies)})
        return project.run("--edueval-task=humaneval", "--edueval-data=data", replay, *more)

    return run


def test_programs_are_judged_and_contained(humaneval, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        bodies = [
            "    return n",
            "    return (",
            "    import sys; sys.exit(0)",
            "    while True: pass",
            "    bytearray(3 * 2**30)",
            f"    open({str(tmp_path / 'escaped')!r}, 'w')",
            f"    import socket; socket.create_connection({server.getsockname()}, 2)",
        ]
        ran = humaneval([RIGHT, *(f"{body}\n{RIGHT}" for body in bodies)], SANDBOX)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (ran.status, list(ran.outcomes.values())) == (0, ["right"] + ["wrong"] * 7)
    assert ran.items["humaneval-1"]["message"] == "pass_at_1 is 0: AssertionError"
    assert "ran out of" in ran.items["humaneval-4"]["message"]
    assert ran.scores["humaneval"]["pass_at_1"]["value"] == 1 / 8
    assert list(tmp_path.iterdir()) == []


def test_programs_that_the_clock_ended_are_counted(humaneval, monkeypatch):
    monkeypatch.setattr(sandboxing, "wall_seconds", lambda seconds: 1.5)
    ran = humaneval(["    import time; time.sleep(60)"], SANDBOX)
    assert ran.outcomes == {"humaneval-0": "wrong"}
    assert "a program was ended by the clock" in ran.text


def test_nothing_runs_without_the_option(humaneval, tmp_path):
    ran = humaneval([f"    open({str(tmp_path / 'ran')!r}, 'w')"])
    assert (ran.status, list(tmp_path.iterdir())) == (4, [])
    assert SANDBOX in ran.text


def test_a_broken_sandbox_is_an_error(humaneval, tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no permission' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    ran = humaneval([RIGHT], SANDBOX)
    assert (ran.status, ran.outcomes) == (1, {"humaneval-0": "error"})


def test_a_task_that_runs_code_in_its_own_way_is_scored_in_the_sandbox(
    project, task_files, tmp_path
):
    source = """
        def score(doc, results):
            try:
                return {"acc": int(eval(results[0]) == doc["capital"]), "crashes": 0}
            except OSError:
                return {"acc": 0, "crashes": 1}
    """
    project.write("evaluating_replies.py", source)
    project.write(
        "own.yaml",
        f"""
        include: {task_files["choice"].with_name("_base")}
        task: own
        unsafe_code: true
        process_results: !function evaluating_replies.score
        metric_list: [{{metric: acc}}, {{metric: crashes, aggregation: mean, higher_is_better: no}}]
        """,
    )
    replies = {"own-0": "'Par' + 'is'", "own-1": f"open({str(tmp_path / 'escaped')!r}, 'w')"}
    replies["own-2"] = "__import__('os')._exit(0)"
    gate = "--edueval-gate=own.crashes <= 0.6"
    ran = project.run("--edueval-task=own.yaml", project.replies(replies), SANDBOX, gate)
    assert ran.outcomes == {"own-0": "right", "own-1": "wrong", "own-2": "wrong"}, ran.text
    assert ran.verdicts == ["failed"]
    assert "1 of 3 items did not record crashes" in ran.text
    assert list(tmp_path.iterdir()) == []
