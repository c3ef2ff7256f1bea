"""What users of 0.2 keep must go on working: its names, its suites, and the files that it wrote.

Nothing in `0.2/` may change. It was written by `suite_new.py`, from the sample data. The baseline
`text.json` is of the tests' tiny model.
"""

import shutil
from pathlib import Path

import pytest

from pytest_edueval.results.loading import load_run
from tests.released.names import public_names
from tests.support.project import SAMPLE

RELEASED = Path(__file__).with_name("0.2")


@pytest.fixture
def kept(project):
    return shutil.copytree(RELEASED, project.path / "kept")


def test_its_names_remain():
    assert set((RELEASED / "names.txt").read_text().splitlines()) - public_names() == set()


@pytest.mark.parametrize("baseline", ["run", "baseline.json"])
def test_its_suite_runs_from_its_cache_and_pairs(project, kept, monkeypatch, baseline):
    monkeypatch.setenv("ONLY_FROM_THE_CACHE", "1")
    gates = ("successors.mcc drop <= 0", "mmlu.kl <= 1e-6", "arc_challenge.acc_norm ratio >= 1")
    ran = project.run(
        kept / "suite_new.py",
        SAMPLE,
        "--edueval-sandbox=none",
        f"--edueval-cache={kept / 'cache'}",
        f"--edueval-baseline={kept / baseline}",
        "--edueval-require-complete",
        *(f"--edueval-gate={gate}" for gate in gates),
    )
    assert (ran.status, ran.verdicts) == (0, ["passed"] * 3), ran.text
    assert len(ran.lines) == len(load_run(kept / baseline).records)


def test_its_distributions_give_a_kl(project, kept, tiny_checkpoint):
    ran = project.run(
        f"--edueval-text={kept / 'text.txt'}",
        f"--edueval-model=hf:{tiny_checkpoint}",
        f"--edueval-baseline={kept / 'text.json'}",
        "--edueval-gate=text.kl <= 10",  # another torch may draw other random weights
    )
    assert ran.verdicts == ["passed"], ran.text


def test_its_shards_merge(project, kept):
    status, text = project.edueval("merge", kept / "shard-1", kept / "shard-2", "--out=whole")
    assert status == 0, text
    assert load_run(project.path / "whole").scores == load_run(kept / "run").scores


@pytest.mark.parametrize("kind", ["run", "early_stop"])
def test_its_runs_open(project, kept, kind):
    assert project.edueval("report", kept / kind, "--out=page.html")[0] == 0


def test_its_bank_opens(project, kept):
    status, text = project.edueval("irt", "inspect", kept / "bank.json.gz")
    assert status == 0, text
