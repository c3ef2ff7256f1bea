import os
import shutil
import time

import pytest

from tests.support.models import save_checkpoint, tiny_model
from tests.support.project import MMLU, NUMBERS, SAMPLE

ONE = ["test_numbers.py", "--edueval-set=numbers.size=1"]


def test_the_key_has_the_request_and_not_the_assertion(project):
    project.script(fingerprint="weights")
    for limit in (4, 40):
        project.run(*ONE, f"--edueval-set=numbers.max_tokens={limit}")
    project.write("test_numbers.py", NUMBERS.replace("== item.target", "!= item.target  # now"))
    ran = project.run(*ONE, "--edueval-set=numbers.max_tokens=40")
    assert (project.asked, len(project.loads)) == (["0", "0"], 2)
    assert (ran.outcomes, ran.results["cached"]) == ({"0": "wrong"}, 1)


def test_samples_are_four_requests_and_then_four_hits(project):
    project.script("return str(request.sampling.seed)", fingerprint="weights")
    sampled = [*ONE, "--edueval-set=numbers.samples=4", "--edueval-set=numbers.temperature=1"]
    first, again = project.run(*sampled), project.run(*sampled)
    assert len({line["output"] for line in first.lines}) == len(project.asked) == 4
    assert again.lines == first.lines
    project.run(*sampled, "--edueval-seed=1")
    assert len(project.asked) == 8


def test_the_key_has_the_weights_and_not_their_path(project, tiny_checkpoint):
    def hits(folder):
        arguments = [MMLU, SAMPLE, "-k", "astronomy", "--edueval-set=mmlu.shots=0"]
        return project.run(*arguments, f"--edueval-model={folder}").results["cached"]

    copy = shutil.copytree(tiny_checkpoint, project.path / "copy")
    assert (hits(tiny_checkpoint), hits(copy)) == (0, 8)
    assert hits(save_checkpoint(copy, tiny_model(seed=1))) == 0


@pytest.mark.parametrize(("fingerprint", "option"), [(None, "-q"), ("w", "--edueval-no-cache")])
def test_nothing_is_kept_without_a_fingerprint_or_when_told(project, fingerprint, option):
    project.script(fingerprint=fingerprint)
    project.run(*ONE, option)
    project.run(*ONE)
    assert len(project.asked) == 2


@pytest.mark.parametrize("failure", ["raise EngineError('busy')", "return 42"])
def test_an_error_is_never_cached(project, failure):
    project.script(failure, fingerprint="weights")
    assert project.run(*ONE).outcomes == {"0": "error"}
    project.script("return  str(n)", fingerprint="weights")
    assert project.run(*ONE).outcomes == {"0": "right"}


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_served_model_only_resumes_an_unfinished_run(project, workers):
    project.script("assert n < 9 or os.path.exists('up')\nreturn str(n)", service="url")
    assert project.run("test_numbers.py", workers, "--edueval-out=out").status == 1
    project.write("up", "")
    assert (
        "resumed an unfinished run"
        in project.run("test_numbers.py", workers, "--edueval-out=out").text
    )
    assert len(project.asked) == 11
    project.run("test_numbers.py", workers)
    assert len(project.asked) == 21


def test_an_old_unfinished_run_is_not_resumed(project, own_home):
    project.script("assert n < 9\nreturn str(n)", service="url")
    project.run("test_numbers.py")
    for path in own_home.glob("answers/*/*"):
        os.utime(path, (time.time() - 25 * 3600,) * 2)
    assert project.run("test_numbers.py").results["cached"] == 0


def test_a_damaged_cache_is_set_aside_with_a_warning(project):
    project.script(fingerprint="weights")
    project.run(*ONE, "--edueval-cache=cache")
    [file] = project.path.glob("cache/*/*.sqlite")
    file.write_bytes(b"not a database" * 100)
    ran = project.run(*ONE, "--edueval-cache=cache")
    assert ran.status == 0
    assert "warning: the cache was damaged" in ran.text
    assert len(list(file.parent.glob("*.damaged-*"))) == 1
    assert project.run(*ONE, "--edueval-cache=cache").results["cached"] == 1


def test_the_command_shows_and_prunes(project, own_home):
    project.script(fingerprint="weights")
    project.run("test_numbers.py")
    (own_home / "answers" / "notes").mkdir()
    assert "Scripted" in project.edueval("cache")[1]
    assert project.edueval("cache", "prune")[0] == 4
    assert project.edueval("cache", "prune", "--older-than=1")[1].startswith("0 answers")
    assert "10 answers" in project.edueval("cache", "prune", "--model=Script*")[1]
    assert [path.name for path in (own_home / "answers").iterdir()] == ["notes"]
