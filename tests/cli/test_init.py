import os
import shlex
import subprocess
import sys

import pytest
import yaml

from tests.support.project import ROOT


def test_init_keeps_the_users_files(project):
    project.write("suites/test_mmlu.py", "# mine")
    (project.path / "fixtures/replies.jsonl").unlink()
    status, text = project.edueval("init")
    assert (status, (project.path / "suites/test_mmlu.py").read_text()) == (0, "# mine")
    assert "fixtures: 1 new file" in text


@pytest.mark.parametrize("options", [(), ("--ci",)], ids=["plain", "ci"])
def test_a_plain_pytest_still_runs_the_projects_own_tests(project, monkeypatch, options):
    project.write("app/tests/conftest.py", "OWN = True")
    project.write("app/tests/test_mmlu.py", "from conftest import OWN\ndef test_own(): assert OWN")
    monkeypatch.chdir(project.path / "app")
    status, text = project.edueval("init", *options)
    assert (status, "[tool.edueval]" in text) == (0, True)
    project.pytester.runpytest().assert_outcomes(passed=1)
    assert "no model is configured" in project.run("suites").text


def test_the_offered_table_and_workflow_gate_a_run(project, monkeypatch):
    own = project.write("app/pyproject.toml", '[project]\nname = "app"')
    monkeypatch.chdir(own.parent)
    project.edueval("init", "--ci")
    written = own.read_text()
    assert written.startswith('[project]\nname = "app"\n\n[tool.edueval]\n')
    assert "kept your [tool.edueval]" in project.edueval("init", "--ci")[1]
    assert own.read_text() == written
    job = yaml.safe_load((own.parent / ".github/workflows/edueval.yml").read_text())["jobs"][
        "gates"
    ]
    [command] = [step["run"] for step in job["steps"] if step.get("run", "").startswith("pytest")]
    arguments = shlex.split(command.replace("$MODEL", job["env"]["MODEL"]))[1:]
    assert project.pytester.runpytest(*arguments).ret == 0
    assert (own.parent / "edueval-run/report.html").exists()
    assert project.pytester.runpytest(*arguments, "--edueval-limit=5").ret != 0
    own.write_text(f'{written}model = "{job["env"]["MODEL"]}"\n')
    assert "test_mmlu" in project.pytester.runpytest("--collect-only", "-q").stdout.str()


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
        if suite.stem == "test_model_card":  # it needs the Hub's data
            continue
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
