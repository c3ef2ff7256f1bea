import shutil

import pytest

from tests.support.project import MMLU, REPLAY, SAMPLE, Ran

RUN = [MMLU, SAMPLE, REPLAY, "--edueval-gate=mmlu.accuracy >= 0.9"]


def shard(project, which, *options):
    return project.run(*RUN, f"--edueval-shard={which}", *options)


def merge(project, *arguments):
    return Ran(*project.edueval("merge", *arguments, "--out=merged"), project.path / "merged")


def test_shards_judge_nothing_and_merge_judges_everything(project):
    shards = [shard(project, f"{n}/2") for n in (1, 2)]
    assert [(ran.status, ran.verdicts, len(ran.lines)) for ran in shards] == [(0, [], 16)] * 2
    ran = merge(project, *(each.folder for each in shards), "--gate=mmlu/stem.accuracy >= 0.5")
    assert (ran.status, ran.verdicts) == (1, ["failed", "passed"])
    assert "on all 32 items" in ran.text


def test_a_shard_may_be_empty(project):
    shards = [shard(project, f"{n}/3", "--edueval-limit=2") for n in (1, 2, 3)]
    assert [ran.status for ran in shards] == [0, 0, 0]
    assert merge(project, *(each.folder for each in shards)).scores["mmlu"]["n"] == 2


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (None, "missing: 2"),
        (["1/2"], "is repeated"),
        (["2/3"], "is shard 2/3"),
        (["2/2", "--edueval-set=mmlu.shots=0"], "differ in settings"),
        (["2/2", "-k", "stem"], "selected items"),
        (["2/2", "--edueval-no-gates"], "differ in gates"),
        (["2/2", "--edueval-model=replay:other.jsonl"], "differ in their model"),
    ],
)
def test_merge_refuses_an_incomplete_or_mixed_set(project, second, message):
    replies = (project.path / "fixtures/replies.jsonl").read_text()
    project.write("other.jsonl", replies.replace("Answer: A", "Answer: B"))
    runs = [shard(project, "1/2"), *([shard(project, *second)] if second else [])]
    ran = merge(project, *(each.folder for each in runs))
    assert (ran.status, ran.folder.exists()) == (4, False)
    assert message in ran.text


def test_a_record_lost_on_the_way_fails_the_merge(project):
    only = project.run(MMLU, SAMPLE, REPLAY, "--edueval-shard=1/1")
    items = only.folder / "items.jsonl"
    items.write_text("".join(items.read_text().splitlines(keepends=True)[1:]))
    assert merge(project, only.folder).status == 1


def test_an_error_in_a_shard_fails_the_merge(project):
    project.script("assert n != 4\nreturn str(n)")
    shards = [project.run("test_numbers.py", f"--edueval-shard={n}/2").folder for n in (1, 2)]
    assert merge(project, *shards).status == 1


def test_an_ordinary_failure_in_a_shard_fails_the_merge(project):
    project.write("test_plain.py", "def test_it(): assert False")
    only = project.run(MMLU, "test_plain.py", SAMPLE, REPLAY, "--edueval-shard=1/1")
    ran = merge(project, only.folder)
    assert ran.status == 1
    assert "shard 1/1 had 1 failing" in ran.text


def test_merge_finds_the_baseline_in_another_checkout(project, tmp_path, monkeypatch):
    baseline = project.run(*RUN).folder.name
    drop = [f"--edueval-baseline={baseline}", "--edueval-gate=mmlu.accuracy drop <= 0"]
    only = shard(project, "1/1", *drop).folder.name
    monkeypatch.chdir(shutil.copytree(project.path, tmp_path / "checkout"))
    shutil.rmtree(project.path / baseline)
    status, text = project.edueval("merge", only, "--out=merged")
    assert status == 1
    assert "gate passed: mmlu.accuracy drop <= 0" in text


def test_a_shard_takes_no_other_plan(project):
    assert shard(project, "1/2", "--edueval-early-stop").status == 4
