import sys

import pytest

from tests.support.project import MMLU, NUMBERS, REPLAY, SAMPLE

GATE = "--edueval-gate=numbers.accuracy >= 0.5"


def with_body(body, arguments="item, attempt"):
    return NUMBERS.replace("item, attempt):", f"{arguments}):").replace(
        "assert attempt.answer == item.target", body
    )


def test_half_the_answers_wrong_is_a_passing_run(project):
    project.script("return str(n) if n % 2 else 'no'")
    ran = project.run("test_numbers.py", "-x", GATE)
    assert ran.status == 0
    assert ran.scores["numbers"]["accuracy"]["value"] == 0.5
    assert "5 wrong, 5 right" in ran.text
    assert set(ran.junit.values()) == {"passed"}


def test_each_outcome_is_told_apart(project):
    project.script("""
        if n == 3:
            raise EngineError("no luck")
        return ["0", "x", "", None, Reply("", cut_off=True)][n]
    """)
    ran = project.run("test_numbers.py", "--edueval-set=numbers.size=5")
    assert list(ran.outcomes.values()) == ["right", "wrong", "no_answer", "error", "cut_off"]
    scores = ran.scores["numbers"]
    assert (scores["n"], scores["errors"]) == (4, 1)
    assert [scores[name]["value"] for name in ("accuracy", "no_answer", "cut_off")] == [0.25] * 3
    assert ran.items["3"]["error"] == "no luck"
    assert ran.status == 1


def test_errors_fail_a_gate_that_the_score_would_pass(project):
    project.script("assert n < 6\nreturn str(n)")
    ran = project.run("test_numbers.py", GATE)
    assert ran.verdicts == ["failed"]
    assert ran.scores["numbers"]["errors"] == 4
    assert ran.junit["gate[numbers.accuracy >= 0.5]"] == "failure"


def test_the_assertion_alone_decides(project):
    project.script("return 'no'", suite=with_body("assert attempt.answer == 'no'"))
    assert project.run("test_numbers.py").scores["numbers"]["accuracy"]["value"] == 1


@pytest.mark.parametrize("mark", ["", "@pytest.mark.xfail\n"])
def test_broken_test_code_is_an_error(project, mark):
    project.script(suite=with_body("assert 1 / 0").replace("def test_", f"{mark}def test_"))
    ran = project.run("test_numbers.py")
    assert (ran.status, set(ran.outcomes.values())) == (1, {"error"})


def test_recorded_scores_are_averaged_and_gated(project):
    project.script(suite=with_body("record(f1=int(item.id) / 10)", "item, attempt, record"))
    ran = project.run("test_numbers.py", "--edueval-gate=numbers.f1>=0.45")
    assert (ran.verdicts, set(ran.outcomes.values())) == (["passed"], {"scored"})
    assert "accuracy" not in ran.scores["numbers"]


@pytest.mark.parametrize("call", ["f1=2", "f1=float('nan')", "accuracy=1", "f1='high'"])
def test_a_score_that_cannot_be_is_an_error(project, call):
    project.script(suite=with_body(f"record({call})", "item, attempt, record"))
    assert set(project.run("test_numbers.py").outcomes.values()) == {"error"}


@pytest.mark.parametrize(
    "body",
    [
        "attempt.answer.strip() == item.target",
        "return int(attempt.answer) == int(item.target)",
        "assert (attempt.answer == item.target, 'wrong')",
        "print(attempt.answer)",
        "assert attempt.answer, item.target",
    ],
)
def test_a_test_that_asserts_nothing_is_refused(project, body):
    project.script(suite=with_body(body))
    ran = project.run("test_numbers.py")
    assert ran.status == 4
    assert "every item would count as right" in ran.text


@pytest.mark.parametrize("body", ["check(attempt.answer)", "pytest.xfail('no')"])
def test_a_helper_or_xfail_can_say_wrong(project, body):
    project.script(suite=with_body(body) + "def check(answer): assert not answer")
    assert set(project.run("test_numbers.py").outcomes.values()) == {"wrong"}


def test_leaving_early_is_no_success(project):
    project.script(suite=with_body("pytest.exit('enough', returncode=0)"))
    assert project.run("test_numbers.py", GATE).status == 1


def test_a_marker_that_cannot_work_is_refused(project):
    suite = """
        import pytest, unittest
        from pytest_edueval.benchmarks import mmlu

        class TestIt(unittest.TestCase):
            @pytest.mark.evaluate(mmlu())
            def test_it(self):
                assert True
    """
    assert project.run(project.write("test_unit.py", suite), REPLAY).status == 4


