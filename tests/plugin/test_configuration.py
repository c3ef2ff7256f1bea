import shutil

import pytest

from tests.support.project import MMLU, REPLAY, SAMPLE

GATED = """
model = "replay:fixtures/replies.jsonl"
data = "fixtures"
gates = ["mmlu.accuracy >= 0.9"]
"""


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--edueval-gate=mmlu/astronmy.accuracy>=0.5", "Did you mean 'mmlu/astronomy'?"),
        ("--edueval-gate=astronomy.accuracy>=0.5", "Did you mean 'mmlu/astronomy'?"),
        ("--edueval-gate=mmlu.acuracy>=0.5", "Did you mean 'accuracy'?"),
        ("--edueval-gate=mmlu.accuracy>=62", "Did you mean 0.62?"),
        ("--edueval-gate=mmlu.accuracy", "cannot read the gate"),
        ("--edueval-gate=mmlu.ability>=0", "only --edueval-adaptive"),
        ("--edueval-select=mmlu/stme", "Did you mean 'mmlu/stem'?"),
        ("--edueval-select=gsm", "no collected test evaluates 'gsm'"),
        ("--edueval-set=mmlu.shot=0", "Did you mean 'shots'?"),
        ("--edueval-set=mmlo.shots=0", "Did you mean 'mmlu'?"),
        ("--edueval-set=*.shot=0", "Did you mean 'shots'?"),
        ("--edueval-set=mmlu.shots=6", "less than or equal to 5"),
        ("--edueval-set=mmlu.protocol=harnes", "Did you mean 'harness'?"),
        ("--edueval-set=mmlu.temperature=1", "would have no effect"),
        ("--edueval-set=shots=0", "BENCHMARK.KEY=VALUE"),
        ("--edueval-model=replya:x", "Did you mean 'replay'?"),
        ("--edueval-model=replay:fixtures/replys.jsonl", "replies.jsonl?"),
        ("--edueval-data=fixture", "fixtures?"),
        ("--edueval-limit=0", "above 0"),
        ("--edueval-risk=0.1", "no effect without"),
        ("--edueval-early-stop", "needs a gate"),
        ("--edueval-require-complete", "no [tool.edueval] was found"),
        ("--edueval-html=suites", "is a folder"),
        ("--edueval-inconclusive=maybe", "pass or fail"),
        ("--edueval-shard=0/2", "from 1 to N"),
        ("--edueval-gpus=a", "a list such as"),
    ],
)
def test_a_mistake_is_a_usage_error_with_its_remedy(project, option, message):
    ran = project.run(MMLU, SAMPLE, REPLAY, option)
    assert ran.status == 4
    assert message in ran.text
    assert "Traceback" not in ran.text
    assert not ran.folder.exists()


def test_only_running_needs_a_model(project):
    assert "no model is configured" in project.run(MMLU, SAMPLE).text
    assert project.run(MMLU, SAMPLE, "--collect-only").status == 0


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('gate = ["mmlu.accuracy >= 0"]', "Did you mean 'gates'?"),
        ('limit = "ten"', "whole number"),
        ("gates = [", "pyproject.toml"),
        ('gates = ["mmul.accuracy >= 0"]', "Did you mean 'mmlu'?"),
    ],
)
def test_a_mistake_in_the_file_is_a_usage_error(project, table, message):
    project.configure(table)
    ran = project.run(MMLU, SAMPLE, REPLAY)
    assert ran.status == 4
    assert message in ran.text


def test_the_command_line_beats_the_file_which_beats_the_marker(project):
    project.configure(GATED + "set.mmlu = { shots = 2 }")

    def shots(*options):
        return project.run(MMLU, *options).results["benchmarks"]["mmlu"]["settings"]["shots"]

    assert (shots(), shots("--edueval-set=*.shots=1")) == (2, 1)


def test_gates_add_up_unless_switched_off(project):
    project.configure(GATED)
    gate = "--edueval-gate=mmlu/stem.accuracy >= 0.5"
    assert project.run(MMLU, gate).verdicts == ["failed", "passed"]
    assert project.run(MMLU, gate, "--edueval-no-gates").status == 0


