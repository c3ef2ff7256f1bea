import os
import subprocess
import sys

from tests.support.project import ROOT


def test_init_keeps_the_users_files(project):
    project.write("suites/test_mmlu.py", "# mine")
    (project.path / "fixtures/replies.jsonl").unlink()
    status, text = project.edueval("init")
    assert (status, (project.path / "suites/test_mmlu.py").read_text()) == (0, "# mine")
    assert "fixtures: 1 new file" in text


def test_list_shows_benchmarks_and_then_their_parts(project):
    assert "14,042" in project.edueval("list")[1]
    assert "mmlu/category/physics" in project.edueval("list", "mmlu")[1]
    status, text = project.edueval("list", "mmul")
    assert status == 4
    assert "Did you mean 'mmlu'?" in text


def test_a_wheel_carries_every_suite_and_its_data(tmp_path):
    """measurements/installs.py does this in new environments, and from a git URL too."""
    site, folder = tmp_path / "site", tmp_path / "empty"
    folder.mkdir()
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site]
    subprocess.run([*pip, ROOT], check=True)

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "pytest suites/test_mmlu.py" in run(site / "bin/edueval", "init")
    suites = sorted((folder / "suites").glob("test_*.py"))
    assert [path.name for path in suites] == sorted(path.name for path in ROOT.glob("suites/*.py"))
    for suite in suites:
        replies = folder / "fixtures/replies" / f"{suite.stem.removeprefix('test_')}.jsonl"
        model = (
            f"--edueval-model=replay:{replies if replies.exists() else 'fixtures/replies.jsonl'}"
        )
        run(
            sys.executable,
            "-m",
            "pytest",
            suite,
            "--edueval-data=fixtures",
            model,
            "--edueval-html=a.html",
        )