def test_a_configured_gate_fails_on_a_benchmark_without_items(project):
    project.script(suite=NUMBERS + "def test_plain(): assert True")
    project.configure('gates = ["numbers.accuracy >= 0"]')
    assert project.run("test_numbers.py", "--edueval-set=numbers.size=0").status == 1


def test_stripped_assertions_are_refused(project):
    command = [sys.executable, "-O", "-m", "pytest", MMLU, SAMPLE, REPLAY, "--assert=plain"]
    result = project.pytester.run(*command)
    assert result.ret == 4
    assert "every item would count as right" in result.stderr.str()


def test_a_model_that_cannot_be_used_stops_the_run(project):
    project.script("raise FatalEngineError('wrong key')")
    ran = project.run("test_numbers.py", GATE)
    assert (ran.status, len(ran.lines), ran.verdicts) == (1, 1, ["failed"])
    assert "wrong key" in ran.text


def test_an_engine_that_never_answers_times_out(project):
    project.script("await asyncio.sleep(n == 4 and 1000)\nreturn str(n)")
    ran = project.run("test_numbers.py", GATE, "--edueval-timeout=1")
    assert (ran.status, ran.verdicts) == (1, ["failed"])
    assert list(ran.outcomes.values()) == ["right"] * 4 + ["error"]
    assert "no answer for 1 s" in ran.text


def test_a_solve_that_never_returns_times_out(project):
    stuck = NUMBERS.replace("return Attempt(", "await asyncio.Event().wait(); return Attempt(")
    project.script(suite=f"import asyncio{stuck}")
    ran = project.run("test_numbers.py", "--edueval-timeout=1")
    assert ran.status == 1
    assert "solve has neither returned" in ran.text


def test_an_engine_that_exits_stops_the_run(project):
    project.script("raise SystemExit(0)", fingerprint="weights")
    ran = project.run("test_numbers.py")
    assert ran.status == 1
    assert "called sys.exit(0)" in ran.text


def test_an_engine_may_name_itself_and_fail_to_close(project):
    project.script()
    conftest = project.path / "conftest.py"
    more = "    def __init__(self): self.name = 'mine'\n    def close(self): 1 / 0\n"
    conftest.write_text(conftest.read_text().replace("(Engine):\n", f"(Engine):\n{more}"))
    ran = project.run("test_numbers.py")
    assert (ran.status, ran.scores["numbers"]["n"], ran.results["model"]["name"]) == (0, 10, "mine")


def test_loading_is_no_stall(project):
    project.script()
    conftest = project.path / "conftest.py"
    slow = "async def start(self):\n        await asyncio.sleep(1.6)"
    conftest.write_text(conftest.read_text().replace("async def start(self):", slow))
    assert project.run("test_numbers.py", "--edueval-timeout=1").status == 0


def test_ordinary_tests_share_the_run_and_the_engine(project):
    project.script()
    project.write(
        "test_plain.py",
        """
        def test_direct(edueval_engine):
            assert edueval_engine.ask("7").text == "7"

        def test_fails():
            assert False
        """,
    )
    ran = project.run("test_numbers.py", "test_plain.py", GATE)
    assert (ran.status, ran.verdicts) == (1, ["passed"])
    assert (ran.junit["test_direct"], ran.junit["test_fails"]) == ("passed", "failure")


def test_pdb_opens_on_an_error_and_not_on_a_wrong_answer(project):
    project.script("assert n != 9\nreturn 'no'")
    command = [sys.executable, "-m", "pytest", "test_numbers.py", "--pdb"]
    result = project.pytester.run(*command, stdin=b"continue\n")
    assert result.stdout.str().count("entering PDB") == 1


def test_samples_give_a_mean_a_pass_rate_and_a_vote(project):
    project.script("return str(n) if request.origin.sample < n else 'no'")
    settings = ["size=4", "samples=3", "temperature=1"]
    ran = project.run("test_numbers.py", *(f"--edueval-set=numbers.{each}" for each in settings))
    scores = ran.scores["numbers"]
    assert (len(ran.lines), scores["n"]) == (12, 4)
    values = [scores[name]["value"] for name in ("accuracy", "pass_at_3", "majority_at_3")]
    assert values == [0.5, 0.75, 0.5]


def test_many_replies_cut_off_get_a_warning(project):
    project.script("return Reply(str(n), cut_off=n == 0)")
    assert "1 of 10 replies (10%) were cut off" in project.run("test_numbers.py").text