def test_gates_hold_however_paths_are_written(project, tmp_path, monkeypatch):
    project.configure(GATED)
    outside = shutil.copytree(project.path / "fixtures", tmp_path / "data")
    assert project.run(MMLU, "--edueval-data", outside).verdicts == ["failed"]
    assert project.run(project.path / MMLU, f"--rootdir={tmp_path}").verdicts == ["failed"]
    monkeypatch.chdir(project.path / "suites")
    assert project.run("test_mmlu.py").verdicts == ["failed"]
    monkeypatch.chdir(tmp_path)
    ran = project.run(project.path / MMLU, f"--edueval-data={outside}", project.replies({"x": ""}))
    assert ran.status == 4
    assert "--edueval-config" in ran.text


def test_a_gate_on_nothing_fails_unless_it_is_only_configured(project):
    gate = "mmlu/philosophy.accuracy >= 0"
    run = [MMLU, SAMPLE, REPLAY, "-k", "astronomy"]
    assert project.run(*run, f"--edueval-gate={gate}").status == 1
    project.configure(f"gates = [{gate!r}]")
    ran = project.run(*run)
    assert (ran.status, ran.verdicts) == (0, ["skipped"])
    assert project.run(*run, "--edueval-require-complete").status == 1


def test_a_required_gate_fails_a_run_without_benchmarks(project):
    project.configure(GATED)
    project.write("test_plain.py", "def test_it(): assert True")
    assert project.run("test_plain.py").status == 0
    assert project.run("test_plain.py", "--edueval-require-complete").status == 1


def test_a_configured_gate_may_name_a_benchmark_that_was_not_collected(project):
    project.write("test_own.py", 'import pytest_edueval\nname = "own"')
    project.configure(GATED.replace("mmlu.", "own."))
    assert project.run(MMLU).verdicts == ["skipped"]


def test_a_folder_is_never_reused_for_a_different_run(project):
    first = project.run(MMLU, SAMPLE, REPLAY)
    out = f"--edueval-out={first.folder}"
    assert project.run(MMLU, SAMPLE, REPLAY, out).status == 0
    assert project.run(MMLU, SAMPLE, REPLAY, out, "-k", "stem").status == 4
    assert len(first.lines) == 32


def test_a_typed_gate_is_never_dropped_in_silence(project):
    earlier = project.run(MMLU, SAMPLE, REPLAY).folder
    gate = "--edueval-gate=mmlu.accuracy >= 0.9"
    assert project.run(MMLU, SAMPLE, REPLAY, gate, f"--edueval-rerun={earlier}").status == 4
    project.configure("no_gates = true")
    assert project.run(MMLU, SAMPLE, REPLAY, gate).verdicts == ["failed"]


def test_retrying_the_last_failures_passes_no_gate(project):
    project.script("assert n or os.path.exists('up')\nreturn '0'")
    gate = "--edueval-gate=numbers.accuracy >= 0.9"
    project.run("test_numbers.py", gate)
    project.write("up", "")
    ran = project.run("test_numbers.py", gate, "--lf")
    assert (ran.outcomes, ran.verdicts) == ({"0": "right"}, ["failed"])


def test_a_project_may_wrap_the_configured_engine(project):
    project.write(
        "conftest.py",
        """
        import pathlib, pytest

        @pytest.fixture(scope="session")
        def edueval_engine(edueval_engine):
            pathlib.Path("wrapped").touch()
            return edueval_engine
        """,
    )
    ran = project.run(MMLU, SAMPLE, project.replies({"astronomy-0": "C"}))
    assert ran.outcomes == {"astronomy-0": "right"}
    assert (project.path / "wrapped").exists()


def test_an_inner_projects_gates_are_not_hidden_by_an_outer_one(project):
    project.configure("seed = 1")
    project.write("suites/pyproject.toml", '[tool.edueval]\ngates = ["mmlu.accuracy >= 0.9"]')
    assert project.run(MMLU, SAMPLE, REPLAY).status == 4


def test_a_listed_file_is_gated_under_testpaths_and_skipped_beside_a_named_suite(project):
    project.configure("""
        files = ["fixtures/quiz.csv"]
        gates = ["quiz.accuracy >= 0.99"]
        [tool.pytest.ini_options]
        testpaths = ["suites"]
    """)
    quiz = "--edueval-model=replay:fixtures/replies/quiz.jsonl"
    assert project.run(SAMPLE, quiz, "-k", "quiz").verdicts == ["failed"]
    assert project.run(MMLU, SAMPLE, REPLAY).verdicts == ["skipped"]
