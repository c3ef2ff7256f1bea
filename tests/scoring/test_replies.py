"""Labelled replies, each through the benchmark that it answers."""

import json

import pytest

from tests.support.replies import FOLDER, is_as_expected, outcome_of, read_cases


def misread_of(cases, tmp_path_factory):
    """The outcome of each reply that was not read as its label says."""
    folder, misread = tmp_path_factory.mktemp("cases"), {}
    for number, case in enumerate(cases):
        (folder / str(number)).mkdir()
        outcome, _ = outcome_of(case, folder / str(number))
        if not is_as_expected(case, outcome):
            misread[case["output"]] = outcome
    return misread


@pytest.mark.parametrize("case", read_cases(FOLDER / "reported.jsonl"), ids=lambda c: c["kind"])
def test_a_reply_that_was_once_misread_is_read_rightly(case, tmp_path):
    outcome, answer = outcome_of(case, tmp_path)
    assert is_as_expected(case, outcome), answer


def test_the_replies_that_aimed_at_weak_places_stay_rightly_read(tmp_path_factory):
    assert misread_of(read_cases(FOLDER / "mended.jsonl"), tmp_path_factory) == {}


@pytest.mark.parametrize("name", ["varied", "harder", "third"])
def test_nine_in_ten_others_are_too_and_no_wrong_one_is_scored_right(name, tmp_path_factory):
    cases = read_cases(FOLDER / f"{name}.jsonl")
    misread = misread_of(cases, tmp_path_factory)
    assert "right" not in misread.values(), misread
    assert len(misread) <= len(cases) / 10, misread


def test_a_baseline_of_an_older_reader_is_named_and_can_be_scored_again(project):
    gsm = ("suites/test_zeroeval.py", "--edueval-select=gsm", "--edueval-data=fixtures")
    model = "--edueval-model=replay:fixtures/replies/zeroeval.jsonl"
    old = project.run(*gsm, model)
    results = old.results
    del results["benchmarks"]["gsm"]["reader"]  # as 0.1 saved it
    (old.folder / "results.json").write_text(json.dumps(results))

    def gated(baseline):
        gate = "--edueval-gate=gsm.accuracy drop <= 0.5"
        return project.run(*gsm, model, gate, f"--edueval-baseline={baseline.folder}")

    offer = f"--edueval-model=replay:{old.folder}"
    against_old = gated(old)
    assert (against_old.status, offer in against_old.text) == (0, True)
    against_rescored = gated(project.run(*gsm, offer, "--edueval-no-gates"))
    assert against_rescored.status == 0
    assert "--edueval-out=NEW_BASELINE" not in against_rescored.text
