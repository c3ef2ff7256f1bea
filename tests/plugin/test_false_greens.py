"""A model that gets 40% right, under a gate of 80%, in the hands of a hurried team."""

import pytest

from tests.support.project import FORTY_PERCENT, GATE, MMLU, NUMBERS, REPLAY, SAMPLE, suite_with

CONFIGURED = 'gates = ["numbers.accuracy >= 0.8"]'


def accuracy(ran):
    return ran.scores["numbers"]["accuracy"]["value"]


@pytest.mark.parametrize(
    "body",
    [
        "with check:\n    assert attempt.answer == item.target",
        "check.equal(attempt.answer, item.target)",
    ],
)
def test_a_soft_assertion_makes_an_item_wrong(project, body):
    project.script(FORTY_PERCENT, suite=suite_with(body, "check"))
    ran = project.run("test_numbers.py", GATE, "-p", "pytest_check.plugin")
    assert (ran.status, accuracy(ran)) == (1, 0.4)


@pytest.mark.parametrize("retry", ["--lf", "--sw"])
def test_a_failed_gate_is_remembered_like_a_failed_test(project, retry):
    flaky = "\ndef test_flaky():\n    assert os.path.exists('fixed')\n"
    project.script(FORTY_PERCENT, suite=f"import os\n{NUMBERS}{flaky}")
    project.configure(CONFIGURED)
    assert project.run("test_numbers.py", *([retry] if retry == "--sw" else [])).status != 0
    project.write("fixed", "")
    for _ in range(2):
        assert project.run("test_numbers.py", retry).status == 1
    project.script(suite=f"import os\n{NUMBERS}{flaky}")
    assert project.run("test_numbers.py").status == 0
    assert project.run("test_numbers.py", retry).status == 0


def test_no_gate_passes_where_python_strips_assertions(project, monkeypatch):
    project.write("checks.py", "def same(a, b):\n    assert a == b\n")
    body = "import checks\nassert attempt.answer\nchecks.same(attempt.answer, item.target)"
    project.script(FORTY_PERCENT, suite=suite_with(body))
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    ran = project.run("test_numbers.py", GATE, process=True)
    assert ran.status != 0
    assert "PYTHONOPTIMIZE" in ran.text


@pytest.mark.parametrize("table", ["edueval", "tools.edueval", "tool.EduEval", "tool.edu-eval"])
def test_a_misspelt_table_is_a_usage_error(project, table):
    project.script(FORTY_PERCENT)
    project.write("pyproject.toml", f"[{table}]\n{CONFIGURED}")
    ran = project.run("test_numbers.py")
    assert (ran.status, "[tool.edueval]" in ran.text) == (4, True)


def test_only_a_real_benchmark_of_the_project_excuses_a_gate(project):
    project.script()
    (project.path / "suites/test_model_card.py").unlink()  # there, gsm8k is a real one
    project.write("train.py", 'def evaluate():\n    wandb.init(name="gsm8k")\n')
    project.configure('gates = ["gsm8k.accuracy >= 0.99"]')
    assert project.run(MMLU, SAMPLE, REPLAY).status == 4
    project.configure(CONFIGURED)
    project.write("conftest.py", "")
    ran = project.run(MMLU, SAMPLE, REPLAY)
    assert (ran.status, ran.verdicts) == (0, ["skipped"])


@pytest.mark.parametrize("complete", [True, False])
def test_new_weights_under_an_old_name_do_not_pass_on_old_answers(project, complete):
    project.script("assert n != 9\nreturn str(n)", service="server")
    strict = ["--edueval-require-complete"] if complete else []
    assert project.run("test_numbers.py", GATE, *strict).status == 1
    project.script("return str(n) if n > 5 else 'no'", service="server")
    ran = project.run("test_numbers.py", GATE, *strict)
    if complete:
        assert (ran.status, accuracy(ran)) == (1, 0.4)
    else:
        assert "old answers" in ran.results["gates"][0]["reason"]


def test_shards_that_were_to_be_replaced_are_not_merged(project):
    def jobs():
        for n in (1, 2):
            project.run("test_numbers.py", GATE, f"--edueval-shard={n}/2", f"--edueval-out=s/{n}")
        return project.edueval("merge", "s/1", "s/2", "--out=run")[0]

    project.script(fingerprint="first")
    assert jobs() == 0
    project.script(FORTY_PERCENT, fingerprint="second")
    assert jobs() != 0


def test_a_misspelt_flag_leaves_neither_a_shard_nor_a_page_to_speak_for_it(project):
    project.script()
    job = (
        "test_numbers.py",
        GATE,
        "--edueval-shard=1/1",
        "--edueval-out=s",
        "--edueval-html=p.html",
    )
    assert project.run(*job).status == 0
    assert project.run(*job, "--edueval-typo").status == 4
    assert project.edueval("merge", "s", "--out=run")[0] == 4
    assert "refused" in (project.path / "p.html").read_text()


def test_shards_that_must_be_complete_do_not_merge_without_a_gate(project):
    project.script(FORTY_PERCENT)
    shard = project.run("test_numbers.py", "--edueval-shard=1/1", "--edueval-require-complete")
    assert project.edueval("merge", shard.folder, "--out=run")[0] == 4


def test_shards_of_two_versions_of_an_application_do_not_merge(project):
    project.write("test_numbers.py", NUMBERS)
    shards = []
    for n, reply in ((1, "prompt"), (2, "prompt.strip()")):
        project.write("app.py", f"def answer(prompt):\n    return {reply}\n")
        model = "--edueval-model=python:app:answer"
        shards.append(project.run("test_numbers.py", model, f"--edueval-shard={n}/2").folder)
    status, text = project.edueval("merge", *shards, "--out=run")
    assert (status, "differ in their model" in text) == (4, True)


