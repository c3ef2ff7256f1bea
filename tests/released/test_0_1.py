"""What users of 0.1 keep must go on working: their copies of the suites, and the files it wrote.

Nothing in `0.1/` may change. It was written by the suites beside it, from the sample data.
"""

import shutil
from pathlib import Path

import pytest

from pytest_edueval.results.loading import load_run
from tests.support.project import SAMPLE

REPLIES = {
    "mmlu": "fixtures/replies.jsonl",
    **{name: f"fixtures/replies/{name}.jsonl" for name in ("edueval", "mathfish", "zeroeval")},
}


@pytest.fixture
def kept(project):
    return shutil.copytree(Path(__file__).with_name("0.1"), project.path / "kept")


@pytest.mark.parametrize("suite", REPLIES)
def test_its_suites_run_and_pair_with_its_baselines(project, kept, suite):
    old = load_run(kept / f"{suite}.json")
    scored = [o.name for o in old.outlines if "accuracy" in old.scores[o.name].metrics]
    ran = project.run(
        kept / f"suite_{suite}.py",
        SAMPLE,
        f"--edueval-model=replay:{REPLIES[suite]}",
        f"--edueval-baseline={kept / suite}.json",
        *(f"--edueval-gate={name}.accuracy drop <= 0" for name in scored),
    )
    assert ran.status == 0, ran.text
    assert [gate["value"] for gate in ran.results["gates"]] == [0] * len(scored)
    assert len(ran.lines) == len(old.records)


def test_its_shards_merge(project, kept):
    status, text = project.edueval("merge", kept / "shard-1", kept / "shard-2", "--out=whole")
    assert status == 0, text
    assert "gate passed: mmlu.accuracy >= 0.5" in text


@pytest.mark.parametrize("kind", ["adaptive", "early_stop"])
def test_its_partial_runs_open(project, kept, kind):
    assert load_run(kept / kind).results["plan"]["kind"] == kind
    assert project.edueval("report", kept / kind, "--format=markdown")[0] == 0


def test_its_bank_of_the_default_model_opens(project, kept):
    status, text = project.edueval("irt", "inspect", kept / "mirt.json.gz")
    assert status == 0, text
