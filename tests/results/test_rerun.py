"""A rerun holds only what another run missed, and must not pass for a fair sample."""

import pytest

from pytest_edueval.adaptive.inputs import read_responses
from pytest_edueval.results.loading import load_run
from pytest_edueval.results.paired import compare_runs
from pytest_edueval.results.plan import Rerun
from tests.report.runs import edueval_command
from tests.results.runs import finish, first, number, quiz, saved, start


@pytest.fixture
def runs(tmp_path):
    run = start(quiz(10), weights="fixed", keep=lambda key: number(key) >= 8)
    run.plan = Rerun(run.candidates)
    finish(run, first(10), tmp_path / "again")
    return saved(tmp_path / "full", quiz(10), first(8)), load_run(tmp_path / "again")


def test_it_says_so_itself_and_in_a_comparison(runs):
    assert "these are no benchmark scores" in runs[1].results["notes"][0]
    assert "do not stand for the benchmark" in compare_runs(*runs).setup[-1]


def test_it_is_not_ranked(runs, capsys):
    status, table, _ = edueval_command(capsys, "leaderboard", *(run.path for run in runs))
    assert status == 0
    assert "model fixed" not in table
    assert "is left out" in table


def test_no_bank_is_fitted_to_it(runs):
    assert read_responses([run.path for run in runs]).models == ("model w",)