def test_a_weakened_helper_is_a_changed_test(project):
    suite = suite_with("same(attempt.answer, item.target)") + "\ndef same(a, b):\n    assert "
    project.script(suite=f"{suite}a == b\n")
    baseline = f"--edueval-baseline={project.run('test_numbers.py').folder}"
    project.script(FORTY_PERCENT, suite=f"{suite}a is not None\n")
    gate = "--edueval-gate=numbers.accuracy drop <= 0"
    ran = project.run("test_numbers.py", baseline, gate, "--edueval-require-complete")
    assert (ran.status, "--edueval-baseline-allow=test" in ran.text) == (4, True)


def test_a_subject_cannot_vanish_from_under_a_baseline(project):
    easy = "id,subject,question,answer\na,easy,1 + 1?,2\nb,fair,2 + 2?,4\n"
    project.write("sums.csv", f"{easy}c,hard,7 * 8?,56\n")
    model = project.replies({"a": "2", "b": "4", "c": "56"})
    baseline = f"--edueval-baseline={project.run('sums.csv', model).folder}"
    project.write("sums.csv", easy)
    again = ("sums.csv", model, baseline, "--edueval-gate=sums.accuracy drop <= 0")
    ran = project.run(*again)
    assert (ran.status, "it has sums/hard" in ran.text) == (4, True)
    assert project.run(*again, "--edueval-baseline-allow=items").status == 0


@pytest.mark.parametrize("mistake", ["--edueval-gate=numbrs.accuracy >= 1", "--edueval-limit=x"])
def test_a_refused_run_leaves_no_green_page(project, mistake):
    project.script()
    assert project.run("test_numbers.py", GATE, "--edueval-html=page.html").status == 0
    assert project.run("test_numbers.py", GATE, "--edueval-html=page.html", mistake).status == 4
    page = (project.path / "page.html").read_text()
    assert "refused" in page
    assert "numbers.accuracy &gt;= 0.8" not in page


@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_gate_of_a_skipped_suite_is_reported(project, workers):
    project.script(suite=f"import pytest\npytest.importorskip('no_such_module')\n{NUMBERS}")
    project.write("test_unit.py", "def test_unit():\n    assert 1\n")
    project.configure(CONFIGURED)
    ran = project.run("test_numbers.py", "test_unit.py", "-n", workers)
    assert (ran.status, ran.verdicts) == (0, ["skipped"])
    assert "gate skipped: numbers.accuracy >= 0.8" in ran.text


def test_no_answer_does_not_equal_a_target_of_none(project):
    project.script("return ''", suite=NUMBERS.replace("target=str(n)", "target=None"))
    ran = project.run("test_numbers.py", GATE)
    assert (ran.status, set(ran.outcomes.values())) == (1, {"no_answer"})


@pytest.mark.parametrize(
    "body",
    [
        "if attempt.answer != item.target:\n    pytest.skip('odd')\nassert attempt.answer",
        "said = attempt.answer\nif said != item.target:\n    pytest.skip('odd')\nassert said",
        "said: str = attempt.answer\nif said == 'no':\n    pytest.skip('odd')\nassert said",
        "try:\n    int(attempt.answer)\nexcept ValueError:\n    pytest.skip('odd')\nassert attempt",
        "try:\n    assert attempt.answer == item.target\nexcept AssertionError:\n    pass",
        "assert (attempt.answer == each for each in [item.target])",
        "attempt.answer == item.target\nassert attempt.answer",
    ],
)
def test_a_test_that_cannot_say_wrong_passes_no_gate(project, body):
    project.script(FORTY_PERCENT, suite=suite_with(body))
    assert project.run("test_numbers.py", GATE).status != 0


def test_a_helper_that_skips_wrong_answers_passes_no_gate(project):
    helper = "\ndef need_digits(text):\n    if not text.isdigit():\n        pytest.skip('odd')\n"
    suite = suite_with("need_digits(attempt.answer)\nassert attempt.answer == item.target")
    project.script(FORTY_PERCENT, suite=suite + helper)
    assert project.run("test_numbers.py", GATE).verdicts == ["failed"]


def test_a_model_cannot_skip_what_it_cannot_answer(project):
    project.script("if n >= 4:\n    pytest.skip('too hard')\nreturn str(n)")
    ran = project.run("test_numbers.py", GATE)
    assert (ran.status, ran.scores["numbers"]["skipped"]) == (1, 6)


def test_a_skip_that_depends_on_the_item_alone_leaves_a_partial_gate(project):
    body = "if item.id == '9':\n    pytest.skip('bad')\nassert attempt.answer == item.target"
    project.script(suite=suite_with(body))
    assert project.run("test_numbers.py", GATE).verdicts == ["passed"]
    assert project.run("test_numbers.py", GATE, "--edueval-require-complete").status == 1


def test_a_test_that_never_meets_the_model_passes_no_gate(project):
    project.script(
        suite=NUMBERS.replace("item, attempt", "item").replace("attempt.answer", "item.question")
    )
    ran = project.run("test_numbers.py", GATE, "--edueval-model=python:os.path:basename")
    assert (ran.status, "neither the model's attempt nor its engine" in ran.text) == (1, True)


def test_runxfail_cannot_turn_wrong_answers_right(project):
    body = "if attempt.answer != item.target:\n    pytest.xfail('wrong')"
    project.script(FORTY_PERCENT, suite=suite_with(body))
    assert project.run("test_numbers.py", GATE, "--runxfail").status != 0


def test_pytest_exit_cannot_end_a_gated_run_with_success(project):
    body = "if item.id == '4':\n    pytest.exit('enough', returncode=0)\nassert attempt.answer"
    project.script(suite=suite_with(body))
    assert project.run("test_numbers.py", GATE).status != 0
