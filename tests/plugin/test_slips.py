"""Easy mistakes that would leave a run green, or its user at a loss."""

import pytest

from tests.support.project import MMLU, NUMBERS, REPLAY, SAMPLE

COMPLETE = "--edueval-require-complete"


@pytest.mark.parametrize("waiver", ["--edueval-no-gates", "--edueval-rerun=run-0"])
def test_completeness_cannot_be_demanded_of_a_run_that_drops_its_gates(project, waiver):
    project.configure('gates = ["mmlu.accuracy >= 0.99"]')
    project.run(MMLU, SAMPLE, REPLAY)
    ran = project.run(MMLU, SAMPLE, REPLAY, waiver, COMPLETE)
    assert ran.status == 4
    assert "drops them" in ran.text


def test_a_baseline_of_the_same_model_gets_a_note(project):
    first = project.run(MMLU, SAMPLE, REPLAY)
    drop = f"--edueval-baseline={first.folder}", "--edueval-gate=mmlu.accuracy drop <= 0.02"
    assert "the baseline is of this very model" in project.run(MMLU, SAMPLE, REPLAY, *drop).text


def test_sample_data_does_not_pass_for_the_benchmark(project):
    assert "only 32 of mmlu's 14,042 items" in project.run(MMLU, SAMPLE, REPLAY).text


def test_a_page_says_when_its_headline_is_of_a_part(project):
    project.run(MMLU, SAMPLE, REPLAY, "-k", "astronomy", "--edueval-html=page.html")
    assert "accuracy on 8 of 32 items" in (project.path / "page.html").read_text()


def test_merging_can_demand_a_complete_gate(project):
    options = MMLU, SAMPLE, REPLAY, "-k", "astronomy", "--edueval-no-gates"
    project.configure('gates = ["mmlu.accuracy >= 0.99"]')
    shards = [project.run(*options, f"--edueval-shard={n}/2").folder for n in (1, 2)]
    merge, gate = ["merge", *shards], "--gate=mmlu.accuracy >= 0.1"
    status, text = project.edueval(*merge, "--out=a", gate)
    assert (status, "no gate was judged" in text) == (0, False)
    assert project.edueval(*merge, "--out=b", gate, "--require-complete")[0] == 1
    assert project.edueval(*merge, "--out=c", "--require-complete")[0] == 4


def test_a_benchmarks_class_in_the_marker_is_told_to_be_called(project):
    project.script(suite=NUMBERS.replace("Numbers())", "Numbers)"))
    ran = project.run("test_numbers.py")
    assert ran.status != 0
    assert "call it, as in evaluate(Numbers())" in ran.text
